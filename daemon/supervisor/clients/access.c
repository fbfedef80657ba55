#include "daemon/supervisor/clients/access.h"

#include <errno.h>
#include <stdlib.h>

bool peer_init(struct peer *peer, int socket, enum socket_kind socket_kind, struct failure *failure)
{
    struct ucred basics;
    socklen_t size = sizeof basics;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &basics, &size) < 0)
        return fail_errno(failure, "cannot tell who it is");

    /* Given no room, the kernel says how much the further groups need. */
    size = 0;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) < 0 && errno != ERANGE)
        size = 0;
    gid_t *groups = malloc(sizeof *groups + size);
    if (!groups)
        return fail_no_memory(failure);
    groups[0] = basics.gid;
    if (size > 0 && getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups + 1, &size) < 0)
        size = 0;
    *peer = (struct peer){basics.pid, {basics.uid, groups, 1 + size / sizeof *groups}, socket_kind};
    return true;
}

void peer_fini(struct peer *peer)
{
    free((gid_t *)peer->credentials.groups);
}

static bool is_owner(const struct peer *peer)
{
    return peer->socket_kind == SOCKET_KIND_HOST &&
           (peer->credentials.uid == 0 || peer->credentials.uid == geteuid());
}

static bool is_refused(const struct services *services, const struct peer *peer)
{
    return !is_owner(peer) && user_set_contains(&services->config->refused, &peer->credentials);
}

bool access_is_administrator(const struct services *services, const struct peer *peer)
{
    return is_owner(peer) ||
           (peer->socket_kind == SOCKET_KIND_HOST && !is_refused(services, peer) &&
            user_set_contains(&services->config->administrators, &peer->credentials));
}

bool access_check_connect(const struct services *services, const struct peer *peer,
                          struct failure *failure)
{
    const struct credentials *who = &peer->credentials;
    if (!services->sandbox && !is_owner(peer))
        return fail(failure, DENIED, "it serves only its own user%s, because %s",
                    peer->socket_kind == SOCKET_KIND_CONTAINER ? ", and no container" : "",
                    services->no_sandbox);
    if (is_refused(services, peer))
        return fail(failure, DENIED,
                    "user %u may not use it: an administrator has refused the user, under [access] "
                    "in its configuration",
                    who->uid);
    return access_is_administrator(services, peer) ||
           user_set_contains(&services->config->users, who) ||
           config_tenant_of(services->config, who) ||
           fail(failure, DENIED,
                "user %u may not use it; an administrator can add the user under [access] in its "
                "configuration",
                who->uid);
}
