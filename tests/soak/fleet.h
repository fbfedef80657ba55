/* The client processes: starting, watching, killing and replacing them. */
#pragma once

#include "proto/base/failure.h"
#include "tests/soak/plan.h"

/* A zeroed fleet has no processes. */
struct fleet {
    const struct plan *plan;
    struct soak_board *board;
    uint64_t random;
    uint64_t started_ns[MAX_CLIENTS];
    uint64_t kills;
};

/* The calling process must have no threads. */
bool fleet_start(struct fleet *fleet, const struct plan *plan, struct failure *failure);

/* Fails if a client has failed, or has made no progress for a minute. */
bool fleet_check(struct fleet *fleet, struct failure *failure);

/* Whether every client has got through a round. */
bool fleet_is_working(const struct fleet *fleet);

bool fleet_replace_one(struct fleet *fleet, struct failure *failure);

/* Lets each client finish its round and close its handles, and waits for that. */
bool fleet_stop(struct fleet *fleet, struct failure *failure);

/* Kills any that are left. */
void fleet_fini(struct fleet *fleet);
