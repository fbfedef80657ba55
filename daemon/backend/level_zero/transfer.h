/*
 * xpud's own kernels for fills and copies, which are in transfer.cl.
 *
 * On Intel's GPUs before Xe-HPC and Xe2, the driver's kernels reach a buffer by a 32-bit offset
 * from the start of its allocation. In an allocation of 4 GiB or more they silently write to the
 * wrong place, or not at all. So the first such slab has these kernels built, and from then on they
 * do all of the device's fills and copies. Any thread may call.
 */
#pragma once

#include <pthread.h>

#include "daemon/backend/backend.h"
#include "daemon/backend/level_zero/context.h"
#include "proto/job/region.h"

/* With its padding, the allocation of a slab of this size has 4 GiB. */
#define TRANSFER_LARGE_SLAB_BYTES ((4ULL << 30) - SLAB_UNIT_BYTES)

/* A kernel keeps its arguments, so each thread that launches has a module of its own. */
enum transfer_user {
    TRANSFER_FOR_JOBS,
    TRANSFER_FOR_ZEROING,
    TRANSFER_USER_COUNT,
};

struct transfer_kernels {
    pthread_mutex_t build_lock;
    struct backend_module *modules[TRANSFER_USER_COUNT];
    _Atomic bool are_built; /* set after `modules`, which then stay as they are */
};

/* A launch of one of the kernels. `job` points into the rest. */
struct transfer_launch {
    struct backend_job job;
    struct launch_plan plan;
    struct region region;
    uint8_t pattern[LIMIT_PATTERN_BYTES];
};

void transfer_kernels_init(struct transfer_kernels *kernels);
void transfer_kernels_fini(struct transfer_kernels *kernels);

/* Whether the driver's own fills and copies would go wrong in a slab of that size. */
bool transfer_kernels_are_needed(const struct context *context, uint64_t slab_bytes);

/* Does nothing if they are built already. */
bool transfer_kernels_build(struct transfer_kernels *kernels, const struct context *context,
                            struct failure *failure);

/* NULL while the driver is to fill and copy. */
struct backend_module *transfer_kernels_get(struct transfer_kernels *kernels,
                                            enum transfer_user user);

/* For a job that is a fill or a copy. */
void transfer_launch_init(struct transfer_launch *launch, struct backend_module *module,
                          const struct backend_job *job);
