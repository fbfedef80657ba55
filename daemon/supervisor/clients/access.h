/* Who may connect, and who may administer. */
#pragma once

#include <sys/socket.h>

#include "daemon/config/config.h"
#include "daemon/supervisor/base/services.h"

/* What a client may be, given the socket that it came through. */
enum standing {
    STANDING_HOST,      /* all that its user may be */
    STANDING_CONTAINER, /* no administrator, and none of the host's tenants, whatever its uid */
};

/* Who is at the other end of a socket, according to the kernel. */
struct peer {
    pid_t pid;
    struct credentials credentials;
    enum standing standing;
};

bool peer_init(struct peer *peer, int socket, enum standing standing, struct failure *failure);
void peer_fini(struct peer *peer);

bool access_check_connect(const struct services *services, const struct peer *peer,
                          struct failure *failure);
bool access_is_administrator(const struct services *services, const struct peer *peer);
