/*
 * Gives a queue's first held event to the device. The event is then in flight, even if that failed,
 * so that it is retired in order like any other. The queue's lock is held in these functions, and
 * released while an event is submitted.
 */
#pragma once

#include "client/runtime/queue.h"

/* Whether the first held event is ready, and no thread is submitting it. */
bool submit_is_possible(const struct runtime_queue *queue);

/*
 * Submits the first held event. Returns false, and leaves it held, if that would block and
 * `may_block` is not set. An error ends the event, and loses the context unless it came from a
 * dependency.
 */
bool submit_first_held(struct runtime_queue *queue, bool may_block);

/*
 * The same inside the event's enqueue call. It leaves an event that would block to the queue's
 * thread. An error that is the command's own fault is returned, and does not lose the context.
 */
xpud_status submit_at_once(struct runtime_queue *queue, bool may_block);

/* Whether this thread is submitting, which may call the program's callbacks. No lock is needed. */
bool submit_is_running(void);
