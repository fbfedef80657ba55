/*
 * The slabs, modules and counter sets that one context's jobs may name. Kernels follow pointers
 * that no validator sees, so any job in flight may use any resource. A revoked resource therefore
 * stays in use until the context's jobs that were on the device at that moment have ended.
 */
#pragma once

#include "daemon/worker/resources/counter_set.h"
#include "daemon/worker/resources/resource.h"

/* Never copied, since `scope` points to it. */
struct grants {
    struct job_scope scope; /* has the job validator check addresses against `slabs` */
    struct map slabs;       /* by address */
    struct map modules;     /* by id; instances too */
    struct map counters;    /* struct mapped_counters, by id */
    struct list revoked;    /* resources that jobs in flight may still use, oldest first */
};

void grants_init(struct grants *grants, const Xpud__DeviceProperties *device);

/* Gives up every resource. The context must have no job on the device. */
void grants_fini(struct grants *grants);

/* Granting a resource twice is the same as granting it once. */
bool grants_add(struct grants *grants, struct resource *resource, struct failure *failure);

/*
 * Keeps new jobs from naming the resource. `spans_started` is the device's count now. Returns false
 * if the resource was not granted.
 */
bool grants_revoke(struct grants *grants, struct resource *resource, uint64_t spans_started);

/*
 * Gives up the resources that were revoked before the span numbered `oldest_span` began. That is
 * the context's oldest span on the device, or UINT64_MAX if it has none.
 */
void grants_release_revoked(struct grants *grants, uint64_t oldest_span);

/* The granted slab that holds `address`, or else ends exactly there. NULL if there is none. */
struct resource *grants_find_slab(const struct grants *grants, uint64_t address);

/* Granting a set twice is the same as granting it once. `fds` stay the caller's. */
bool grants_add_counters(struct grants *grants, uint64_t id, uint32_t count,
                         const int fds[COUNTER_FD_COUNT], struct failure *failure);

/* Keeps new jobs from naming the set. */
void grants_revoke_counters(struct grants *grants, uint64_t id);

/* Finds the counter that a job names. Release `use` with counter_use_release. */
bool grants_use_counter(const struct grants *grants, const Xpud__Counter *message,
                        struct counter_use *use, struct failure *failure);
