#include "daemon/supervisor/report/health.h"

#include <string.h>

#include "daemon/supervisor/base/folder.h"
#include "daemon/supervisor/model/state_folder.h"
#include "daemon/supervisor/recovery/device_check.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "proto/base/text.h"

#define RECENT_MS (10 * 60 * 1000)

/* In units of driver_timeout: long enough for a driver that still hangs to do so again. */
#define HANG_MEMORY 2

/*
 * A job that succeeds settles the matter. Short of that, a new worker makes up for one hang, but
 * not for two: some drivers open a device and then hang on every job.
 */
static bool driver_hangs(const struct model *model, const struct device *device)
{
    uint32_t index = device->description.index;
    uint64_t success_ms = 0;
    list_for_each (tenant, &model->tenants.all, struct tenant, link)
        success_ms = MAX(success_ms, tenant->shares[index].last_success_ms);

    size_t hangs = 0;
    uint64_t latest_ms = 0;
    list_for_each (tenant, &model->tenants.all, struct tenant, link) {
        const struct share *share = &tenant->shares[index];
        for (size_t i = 0; i < LENGTH(share->hang_ms); i++)
            hangs += share->hang_ms[i] > success_ms;
        latest_ms = MAX(latest_ms, share->hang_ms[0]);
    }
    uint64_t memory_ms = HANG_MEMORY * (model->services.config->driver_timeout_ns / NS_PER_MS);
    return (hangs > 0 && device_check_follows_hang(&model->workers, device)) ||
           (hangs > 1 && uv_now(&model->services.loop) - latest_ms < memory_ms);
}

bool health_device_can_run(const struct model *model, const struct device *device)
{
    return !device->problem[0] && !driver_hangs(model, device);
}

bool health_has_recent_fault(const struct model *model, const struct share *share)
{
    return share->last_fault && uv_now(&model->services.loop) - share->last_fault_ms < RECENT_MS;
}

static void list_faults(struct model *model, const struct viewer *viewer, struct health *health)
{
    health->fault_count = 0;
    list_for_each (tenant, &model->tenants.all, struct tenant, link) {
        for (size_t i = 0; i < model->devices.count && viewer_may_see(viewer, tenant); i++) {
            const struct share *share = &tenant->shares[i];
            if (health_has_recent_fault(model, share) &&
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
static bool names_hidden_tenant(const struct model *model, const struct viewer *viewer,
                                const char *sentence)
{
    list_for_each (tenant, &model->tenants.all, struct tenant, link) {
        if (!viewer_may_see(viewer, tenant) && strstr(sentence, tenant->cache_dir))
            return true;
    }
    return false;
}

static void check_device(struct model *model, const struct viewer *viewer, size_t index,
                         struct health *health)
{
    struct device *device = model->devices.all[index];
    char *own_words = health->devices[index];
    own_words[0] = '\0';
    if (device->problem[0] && !names_hidden_tenant(model, viewer, device->problem))
        add_problem(health, device->problem);
    else if (device->problem[0])
        snprintf(own_words, sizeof health->devices[index],
                 "device %zu cannot be started; an administrator's status says why", index);
    else if (driver_hangs(model, device))
        snprintf(own_words, sizeof health->devices[index],
                 "a driver call hung on device %zu, and no job has succeeded since", index);
    add_problem(health, own_words);
}

static void check_caches(struct model *model, const struct viewer *viewer, struct health *health)
{
    const struct tenant *first = NULL;
    size_t count = 0;
    list_for_each (tenant, &model->tenants.all, struct tenant, link) {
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
             others, folder_error_text(first->cache_error));
    text_repair_utf8(health->cache);
}

void health_check(struct model *model, const struct viewer *viewer, struct health *health)
{
    static const struct viewer administrator = {.sees_all = true};
    if (!viewer)
        viewer = &administrator;
    list_faults(model, viewer, health);
    health->problem_count = 0;
    if (model->services.stopping)
        add_problem(health, "the daemon is shutting down");
    if (model->devices.count == 0)
        add_problem(health, "there is no device");
    for (size_t i = 0; i < model->devices.count; i++)
        check_device(model, viewer, i, health);

    struct tenant_key key;
    store_get_stats(model->services.store, viewer_key(viewer, &key), &health->history);
    add_problem(health, health->history.problem);
    add_problem(health, state_folder_problem(model->state_folder));
    check_caches(model, viewer, health);
    add_problem(health, health->cache);

    /* The cause quotes the configuration, which names tenants and their users. */
    if (viewer->sees_all)
        add_problem(health, model->reload_problem);
    else if (model->reload_problem[0])
        add_problem(health, RELOAD_FAILED "; an administrator's status says why");
}
