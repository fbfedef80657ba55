/* The first half of a job's life in the worker: from the ring to the device, in batches. */
#pragma once

#include "daemon/worker/engine/retirement.h"

/*
 * Starts a batch of the queue's jobs, or takes one job that cannot be part of a batch. Returns
 * whether it took anything from the ring.
 */
bool dispatch_start_jobs(struct worker_queue *queue, const struct retirement *retirement);

/* Whether the queue could start a job, if its client submitted one. */
bool dispatch_has_room(const struct worker_queue *queue, const struct retirement *retirement);

/* Whether the queue has a job that was taken and has not ended, or has yet to be cancelled. */
bool dispatch_is_busy(const struct worker_queue *queue);
