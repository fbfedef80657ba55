/*
 * One launch of a kernel. It may start long after it was appended, so it holds its own copy of the
 * arguments and the range.
 */
#pragma once

#include "daemon/cpu_driver/pocl.h"

struct launch;

/* Checks everything that PoCL could refuse later. The kernel is in use until launch_free. */
ze_result_t launch_new(ze_kernel_handle_t handle, const ze_group_count_t *groups,
                       struct launch **out);

/* How many threads it can keep busy. */
unsigned launch_width(const struct launch *launch);

/*
 * Under the scheduler's lock, around each time that PoCL has it. The first is false if it must wait
 * for other launches, and the second is true when those that waited may try again.
 */
bool launch_try_to_run(struct launch *launch);
bool launch_stop_running(struct launch *launch);

/* Only one thread at a time, over all launches. */
cl_int launch_enqueue(struct launch *launch, cl_command_queue queue, cl_event *event);

void launch_free(struct launch *launch);

/* Just before it goes to a free thread. False if the worker has taken it back. */
bool launch_pass_gate(const struct launch *launch);

/*
 * Stamps the launch that has crashed in the function `symbol`, unless several run that kernel. The
 * scheduler's lock is held.
 */
void launch_blame(const char *symbol);
