#include "daemon/supervisor/metrics.h"

#include "daemon/supervisor/device.h"
#include "daemon/supervisor/health.h"
#include "daemon/telemetry/exposition.h"
#include "daemon/telemetry/job_counters.h"

static struct short_text index_text(const struct device *device)
{
    struct short_text index;
    snprintf(index.text, sizeof index.text, "%u", device->description.index);
    return index;
}

static void write_single(FILE *out, const char *name, const char *type, const char *help,
                         uint64_t value)
{
    exposition_family(out, name, type, help);
    exposition_sample(out, name, NULL, 0, (double)value);
}

static void write_identity(FILE *out, const struct server *server)
{
    const struct label version = {"version", RELEASE_VERSION};
    exposition_family(out, "xpud_build_info", "gauge", "The daemon's release.");
    exposition_sample(out, "xpud_build_info", &version, 1, 1);

    exposition_family(out, "xpud_device_info", "gauge", "The device behind each index.");
    for (size_t i = 0; i < server->device_count; i++) {
        const struct device *device = server->devices[i];
        struct short_text index = index_text(device);
        const struct label labels[] = {
            {"device", index.text},
            {"uuid", device->uuid_text.text},
            {"name", device->description.properties->name},
            {"backend", device->driver->backend},
        };
        exposition_sample(out, "xpud_device_info", labels, LENGTH(labels), 1);
    }
}

static void write_lines(FILE *out, const char *prefix, char *const *lines, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        fputs(prefix, out);
        text_write_escaped(out, lines[i], false);
        fputc('\n', out);
    }
}

void metrics_write(FILE *out, void *data)
{
    struct server *server = data;
    struct store_stats history;
    share_update_meters(server);
    store_get_stats(server->store, &history);

    write_identity(out, server);
    write_single(out, "xpud_clients", "gauge", "Open connections.", server->client_count);
    job_counters_write(server->job_counters, out);
    write_single(out, "xpud_history_rows_total", "counter", "Jobs written to the database.",
                 history.rows_written);
    write_single(out, "xpud_history_rows_dropped_total", "counter",
                 "Jobs that the database had no time or room for.", history.rows_dropped);
}

bool metrics_write_health(FILE *out, void *data)
{
    struct health health;
    health_check(data, NULL, &health);
    if (health.can_run_jobs)
        fputs("ok\n", out);
    write_lines(out, "", health.problems, health.problem_count);
    write_lines(out, "recent fault: ", health.faults, health.fault_count);
    return health.can_run_jobs;
}
