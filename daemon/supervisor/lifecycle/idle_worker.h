/*
 * Stops the process of an idle worker: one with no context, and no memory that would be lost with
 * the process. The worker that takes a tenant's new contexts is first kept warm for a while.
 */
#pragma once

#include "daemon/supervisor/workers/worker.h"

/* Stops an idle worker's process now, to make room for another. Returns whether it did. */
bool worker_stop_if_idle(struct worker *worker);

/* Stops an idle worker's process if the worker has been kept warm for long enough. */
void worker_stop_if_idle_too_long(struct worker *worker);
