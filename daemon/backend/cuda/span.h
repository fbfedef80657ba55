/*
 * Starts a queue's jobs, and tells when they end. Jobs that end together are called a span; see
 * daemon/backend/backend.h.
 *
 * A timed span lies between two events, and shares one with its neighbour if they are started
 * together. An untimed span ends with the stream's write to the queue's counter.
 *
 * Neither reading a duration nor reading the counter is sure to reveal a fault. The driver calls
 * that do reveal one take about 3 us when they find work finished, so they are made only for a span
 * that has not ended after a millisecond.
 */
#pragma once

#include "daemon/backend/backend.h"

struct cuda_queue;

size_t cuda_submit(struct cuda_queue *queue, const struct backend_job *jobs, size_t count,
                   Xpud__Timing timing, struct failure *failure);
enum backend_progress cuda_poll(struct cuda_queue *queue, struct backend_times *times,
                                struct failure *failure);
