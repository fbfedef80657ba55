/*
 * How much of a queue's backlog goes to the device at a time. Jobs on the device cannot be taken
 * back, and may delay other queues, while too few would leave the device idle. So a queue gets
 * about a millisecond of work, judged by how long its recent jobs took, and always at least one
 * job.
 */
#pragma once

#include "daemon/worker/queue/queue.h"

/* How many jobs the queue may start now, in one batch. */
size_t pace_allowance(const struct worker_queue *queue);

/* Updates the queue's estimate from `count` jobs that together took at least `duration_ns`. */
void pace_learn(struct worker_queue *queue, uint64_t duration_ns, size_t count);
