/* The first half of a job's life in the worker: from the ring to the device, in batches. */
#pragma once

#include "daemon/worker/queue/queue.h"

/* Begins a batch of jobs, or one job of another sort. True if it took anything from the ring. */
bool dispatch_step(struct queue *queue);

/* Whether it could begin a job, were one submitted. */
bool dispatch_has_room(const struct queue *queue);

/* Whether a job has begun and not ended. */
bool dispatch_is_busy(const struct queue *queue);
