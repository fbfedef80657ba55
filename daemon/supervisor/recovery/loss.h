/*
 * What the end of a worker's process means for its queues. One whose kernel may have been running
 * fails, and its client is told whose fault that was. The others wait for the next process.
 */
#pragma once

#include "daemon/supervisor/workers/context.h"
#include "daemon/supervisor/workers/worker.h"

enum loss_cause {
    LOSS_FINAL,   /* no process will follow, so every queue fails */
    LOSS_UNKNOWN, /* as when the process was killed from outside */
    LOSS_FAULT,
    LOSS_RUNAWAY,
};

/* Fails or keeps each queue, and marks the suspect contexts. `worker->loss` must be set. */
void loss_settle_queues(struct worker *worker, enum loss_cause cause);

/* Readies for another process the queues of a context that its worker has released. */
void loss_detach_queues(struct context *context);
