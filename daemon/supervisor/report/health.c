#include "daemon/supervisor/report/health.h"

#include <string.h>

#include "daemon/supervisor/model/state_folder.h"
#include "daemon/supervisor/recovery/device_check.h"
#include "daemon/supervisor/settings.h"
#include "proto/base/text.h"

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

static void list_faults(struct server *server, const struct viewer *viewer, struct health *health)
{
    health->fault_count = 0;
    list_for_each (tenant, &server->tenants, struct tenant, link) {
        for (size_t i = 0; i < server->device_count && viewer_may_see(viewer, tenant); i++) {
            const struct share *share = &tenant->shares[i];
            if (health_has_recent_fault(server, share) &&
                health->fault_count < LENGTH(health->faults))
                health->faults[health->fault_count++] = share->last_fault;
        }
    }
}

static void add_problem(struct health *health, char *sentence)
{
    if (sentence[0])
        health->problems[health->problem_count++] = sentence;
}

/* A device's problem is in the words of some tenant's worker, which may have named its cache. */
static bool names_hidden_tenant(const struct server *server, const struct viewer *viewer,
                                const char *sentence)
{
    list_for_each (tenant, &server->tenants, struct tenant, link) {
        if (!viewer_may_see(viewer, tenant) && strstr(sentence, tenant->cache_dir))
            return true;
    }
    return false;
}

static void check_device(struct server *server, const struct viewer *viewer, size_t index,
                         struct health *health)
{
    struct device *device = server->devices[index];
    char *own_words = health->devices[index];
    own_words[0] = '\0';
    if (device->problem[0] && !names_hidden_tenant(server, viewer, device->problem))
        add_problem(health, device->problem);
    else if (device->problem[0])
        snprintf(own_words, sizeof health->devices[index],
                 "device %zu cannot be started; an administrator's status says why", index);
    else if (driver_hangs(server, device))
        snprintf(own_words, sizeof health->devices[index],
                 "a driver call hung on device %zu, and no job has succeeded since", index);
    add_problem(health, own_words);
}

static void check_caches(struct server *server, const struct viewer *viewer, struct health *health)
{
    const struct tenant *first = NULL;
    size_t count = 0;
    list_for_each (tenant, &server->tenants, struct tenant, link) {
        if (tenant->cache_error && viewer_may_see(viewer, tenant) && count++ == 0)
            first = tenant;
    }
    health->cache[0] = '\0';
    if (!first)
        return;
    char others[64] = "";
    if (count > 1)
        snprintf(others, sizeof others, ", and those of %zu more,", count - 1);
    snprintf(health->cache, sizeof health->cache,
             "the cache of tenant %s in %s%s cannot be written: %s", first->name, first->cache_dir,
             others, state_folder_error_text(first->cache_error));
    text_repair_utf8(health->cache);
}

void health_check(struct server *server, const struct viewer *viewer, struct health *health)
{
    static const struct viewer administrator = {.sees_all = true};
    if (!viewer)
        viewer = &administrator;
    list_faults(server, viewer, health);
    health->problem_count = 0;
    if (server->stopping)
        add_problem(health, "the daemon is shutting down");
    if (server->device_count == 0)
        add_problem(health, "there is no device");
    for (size_t i = 0; i < server->device_count; i++)
        check_device(server, viewer, i, health);

    struct tenant_key key;
    store_get_stats(server->store, viewer_key(viewer, &key), &health->history);
    add_problem(health, health->history.problem);
    add_problem(health, state_folder_problem(server->state_folder));
    check_caches(server, viewer, health);
    add_problem(health, health->cache);

    /* The cause quotes the configuration, which names tenants and their users. */
    if (viewer->sees_all)
        add_problem(health, server->reload_problem);
    else if (server->reload_problem[0])
        add_problem(health, RELOAD_FAILED "; an administrator's status says why");
}
