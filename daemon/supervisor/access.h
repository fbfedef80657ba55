/* Who may connect, and who may administer. */
#pragma once

#include <sys/socket.h>

#include "daemon/config/config.h"
#include "daemon/supervisor/server.h"

/* Who is at the other end of a socket, according to the kernel. */
struct peer {
    pid_t pid;
    struct credentials credentials;
};

bool peer_init(struct peer *peer, int socket, struct failure *failure);
void peer_fini(struct peer *peer);

bool access_check_connect(const struct server *server, const struct peer *peer,
                          struct failure *failure);
bool access_is_administrator(const struct server *server, const struct peer *peer);
