/*
 * A piece of memory that a worker has mapped, and the descriptor that keeps it alive if that
 * worker dies. A slab that nobody holds is zeroed and pooled for the tenant's next lease, because
 * making one costs a driver far more than clearing it. A pooled slab stays mapped in its zone,
 * where a stray index of the zone's owner can reach it. So it serves only that owner, until the
 * zone is vacant and the slab has been zeroed again.
 *
 * A replica is the same memory in another worker of the tenant. It holds its origin, which keeps
 * the descriptor, the address, the names and the charge.
 *
 * room/ may move a slab of device memory to the host and back. Its address and holders stay.
 */
#pragma once

#include "daemon/supervisor/tenants/address_space.h"
#include "daemon/supervisor/tenants/budget.h"
#include "daemon/supervisor/workers/worker.h"
#include "proto/job/describe.h"

/* How long the pool keeps a slab. */
#define SLAB_KEEP_MS 10000

struct slab_spec {
    uint64_t context; /* the id of the context that the slab is for */
    Xpud__MemoryKind kind;
    uint64_t size; /* a multiple of SLAB_UNIT_BYTES */
    bool device_read_only;
    bool publishable; /* the slab may be given a name, by which other contexts open it */
    uint64_t lowest_address;
    struct budget *budget; /* to charge besides the tenant, or NULL */
};

enum slab_state {
    SLAB_MAPPING,
    SLAB_HELD,
    SLAB_SCRUBBING,
    SLAB_POOLED,
    SLAB_DESTROYING,
};

struct slab;

/* Receives a slab and a reference to it, or else a failure. The other argument is NULL. */
typedef void slab_ready_fn(void *data, struct slab *slab, const struct failure *failure);

/* How far a slab has come on its way to the host, or back. */
struct slab_move {
    /* For an origin, in the order in which a move to the host sets them. */
    bool chosen;     /* it is to leave */
    bool has_room;   /* in its residence's host store, which is charged for it */
    bool away;       /* the store has its contents, and whatever the device has means nothing */
    bool off_device; /* the device is no longer charged for it */

    bool detached; /* this worker's process has no memory at its address */
    bool in_copy;  /* it is part of its worker's `copy_call` */
    bool busy;     /* a step of the move is under way, and holds the slab */
    struct call call;
};

struct slab {
    struct worker *worker;
    struct list link;
    uint64_t id;
    struct slab *origin; /* NULL unless the slab is a replica */
    struct slab_spec spec;
    enum slab_state state;
    size_t holders; /* contexts and names */
    size_t names;
    struct budget *charged_budget; /* NULL for a replica, and once nobody holds the slab */
    uint64_t pooled_at_ms;

    struct zone *zone;   /* NULL for a replica */
    bool in_use;         /* a job may point into the slab, and its zone counts that */
    uint64_t exposed_to; /* the context that may have written to it since it was zeroed, or 0 */
    uint64_t reserved_address;
    uint64_t address; /* reserved_address, unless the driver chose another */
    int fd;           /* -1 for a replica, and for device memory that is not exported */
    bool in_host_memory;
    bool single_use; /* a process that does not hold it may have it mapped */
    bool lost;       /* the memory did not survive a worker's death */

    struct slab_move move;
    struct call call;
    struct call restore_call;
    unsigned restore_deaths;
    uv_fs_t closing;
    slab_ready_fn *ready;
    void *ready_data;
};

/*
 * Calls `ready`, now or later, with a zeroed slab from the pool or a new one. NOT_READY means that
 * the tenant's device memory must first come back from the host.
 */
void slab_acquire(struct worker *worker, const struct slab_spec *spec, slab_ready_fn *ready,
                  void *data);

/*
 * Charges for memory that a driver makes by itself, until slab_drop. The slab is never mapped, and
 * so counts as lost from the start.
 */
struct slab *slab_charge_only(struct worker *worker, const struct slab_spec *spec,
                              struct failure *failure);

/* As slab_acquire, for existing memory: `origin` or a replica. NOT_READY means try again shortly.
 */
void slab_acquire_existing(struct worker *worker, struct slab *origin, slab_ready_fn *ready,
                           void *data);

/* Returns a reference to the slab's replica in `worker`, which must have no process. */
struct slab *slab_replicate(struct slab *slab, struct worker *worker, struct failure *failure);

struct slab *slab_origin(struct slab *slab);
void slab_drop(struct slab *slab);

/* Whether another process could be given the slab. */
bool slab_outlives_process(const struct slab *slab);

/* Whether the slab is an origin whose contents are on the device, and could move to the host. */
bool slab_can_leave(const struct slab *slab);

/* Loops over the slabs of all the workers that a tenant has on a device. `break` does not work. */
#define residence_for_each_slab(item, residence)                                 \
    list_for_each (item##_worker, &(residence)->table->all, struct worker, link) \
        if (item##_worker->share == (residence)->share)                          \
            list_for_each (item, &item##_worker->slabs, struct slab, link)

/* Destroys the pooled slabs that have waited at least so long. */
void slab_trim_pool(struct worker *worker, uint64_t age_ms);

/* Whether the worker holds memory that would not survive its process. */
bool slab_any_needs_process(const struct worker *worker);

/* Gives a new process the slabs that are held. */
void slab_restore_all(struct worker *worker);

/*
 * Sums the worker's slabs that are `held`, or else those that are not, without replicas.
 * MEMORY_UNKNOWN stands for every kind.
 */
uint64_t slab_total(const struct worker *worker, Xpud__MemoryKind kind, bool held);
