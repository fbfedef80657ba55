/*
 * Starts a queue's spans, and tells when they end.
 *
 * A timed span lies between two events, and shares one with its neighbour if they are started
 * together. An untimed span ends with the stream's write to the queue's counter.
 *
 * Neither reading a duration nor reading the counter is sure to tell of a fault. The calls that are
 * take about 3 us when they find work finished, so they are made only for a span that stands still.
 */
#pragma once

#include "daemon/backend/backend.h"

size_t cuda_submit(struct backend_queue *queue, const struct backend_job *jobs, size_t count,
                   Xpud__Timing timing, struct failure *failure);
enum backend_progress cuda_poll(struct backend_queue *queue, struct backend_times *times,
                                struct failure *failure);
