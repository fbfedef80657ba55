/*
 * A tenant: the unit of trust, quota and fault. It is a [tenant] section of the configuration, or
 * else one user. It lasts as long as the daemon.
 *
 * A container's root can take any uid. So those who come through the socket for containers are
 * never a tenant of the host, but its counterpart, which shares nothing with it except its quotas
 * of memory, clients, queues and modules.
 */
#pragma once

#include "daemon/config/config.h"
#include "daemon/supervisor/base/services.h"
#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/logging/log_rate_limit.h"
#include "daemon/supervisor/tenants/address_space.h"
#include "daemon/supervisor/tenants/share.h"

#define TENANT_NO_OWNER ((uid_t)-1)

/* What a tenant is charged for by the piece. */
enum quota {
    QUOTA_CLIENTS,
    QUOTA_QUEUES,
    QUOTA_MODULES,
    QUOTA_COUNT,
};

struct tenant {
    struct list link;
    bool configured;
    char section[LIMIT_NAME_BYTES + 1]; /* its name, if it is configured */
    bool in_container;
    struct tenant *counterpart;      /* NULL until both have had a client */
    uid_t uid;                       /* unless it is configured */
    char name[LIMIT_NAME_BYTES + 1]; /* no other tenant has it */
    /*
     * The member whom the name stands for, or TENANT_NO_OWNER. The history goes by name and owner,
     * so a name that passes to somebody else does not take the recorded jobs along.
     */
    uid_t owner;
    char cache_dir[PATH_MAX];
    int cache_error;             /* the errno of why that folder cannot be written, or 0 */
    const struct limits *limits; /* in the server's configuration */
    struct limits kept_limits;   /* `limits` points here once the section has gone */
    uint64_t usage[QUOTA_COUNT];
    uint64_t host_bytes;          /* of its slabs on all devices that lie in the host's RAM */
    uint64_t other_fds;           /* of its slabs, its lazily made kernels and its open requests */
    long compiling;               /* builds that are running */
    long cache_lookups;           /* compilers that are running only to look in the cache */
    long background_compilations; /* running or waiting */
    uint64_t compile_turn;        /* when the tenant last started a compiler */
    long cache_misses;            /* its latest builds in a row that were not in the cache */
    bool hashing;                 /* a large source is being hashed on the thread pool */
    struct share shares[MAX_DEVICES];
    struct address_space addresses;
    struct list budgets;
    struct list buffers;
    struct list counter_sets;
    uint64_t counter_count; /* of those sets, each rounded up to whole pages */
    int doorbell_fd;        /* -1 until its first counter set; see proto/transport/counter.h */
    struct log_rate_limits log;
    uint64_t program_order; /* the last to suspend or resume, or 0; see programs/orders.h */
    uint64_t last_handle;
    uint64_t slab_id_base; /* random, and far above every handle */
};

/* Every tenant that has had a client. */
struct tenant_table {
    struct services *services;
    struct list all;
};

void tenant_table_init(struct tenant_table *table, struct services *services);
void tenant_table_fini(struct tenant_table *table);

/* Receives the tenant, or else a failure. The other argument is NULL. */
typedef void tenant_found_fn(void *data, struct tenant *tenant, const struct failure *failure);

/* Calls `found` at once, or later for a new tenant: a user's name may come over the network. */
void tenant_look_up(struct tenant_table *table, const struct credentials *who, bool in_container,
                    tenant_found_fn *found, void *data);

/* The user's tenant on the host, or NULL if none of its clients has connected yet. */
struct tenant *tenant_find(struct tenant_table *table, const struct credentials *who);

/* The tenant with this name, or NULL if none of its clients has connected yet. */
struct tenant *tenant_find_named(const struct tenant_table *table, const char *name);

/* Sets the tenant's limits from the configuration. */
void tenant_configure(struct tenant *tenant, const struct config *config);

/* How much of a quota the tenant and its counterpart use. */
uint64_t tenant_quota_used(const struct tenant *tenant, enum quota quota);

/* Checks that the quota has room for one more. A refusal names the limit and the usage. */
bool tenant_check_quota(const struct tenant *tenant, enum quota quota, struct failure *failure);

bool tenant_check_device(const struct tenant *tenant, const Xpud__Device *device,
                         struct failure *failure);

/* Checks a name under which a tenant's processes share `what`, as in "a buffer". */
bool tenant_check_shared_name(const char *what, const char *name, struct failure *failure);

/* Returns a new id for a context, module, queue, counter set or worker process. */
uint64_t tenant_new_handle(struct tenant *tenant);

/*
 * Returns a slab id, which also differs from other tenants' ids. One process can be a client of two
 * tenants, whose slabs have the same addresses, and it tells those slabs apart by their ids.
 */
uint64_t tenant_new_slab_id(struct tenant *tenant);
