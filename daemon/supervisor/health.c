#include "daemon/supervisor/health.h"

#include "daemon/supervisor/device.h"

#define RECENT_MS (10 * 60 * 1000)

static void list_faults(struct server *server, const struct tenant *wanted, struct health *health)
{
    health->fault_count = 0;
    list_for_each (tenant, &server->tenants, struct tenant, link) {
        for (size_t i = 0; i < server->device_count && (!wanted || tenant == wanted); i++) {
            const struct share *share = &tenant->shares[i];
            if (share->last_fault && uv_now(&server->loop) - share->last_fault_ms < RECENT_MS &&
                health->fault_count < LENGTH(health->faults))
                health->faults[health->fault_count++] = share->last_fault;
        }
    }
}

void health_check(struct server *server, const struct tenant *tenant, struct health *health)
{
    list_faults(server, tenant, health);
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
