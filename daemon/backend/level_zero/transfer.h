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

struct level_zero_module;

/* The smallest slab whose allocation, with its padding, reaches 4 GiB. */
#define TRANSFER_LARGE_SLAB_BYTES ((4ULL << 30) - SLAB_UNIT_BYTES)

/* A kernel keeps its arguments, so each thread that launches has a module of its own. */
enum transfer_user {
    TRANSFER_FOR_JOBS,
    TRANSFER_FOR_ZEROING,
    TRANSFER_USER_COUNT,
};

struct level_zero_transfer_kernels {
    pthread_mutex_t build_lock;
    struct level_zero_module *modules[TRANSFER_USER_COUNT];
    _Atomic bool are_built; /* set after `modules`, which then stay as they are */
};

/* A launch of the fill or copy kernel. `job` points into the other members. */
struct transfer_launch {
    struct backend_job job;
    struct launch_plan plan;
    struct region region;
    uint8_t pattern[LIMIT_PATTERN_BYTES];
};

void transfer_kernels_init(struct level_zero_transfer_kernels *kernels);
void transfer_kernels_fini(struct level_zero_transfer_kernels *kernels);

/* Whether the driver's own fills and copies would go wrong in a slab of that size. */
bool transfer_kernels_are_needed(const struct level_zero_context *context, uint64_t slab_bytes);

/* Compiles and loads the fill and copy kernels, unless that has been done already. */
bool transfer_kernels_build(struct level_zero_transfer_kernels *kernels,
                            const struct level_zero_context *context, struct failure *failure);

/*
 * Returns the user's module of fill and copy kernels, or NULL while they are not built, in which
 * case the driver's own commands are used.
 */
struct level_zero_module *transfer_kernels_get(struct level_zero_transfer_kernels *kernels,
                                               enum transfer_user user);

/* Turns a fill or copy job into a launch of the matching kernel of `module`. */
void transfer_launch_init(struct transfer_launch *launch, struct level_zero_module *module,
                          const struct backend_job *job);
