#include "daemon/supervisor/health.h"

#include "daemon/supervisor/device.h"

void health_check(struct server *server, struct health *health)
{
    size_t count = 0;
    if (server->stopping)
        health->problems[count++] = "the daemon is shutting down";
    if (server->device_count == 0)
        health->problems[count++] = "there is no device";
    for (size_t i = 0; i < server->device_count; i++) {
        if (server->devices[i]->problem[0])
            health->problems[count++] = server->devices[i]->problem;
    }
    health->can_run_jobs = count == 0;

    store_get_stats(server->store, &health->history);
    if (health->history.problem[0])
        health->problems[count++] = health->history.problem;
    health->problem_count = count;
}
