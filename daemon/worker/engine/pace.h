/*
 * How much of a queue's backlog goes to the device at a time. Jobs on the device cannot be taken
 * back, and may delay other queues, while too few would leave the device idle. So a queue gets
 * about a millisecond of work, judged by how long its recent jobs took, and always at least one
 * job.
 */
#pragma once

#include "daemon/worker/queue/queue.h"

/* The most jobs in a batch if each is timed. They take longer to start, and other queues wait. */
#define PACE_TIMED_BATCH_JOBS 32

/* How many more spans the backend's queue is sure to take. */
size_t pace_free_spans(const struct worker_queue *queue);

/* How many jobs the queue may start now, in one batch. */
size_t pace_allowance(const struct worker_queue *queue);

/* Updates the queue's estimate from `count` jobs that together took at least `duration_ns`. */
void pace_learn(struct worker_queue *queue, uint64_t duration_ns, size_t count);
