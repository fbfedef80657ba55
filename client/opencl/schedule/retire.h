/*
 * Retires the commands whose jobs have ended, in their queue's order. Retiring settles a command's
 * outcome, times and printed output, and only then lets other threads see its final status.
 */
#pragma once

#include "client/opencl/schedule/queue.h"

/* Retires the commands that have ended. The caller holds a reference to the queue, and no lock. */
void retire_ended(cl_command_queue queue);

/*
 * Waits for the job of a command in flight, and retires what has ended. The caller holds a
 * reference to the event's queue, and the schedule's lock, which is released meanwhile.
 */
void retire_after_waiting(cl_event event);

/* Whether this thread is inside retire_ended, which may call the context's callback. */
bool retire_is_running(void);
