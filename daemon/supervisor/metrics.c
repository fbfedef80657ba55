#include "daemon/supervisor/metrics.h"

#include "daemon/supervisor/device.h"
#include "daemon/supervisor/health.h"
#include "daemon/supervisor/journal_reader.h"
#include "daemon/supervisor/sensor_metrics.h"
#include "daemon/telemetry/exposition.h"
#include "daemon/telemetry/registry.h"

static void write_single(FILE *out, const char *name, const char *type, const char *help,
                         double value)
{
    exposition_family(out, name, type, help);
    exposition_sample(out, name, NULL, 0, value);
}

static void write_identity(FILE *out, const struct server *server)
{
    const struct label version = {"version", RELEASE_VERSION};
    exposition_family(out, "xpud_build_info", "gauge", "The daemon's release.");
    exposition_sample(out, "xpud_build_info", &version, 1, 1);

    exposition_family(out, "xpud_device_info", "gauge", "The device behind each index.");
    for (size_t i = 0; i < server->device_count; i++) {
        const struct device *device = server->devices[i];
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
static double start_time_s(const struct server *server)
{
    static uint64_t start_ms;
    if (start_ms == 0)
        start_ms = (unix_ns() - (monotonic_ns() - server->started_ns)) / NS_PER_MS;
    return (double)start_ms / 1000;
}

static void write_readiness(FILE *out, const struct server *server)
{
    exposition_family(out, "xpud_device_ready", "gauge", "Whether the device can run work.");
    for (size_t i = 0; i < server->device_count; i++) {
        struct short_text index = device_index_text(server->devices[i]);
        const struct label label = {"device", index.text};
        exposition_sample(out, "xpud_device_ready", &label, 1,
                          health_device_can_run(server, server->devices[i]));
    }
}

static void write_history(FILE *out, struct server *server)
{
    struct store_stats history;
    store_get_stats(server->store, NULL, &history);
    write_single(out, "xpud_history_rows_total", "counter", "Jobs written to the database.",
                 (double)history.rows_written);
    write_single(out, "xpud_history_rows_dropped_total", "counter",
                 "Jobs that the database had no time or room for.", (double)history.rows_dropped);
    write_single(out, "xpud_history_size_bytes", "gauge", "The size of the database's files.",
                 (double)history.size_bytes);
    write_single(out, "xpud_history_limit_bytes", "gauge", "The size that the database is kept to.",
                 (double)history.limit_bytes);
    write_single(out, "xpud_history_writable", "gauge", "Whether the database can be written.",
                 !history.problem[0]);
}

void metrics_write(FILE *out, void *data)
{
    struct server *server = data;
    share_update_meters(server);
    write_identity(out, server);
    write_single(out, "xpud_start_time_seconds", "gauge", "The Unix time of the daemon's start.",
                 start_time_s(server));
    write_single(out, "xpud_devices", "gauge", "Devices that were found.",
                 (double)server->device_count);
    write_readiness(out, server);
    write_single(out, "xpud_clients", "gauge", "Open connections.", (double)server->client_count);
    registry_write(server->registry, out);
    write_history(out, server);
    sensor_metrics_write(out, server);
}

/* Tenants go by their labels, so one that the metrics do not name is not named here either. */
static void write_recent_faults(FILE *out, const struct server *server)
{
    list_for_each (tenant, &server->tenants, struct tenant, link) {
        for (size_t i = 0; i < server->device_count; i++) {
            if (!health_has_recent_fault(server, &tenant->shares[i]))
                continue;
            fputs("recent fault: tenant ", out);
            text_write_escaped(out, tenant->shares[i].meter->tenant, false);
            fprintf(out, " lost a worker on device %zu\n", i);
        }
    }
}

/* Causes stay out of it: they hold paths and drivers' words, and anyone may ask here. */
bool metrics_write_health(FILE *out, void *data)
{
    struct server *server = data;
    bool healthy = !server->stopping && server->device_count > 0;
    journal_reader_read_all(server);
    if (server->stopping)
        fputs("the daemon is shutting down\n", out);
    if (server->device_count == 0)
        fputs("there is no device\n", out);
    for (size_t i = 0; i < server->device_count; i++) {
        if (!health_device_can_run(server, server->devices[i])) {
            fprintf(out, "device %zu cannot run work; xpuctl status says why\n", i);
            healthy = false;
        }
    }
    if (healthy)
        fputs("ok\n", out);

    struct store_stats history;
    store_get_stats(server->store, NULL, &history);
    if (history.problem[0])
        fputs("the history cannot be written; xpuctl status says why\n", out);
    write_recent_faults(out, server);
    return healthy;
}

struct http_handlers metrics_handlers(struct server *server)
{
    return (struct http_handlers){metrics_write, metrics_write_health, server};
}
