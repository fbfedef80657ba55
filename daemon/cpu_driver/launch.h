/*
 * One launch of a kernel. It may start long after it was appended, so it holds its own copy of the
 * arguments and the range. While it runs, each thread that takes part claims a few work-groups at a
 * time, until none is left.
 */
#pragma once

#include "daemon/cpu_driver/api.h"
#include "daemon/cpu_driver/thread_pool.h"

struct launch;

/* Work-groups are numbered from 0, with x changing fastest. */
struct group_range {
    uint64_t first;
    uint64_t count;
};

/* Checks everything that could fail later. The kernel is in use until launch_free. */
ze_result_t launch_new(ze_kernel_handle_t handle, const ze_group_count_t *groups,
                       struct launch **out);
void launch_free(struct launch *launch);

/*
 * Passes the start gate, and makes every group unclaimed. The calling thread must go on to run the
 * first group. False if the worker has taken the launch back.
 */
bool launch_begin(struct launch *launch);

uint64_t launch_unclaimed_groups(const struct launch *launch);

/* The next groups, which the calling thread must run. The range is empty if none is left. */
struct group_range launch_claim_groups(struct launch *launch);

/* Runs the claimed groups, and then claims and runs more until none is left. */
void launch_run_groups(struct launch *launch, struct group_range claimed,
                       struct group_memory *memory);
