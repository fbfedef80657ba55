/*
 * Drives a worker's process: adopts it, reads its reports, and replaces it when it dies. A death
 * runs through the steps of recovery/ in order: explain the exit, fail the queues whose kernels
 * were interrupted, move suspects to another worker, and restore the rest in a new process.
 */
#pragma once

#include "daemon/supervisor/workers/worker.h"

/* Launches a process unless the worker has one. Fails with NOT_READY while restarts back off. */
bool worker_ensure_running(struct worker *worker, struct failure *failure);

/*
 * Launches a process if a queue is waiting for one, now or after the back-off. If none can be
 * launched, the waiting queues fail.
 */
void worker_start_if_needed(struct worker *worker);

/* Kills the process because a driver call did not return, and counts that against the device. */
void worker_kill_hung(struct worker *worker, const struct failure *why);
