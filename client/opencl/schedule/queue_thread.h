/*
 * A queue's own thread. It runs callbacks, submits held commands and retires watched ones, when no
 * call of the program's is there to do so. See schedule.h.
 */
#pragma once

#include "client/opencl/schedule/queue.h"

/* Starts the thread unless it runs already. The schedule's lock is held. */
bool queue_thread_start(cl_command_queue queue);

/*
 * Has the thread retire a pending command as soon as it ends. False if the thread cannot start. The
 * schedule's lock is held.
 */
bool queue_thread_watch(cl_event event);

/*
 * Ends the thread of a queue that is being destroyed. That thread itself may call this. The caller
 * must not hold the schedule's lock.
 */
void queue_thread_stop(cl_command_queue queue);
