#include "daemon/supervisor/report/metrics.h"

#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/model/state_folder.h"
#include "daemon/supervisor/queues/journal_reader.h"
#include "daemon/supervisor/report/health.h"
#include "daemon/supervisor/report/meters.h"
#include "daemon/supervisor/report/other_processes.h"
#include "daemon/supervisor/report/sensor_metrics.h"
#include "daemon/supervisor/report/viewer.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "daemon/telemetry/exposition.h"
#include "daemon/telemetry/registry.h"

static void write_single(FILE *out, const char *name, const char *type, const char *help,
                         double value)
{
    exposition_family(out, name, type, help);
    exposition_sample(out, name, NULL, 0, value);
}

static void write_identity(FILE *out, const struct model *model)
{
    const struct label version = {"version", RELEASE_VERSION};
    exposition_family(out, "xpud_build_info", "gauge", "The daemon's release.");
    exposition_sample(out, "xpud_build_info", &version, 1, 1);

    exposition_family(out, "xpud_device_info", "gauge", "The device behind each index.");
    for (size_t i = 0; i < model->devices.count; i++) {
        const struct device *device = model->devices.all[i];
        struct short_text index = device_index_text(device);
        const struct label labels[] = {
            {"device", index.text},
            {"uuid", device->uuid_text.text},
            {"name", device->description.properties->name},
            {"backend", device->driver->backend},
        };
        exposition_sample(out, "xpud_device_info", labels, LENGTH(labels), 1);
    }
}

/* Kept from the first scrape on, since it would otherwise move whenever the clock is corrected. */
static double start_time_s(const struct model *model)
{
    static uint64_t start_ms;
    if (start_ms == 0)
        start_ms = (unix_ns() - (monotonic_ns() - model->services.started_ns)) / NS_PER_MS;
    return (double)start_ms / 1000;
}

static void write_readiness(FILE *out, const struct model *model)
{
    exposition_family(out, "xpud_device_ready", "gauge", "Whether the device can run work.");
    for (size_t i = 0; i < model->devices.count; i++) {
        struct short_text index = device_index_text(model->devices.all[i]);
        const struct label label = {"device", index.text};
        exposition_sample(out, "xpud_device_ready", &label, 1,
                          health_device_can_run(model, model->devices.all[i]));
    }
}

static void write_history(FILE *out, const struct store_stats *history)
{
    write_single(out, "xpud_history_rows_total", "counter", "Jobs written to the database.",
                 (double)history->rows_written);
    write_single(out, "xpud_history_rows_dropped_total", "counter",
                 "Jobs that the database had no time or room for.", (double)history->rows_dropped);
    write_single(out, "xpud_history_size_bytes", "gauge", "The size of the database's files.",
                 (double)history->size_bytes);
    write_single(out, "xpud_history_limit_bytes", "gauge", "The size that the database is kept to.",
                 (double)history->limit_bytes);
    write_single(out, "xpud_history_writable", "gauge", "Whether the database can be written.",
                 !history->problem[0]);
}

static void write_upkeep(FILE *out, struct model *model, const struct viewer *viewer)
{
    struct health health;
    health_check(model, viewer, &health);
    write_history(out, &health.history);
    write_single(out, "xpud_state_writable", "gauge",
                 "Whether the state folder and the caches in it can be written.",
                 !state_folder_problem(model->state_folder)[0] && !health.cache[0]);
    write_single(out, "xpud_config_last_reload_successful", "gauge",
                 "Whether the configuration was read without error the last time.",
                 !model->reload_problem[0]);
}

/* Counts of all tenants together are left out too: a tenant could subtract its own part. */
static void write_own_usage(FILE *out, const struct model *model, const struct tenant *tenant)
{
    struct meter *meters[MAX_DEVICES];
    size_t count = 0;
    for (size_t i = 0; tenant && i < model->devices.count; i++) {
        if (tenant->shares[i].meter)
            meters[count++] = tenant->shares[i].meter;
    }
    fputs("# Other tenants' series are for administrators and the users in [access] metrics.\n",
          out);
    meter_write_all(out, meters, count);
}

static size_t count_clients(const struct model *model, const struct viewer *viewer)
{
    if (viewer->sees_all)
        return model->clients.count;
    return viewer->tenant ? viewer->tenant->usage[QUOTA_CLIENTS] : 0;
}

static void write_metrics(FILE *out, const struct scraper *scraper, void *data)
{
    struct model *model = data;
    struct viewer viewer = viewer_of_scraper(model, scraper);
    meters_update(model);
    write_identity(out, model);
    write_single(out, "xpud_start_time_seconds", "gauge", "The Unix time of the daemon's start.",
                 start_time_s(model));
    write_single(out, "xpud_devices", "gauge", "Devices that were found.",
                 (double)model->devices.count);
    write_readiness(out, model);
    write_single(out, "xpud_clients", "gauge", "Open connections.",
                 (double)count_clients(model, &viewer));
    if (viewer.sees_all)
        registry_write(model->services.registry, out);
    else
        write_own_usage(out, model, viewer.tenant);
    write_upkeep(out, model, &viewer);
    other_processes_write_metrics(out, model, &viewer);
    sensor_metrics_write(out, model);
}

/* Tenants go by their labels, so one that the metrics do not name is not named here either. */
static void write_recent_faults(FILE *out, const struct model *model, const struct viewer *viewer)
{
    list_for_each (tenant, &model->tenants.all, struct tenant, link) {
        for (size_t i = 0; i < model->devices.count; i++) {
            if (!viewer_may_see(viewer, tenant) ||
                !health_has_recent_fault(model, &tenant->shares[i]))
                continue;
            fputs("recent fault: tenant ", out);
            text_write_escaped(out, tenant->shares[i].meter->tenant, false);
            fprintf(out, " lost a worker on device %zu\n", i);
        }
    }
}

/* The page gives no causes: they hold paths and drivers' messages, and anyone may read it. */
static bool write_health(FILE *out, const struct scraper *scraper, void *data)
{
    struct model *model = data;
    bool healthy = !model->services.stopping && model->devices.count > 0;
    journal_reader_read_all(&model->workers);
    if (model->services.stopping)
        fputs("the daemon is shutting down\n", out);
    if (model->devices.count == 0)
        fputs("there is no device\n", out);
    for (size_t i = 0; i < model->devices.count; i++) {
        if (!health_device_can_run(model, model->devices.all[i])) {
            fprintf(out, "device %zu cannot run work; xpuctl status says why\n", i);
            healthy = false;
        }
    }
    if (healthy)
        fputs("ok\n", out);

    struct store_stats history;
    store_get_stats(model->services.store, NULL, &history);
    if (history.problem[0])
        fputs("the history cannot be written; xpuctl status says why\n", out);
    struct viewer viewer = viewer_of_scraper(model, scraper);
    write_recent_faults(out, model, &viewer);
    return healthy;
}

static enum scraper_lookup choose_lookup(uid_t uid, void *data)
{
    return viewer_choose_lookup(data, uid);
}

struct http_handlers metrics_handlers(struct model *model)
{
    return (struct http_handlers){write_metrics, write_health, model, choose_lookup};
}
