/* A tenant: the unit of trust and of fault. Each user is one. It lasts as long as the daemon. */
#pragma once

#include "daemon/supervisor/address_space.h"
#include "daemon/supervisor/server.h"

struct tenant {
    struct list link;
    uid_t uid;
    char name[LIMIT_NAME_BYTES + 1];
    char cache_dir[PATH_MAX];
    struct address_space addresses;
    struct list buffers;
    uint64_t last_handle;
};

/* One of `tenant` and `failure` is NULL. */
typedef void tenant_found_fn(void *data, struct tenant *tenant, const struct failure *failure);

/* Calls `found`: at once, or later for a new user, whose name may come over the network. */
void tenant_look_up(struct server *server, uid_t uid, tenant_found_fn *found, void *data);

void tenant_free(struct tenant *tenant);

/* For a context, slab, module or queue. */
uint64_t tenant_new_handle(struct tenant *tenant);
