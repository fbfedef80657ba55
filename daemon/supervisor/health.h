/* Whether all is well, for `xpuctl status` and /healthz. */
#pragma once

#include "daemon/store/store.h"
#include "daemon/supervisor/server.h"

/* The sentences point into the struct and the server, and last until the loop goes on. */
struct health {
    bool can_run_jobs; /* on every device */
    size_t problem_count;
    char *problems[MAX_DEVICES + 3];
    struct store_stats history;
};

void health_check(struct server *server, struct health *health);
