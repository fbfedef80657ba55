/* A job's life in the worker: decoded, checked, started on the device, and ended. */
#pragma once

#include "daemon/worker/queue.h"

/* Ends the jobs that have finished and begins a few more. True if it did either. */
bool dispatch_step(struct queue *queue, uint64_t now_ns);

/* Whether it could begin a job, were one submitted. */
bool dispatch_has_room(const struct queue *queue);

/* Whether a job has begun and not ended. */
bool dispatch_is_busy(const struct queue *queue);
