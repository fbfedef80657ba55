/*
 * Starts a queue's spans, and tells when they end.
 *
 * A timed span lies between two events, and shares one with its neighbour if they are started
 * together. An untimed span has ended when its stream is idle. That costs no command, but works
 * only for the newest; so before another is started, the stream is told to write the queue's
 * counter.
 */
#pragma once

#include "daemon/backend/backend.h"

size_t cuda_submit(struct backend_queue *queue, const struct backend_job *jobs, size_t count,
                   Xpud__Timing timing, struct failure *failure);
enum backend_progress cuda_poll(struct backend_queue *queue, struct backend_times *times,
                                struct failure *failure);
