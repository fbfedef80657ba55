#include "daemon/supervisor/health.h"

#include "daemon/supervisor/trial.h"

#define RECENT_MS (10 * 60 * 1000)

/* In units of driver_timeout: long enough for a driver that still hangs to do so again. */
#define HANG_MEMORY 2

/*
 * A job that succeeds settles the matter. Short of that, a new worker makes up for one hang, but
 * not for two: some drivers open a device and then hang on every job.
 */
static bool driver_hangs(const struct server *server, const struct device *device)
{
    uint32_t index = device->description.index;
    uint64_t success_ms = 0;
    list_for_each (tenant, &server->tenants, struct tenant, link)
        success_ms = MAX(success_ms, tenant->shares[index].last_success_ms);

    size_t hangs = 0;
    uint64_t latest_ms = 0;
    list_for_each (tenant, &server->tenants, struct tenant, link) {
        const struct share *share = &tenant->shares[index];
        for (size_t i = 0; i < LENGTH(share->hang_ms); i++)
            hangs += share->hang_ms[i] > success_ms;
        latest_ms = MAX(latest_ms, share->hang_ms[0]);
    }
    uint64_t memory_ms = HANG_MEMORY * (server->config->driver_timeout_ns / NS_PER_MS);
    return (hangs > 0 && trial_follows_hang(server, device)) ||
           (hangs > 1 && uv_now(&server->loop) - latest_ms < memory_ms);
}

bool health_device_can_run(const struct server *server, const struct device *device)
{
    return !device->problem[0] && !driver_hangs(server, device);
}

bool health_has_recent_fault(const struct server *server, const struct share *share)
{
    return share->last_fault && uv_now(&server->loop) - share->last_fault_ms < RECENT_MS;
}

static void list_faults(struct server *server, const struct tenant *wanted, struct health *health)
{
    health->fault_count = 0;
    list_for_each (tenant, &server->tenants, struct tenant, link) {
        for (size_t i = 0; i < server->device_count && (!wanted || tenant == wanted); i++) {
            const struct share *share = &tenant->shares[i];
            if (health_has_recent_fault(server, share) &&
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
        if (server->devices[i]->problem[0]) {
            health->problems[count++] = server->devices[i]->problem;
        } else if (driver_hangs(server, server->devices[i])) {
            snprintf(health->hangs[i], sizeof health->hangs[i],
                     "a driver call hung on device %zu, and no job has succeeded since", i);
            health->problems[count++] = health->hangs[i];
        }
    }

    store_get_stats(server->store, NULL, &health->history);
    if (health->history.problem[0])
        health->problems[count++] = health->history.problem;
    health->problem_count = count;
}
