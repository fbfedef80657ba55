/*
 * Retires the events whose jobs have ended, in their queue's order. Retiring settles an event's
 * outcome, times and printed output, and only then lets other threads see that it has ended.
 */
#pragma once

#include "client/runtime/queue.h"

/*
 * Retires the events that have ended, and writes what kernels have printed. The caller holds a
 * reference to the queue, and no lock.
 */
void retire_ended(struct runtime_queue *queue);

/*
 * Waits for the job of an event in flight, and retires what has ended. It may return early. The
 * caller holds a reference to the event's queue, and the queue's lock, which is released meanwhile.
 */
void retire_after_waiting(const struct runtime_event *event, uint64_t timeout_ns);

/* Whether this thread is retiring, which may call the driver's and the program's callbacks. */
bool retire_is_running(void);
