/*
 * The worker's main loop. No driver offers a descriptor that signals a job's end, so the engine
 * polls: without a pause just after any activity, then with pauses that are a small fraction of
 * the time it has waited, and not at all once no job is in flight.
 */
#pragma once

#include "daemon/worker/worker.h"

/* Returns once a drain has finished. */
void engine_run(struct worker *worker);

/* Whether a job has been running for so long that driver calls may be waiting for it. */
bool engine_has_long_job(const struct worker *worker);

/* Lets the jobs that are already submitted finish, and then closes every queue and context. */
void engine_drain(struct worker *worker);
