/* Whether all is well, for `xpuctl status` and /healthz. */
#pragma once

#include "daemon/store/store.h"
#include "daemon/supervisor/tenant.h"

/* The sentences point into the struct and the server, and last until the loop goes on. */
struct health {
    bool can_run_jobs; /* on every device */
    size_t problem_count;
    char *problems[MAX_DEVICES + 3];
    size_t fault_count; /* recent ones, which it has recovered from */
    char *faults[32];
    struct store_stats history;
};

/* With the faults of `tenant`, or of all if that is NULL. */
void health_check(struct server *server, const struct tenant *tenant, struct health *health);
