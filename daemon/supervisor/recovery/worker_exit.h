/*
 * Works out why a worker's process ended or never started. The reason goes to the log, the metrics
 * and `worker->loss`, and decides how long the next process must wait before it starts.
 */
#pragma once

#include "daemon/supervisor/process/child.h"
#include "daemon/supervisor/recovery/loss.h"
#include "daemon/supervisor/workers/worker.h"

/* The shortest wait before a restart. Each further death doubles it. */
#define FIRST_BACKOFF_MS 25

/* Records the end of a process, and returns what that end means for the worker's queues. */
enum loss_cause worker_explain_exit(struct worker *worker, const struct child_exit *exit);

/* Whether the next process would have to wait, if this one died now. */
bool worker_would_back_off(const struct worker *worker);

/* Logs why a process that was launched early has failed. Another then starts in the usual way. */
void worker_note_failed_early_start(const struct worker *worker, const char *cause);

/* Records that a process could not be launched, or could not open the device. */
void worker_note_failed_start(struct worker *worker, const char *cause);
