/* Who may connect, and who may administer. */
#pragma once

#include <sys/socket.h>

#include "daemon/config/config.h"
#include "daemon/supervisor/base/services.h"

/* Which socket a client came through, which limits its rights. */
enum socket_kind {
    SOCKET_KIND_HOST,      /* the client has all the rights of its user */
    SOCKET_KIND_CONTAINER, /* never an administrator or a host's tenant, whatever its uid */
};

/* Who is at the other end of a socket, according to the kernel. */
struct peer {
    pid_t pid;
    struct credentials credentials;
    enum socket_kind socket_kind;
};

bool peer_init(struct peer *peer, int socket, enum socket_kind socket_kind,
               struct failure *failure);
void peer_fini(struct peer *peer);

bool access_check_connect(const struct services *services, const struct peer *peer,
                          struct failure *failure);
bool access_is_administrator(const struct services *services, const struct peer *peer);
