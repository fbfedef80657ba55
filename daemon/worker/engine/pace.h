/*
 * How much of a queue's backlog goes to the device at a time. What is there cannot be taken back,
 * and may stand in the way of other queues; too little would leave the device idle. So a queue gets
 * about a millisecond of work, judged by how long its recent jobs took, but always one job.
 */
#pragma once

#include "daemon/worker/queue/queue.h"

void pace_init(struct queue *queue);

/* How many jobs the queue may start now, in one batch. */
size_t pace_allowance(const struct queue *queue);

/* Learns from `count` jobs that took at least so long together. */
void pace_note(struct queue *queue, uint64_t duration_ns, size_t count);
