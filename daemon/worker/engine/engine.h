/*
 * The worker's main loop. No driver offers a descriptor that signals a job's end, so the engine
 * polls: without a pause just after any activity, then with pauses that are a small fraction of
 * the time it has waited, and not at all once no job is in flight.
 */
#pragma once

#include "daemon/worker/process/report.h"

/* Returns once a drain has finished. */
void engine_run(struct worker *worker);

/* The ticket of the oldest job on the device, or UINT64_MAX. */
uint64_t engine_oldest_in_flight(const struct worker *worker);

/* Lets the jobs that are already submitted finish, and then closes every queue and context. */
void engine_drain(struct worker *worker);
