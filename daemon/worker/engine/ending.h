/* The second half of a job's life in the worker: noticing its end, and telling of it. */
#pragma once

#include "daemon/worker/queue/queue.h"

/* Ends the jobs that have finished, and wakes the client. True if there were any. */
bool ending_step(struct queue *queue, uint64_t now_ns);

/*
 * Ends all the jobs that the queue has on the device, now, although the driver still has them. The
 * first fails with `why`, and the others are cancelled.
 */
void ending_give_up(struct queue *queue, const struct failure *why);
