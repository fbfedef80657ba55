/*
 * Gives a held command to the device: tells the device to wait for the command's dependencies,
 * migrates its buffers, and runs it. The command is then in flight, even if that failed, so that it
 * is retired in order like any other.
 */
#pragma once

#include "client/opencl/schedule/queue.h"

/* Whether the first held command is ready, and no thread is submitting it. The lock is held. */
bool submit_is_possible(cl_command_queue queue);

/*
 * Submits the first held command. The schedule's lock is held, and released meanwhile.
 *
 * With `can_refuse` the enqueue call has not returned yet, so an error that is the command's own
 * fault is returned. Any other error ends the event, and loses the context unless it came from a
 * dependency.
 */
cl_int submit_first_held(cl_command_queue queue, bool can_refuse);

/* Whether this thread is inside submit_first_held, which may call the program's callbacks. */
bool submit_is_running(void);
