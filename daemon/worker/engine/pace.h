/*
 * How much of a queue's backlog goes to the device at a time. What is there cannot be taken back,
 * and may stand in the way of other queues; too little would leave the device idle. So a queue gets
 * about a millisecond of work, judged by how long its recent jobs took, but always one job.
 *
 * While a queue of higher priority has jobs on the device, a lower one has only one job or batch
 * there. It is never left with none, so no queue starves.
 */
#pragma once

#include "daemon/worker/queue/queue.h"

/* How many jobs the queue may start now, in one batch. */
size_t pace_allowance(const struct worker_queue *queue);

/* Updates the queue's estimate from `count` jobs that together took at least `duration_ns`. */
void pace_learn(struct worker_queue *queue, uint64_t duration_ns, size_t count);
