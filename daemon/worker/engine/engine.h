/*
 * The worker's main loop. In each round every active queue gets a visit, in which its finished jobs
 * are ended (ending.h) and a batch of its waiting jobs is started (dispatch.h), if the tenant
 * has the turn (turns.h).
 *
 * No driver offers a descriptor that signals a job's end, so the engine polls: without a pause just
 * after any activity, then with pauses that are a small fraction of the time that it has waited,
 * and not at all once no job is in flight.
 */
#pragma once

#include "daemon/worker/engine/retirement.h"

struct worker_engine {
    struct queue_set queues;
    struct map contexts; /* by id */
    struct retirement retirement;
    bool draining;
    uint64_t round;
    uint64_t sockets_at_ns;   /* when the sockets were last read */
    uint64_t deadlines_at_ns; /* when the jobs' time limits were last checked */
};

/* Runs jobs and serves the sockets. Returns once a drain has finished, and no task is left. */
void engine_run(struct worker_engine *engine, const struct resource_table *resources);

/* The number of the oldest span on the device, or UINT64_MAX if there is none. */
uint64_t engine_oldest_span_number(const struct worker_engine *engine);

/* Lets the jobs that are already submitted finish, and then closes every queue and context. */
void engine_drain(struct worker_engine *engine);
