/*
 * Starts a queue's jobs, and tells when they end. Jobs that end together are called a span; see
 * daemon/backend/backend.h.
 *
 * A span of one launch announces its own end and times where it can; see self_timing.h. Any other
 * timed span lies between two events, and shares one with its neighbour if they are started
 * together. An untimed span ends with the stream's write to the queue's counter.
 *
 * A fault shows only in that a span does not end. The driver calls that reveal one take about 3 us
 * when they find work finished, so they are made only when no span has ended for a millisecond.
 */
#pragma once

#include "daemon/backend/backend.h"

struct cuda_queue;

size_t cuda_submit(struct cuda_queue *queue, const struct backend_job *jobs, size_t count,
                   Xpud__Timing timing, struct failure *failure);
enum backend_progress cuda_poll(struct cuda_queue *queue, struct backend_times *times,
                                struct failure *failure);
