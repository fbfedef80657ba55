#include "client/xpuctl/status/top_frame.h"

#include <inttypes.h>

#include "client/xpuctl/output/table.h"
#include "client/xpuctl/status/clients.h"
#include "client/xpuctl/status/devices.h"
#include "client/xpuctl/status/health.h"
#include "client/xpuctl/status/other_processes.h"
#include "client/xpuctl/status/readings.h"
#include "client/xpuctl/status/status.h"
#include "proto/base/util.h"

#define TABLE_COUNT 5
#define TABLE_EXTRA_LINES 2 /* a table's blank line, and its titles */
#define MAX_PROBLEMS 2

static double per_second(const struct activity *activity, uint64_t count)
{
    return (double)count * NS_PER_S / (double)activity->interval_ns;
}

static double busy_ratio(const struct activity *activity, const struct activity_row *row)
{
    return (double)row->busy_ns / (double)activity->interval_ns;
}

/* ---- Tables ---- */

static void add_rate(struct table *table, const struct activity *activity, uint64_t count)
{
    if (activity->interval_ns == 0) {
        table_add(table, "-");
        return;
    }
    double rate = per_second(activity, count);
    table_add(table, "%.*f", count > 0 && rate < 10 ? 1 : 0, rate);
}

/* Adds the cells of the columns BUSY, JOBS/S and WAIT. */
static void add_rates(struct table *table, const struct activity *activity,
                      const struct activity_row *row)
{
    if (activity->interval_ns > 0)
        table_add(table, "%.0f%%", 100 * busy_ratio(activity, row));
    else
        table_add(table, "-");
    add_rate(table, activity, row->jobs);
    table_add(table, "%s", row->measured ? text_duration(row->wait_ns / row->measured).text : "");
}

static void fill_devices(struct table *table, const struct activity *activity, size_t count)
{
    static const struct column columns[] = {
        {"DEVICE", ALIGN_RIGHT}, {"BUSY", ALIGN_RIGHT},   {"JOBS/S", ALIGN_RIGHT},
        {"WAIT", ALIGN_RIGHT},   {"QUEUED", ALIGN_RIGHT}, {"UTIL", ALIGN_RIGHT},
        {"MEMORY", ALIGN_RIGHT}, {"POWER", ALIGN_RIGHT},  {"TEMP", ALIGN_RIGHT},
        {"NAME", ALIGN_LEFT},
    };
    table_init(table, columns, LENGTH(columns));
    for (size_t i = 0; i < count; i++) {
        const Xpud__Device *device = activity->status->devices[activity->devices[i].index];
        table_add(table, "%u", device->index);
        add_rates(table, activity, &activity->devices[i]);
        table_add(table, "%" PRIu64, activity->devices[i].waiting_jobs);
        table_add(table, "%s", reading_text(device, XPUD__SENSOR__SENSOR_UTILIZATION).text);
        table_add(table, "%s", reading_memory_text(device).text);
        table_add(table, "%s", reading_text(device, XPUD__SENSOR__SENSOR_POWER).text);
        table_add(table, "%s", reading_text(device, XPUD__SENSOR__SENSOR_TEMPERATURE).text);
        if (device_tone(device) == TONE_GOOD) {
            table_add(table, "%s", device_properties(device)->name);
        } else {
            table_add(table, "(%s) %s", device->state, device_properties(device)->name);
            table_set_tone(table, device_tone(device));
        }
    }
}

/* Here and for clients, QUEUED follows the names, so that 80 columns still show those. */
static void fill_tenants(struct table *table, const struct activity *activity, size_t count)
{
    static const struct column columns[] = {
        {"DEVICE", ALIGN_RIGHT}, {"BUSY", ALIGN_RIGHT},     {"JOBS/S", ALIGN_RIGHT},
        {"WAIT", ALIGN_RIGHT},   {"FAILED/S", ALIGN_RIGHT}, {"MEMORY", ALIGN_RIGHT},
        {"LIMIT", ALIGN_RIGHT},  {"TENANT", ALIGN_LEFT},    {"QUEUED", ALIGN_RIGHT},
    };
    table_init(table, columns, LENGTH(columns));
    for (size_t i = 0; i < count; i++) {
        const struct activity_row *row = &activity->tenants[i];
        const Xpud__TenantStatus *tenant = activity->status->tenants[row->index];
        table_add(table, "%u", tenant->device);
        add_rates(table, activity, row);
        add_rate(table, activity, row->failed_jobs);
        table_set_tone(table, row->failed_jobs ? TONE_BAD : TONE_PLAIN);
        status_add_tenant_memory(table, tenant);
        table_add(table, "%s", tenant->tenant);
        table_add(table, "%" PRIu64, row->waiting_jobs);
    }
}

static size_t count_competitors(const struct activity *activity)
{
    size_t count = 0;
    for (size_t i = 0; i < activity->status->n_tenants; i++)
        count += activity->tenants[i].share.competed_ns > 0;
    return count;
}

static void fill_shares(struct table *table, const struct activity *activity, size_t count)
{
    shares_init_table(table);
    for (const struct activity_row *row = activity->tenants; count > 0; row++) {
        if (row->share.competed_ns > 0) {
            shares_add_row(table, activity->status->tenants[row->index], row->share);
            count--;
        }
    }
}

static void fill_clients(struct table *table, const struct activity *activity, size_t count)
{
    static const struct column columns[] = {
        {"CLIENT", ALIGN_RIGHT}, {"BUSY", ALIGN_RIGHT},       {"JOBS/S", ALIGN_RIGHT},
        {"WAIT", ALIGN_RIGHT},   {"MEMORY", ALIGN_RIGHT},     {"DEVICES", ALIGN_RIGHT},
        {"PID", ALIGN_RIGHT},    {"TENANT", ALIGN_LEFT},      {"PROGRAM", ALIGN_LEFT},
        {"QUEUED", ALIGN_RIGHT}, {"LAST KERNEL", ALIGN_LEFT},
    };
    table_init(table, columns, LENGTH(columns));
    for (size_t i = 0; i < count; i++) {
        const Xpud__ClientStatus *client = activity->status->clients[activity->clients[i].index];
        table_add(table, "%" PRIu64, client->id);
        add_rates(table, activity, &activity->clients[i]);
        table_add(table, "%s", text_bytes(client->memory_bytes).text);
        table_add(table, "%s", client_devices_text(client).text);
        table_add(table, "%u", client->pid);
        table_add(table, "%s", client->tenant);
        table_add(table, "%s", client->program);
        table_add(table, "%" PRIu64, activity->clients[i].waiting_jobs);
        table_add(table, "%s",
                  client->running_kernel[0] ? client->running_kernel : client->last_kernel);
    }
}

static void fill_other_processes(struct table *table, const struct activity *activity, size_t count)
{
    other_processes_fill_table(table, activity->status, count);
}

struct frame_table {
    void (*fill)(struct table *table, const struct activity *activity, size_t count);
    size_t rows;
    size_t lines; /* how many lines the table gets for its rows */
};

/* The tables take a line each in turn, so that a long one cannot crowd out the others. */
static void share_lines(struct frame_table tables[TABLE_COUNT], size_t lines)
{
    for (bool given = true; given;) {
        given = false;
        for (size_t i = 0; i < TABLE_COUNT; i++) {
            size_t cost = tables[i].lines == 0 ? 1 + TABLE_EXTRA_LINES : 1;
            if (tables[i].lines < tables[i].rows && cost <= lines) {
                tables[i].lines++;
                lines -= cost;
                given = true;
            }
        }
    }
}

static bool print_frame_table(const struct frame_table *frame_table,
                              const struct activity *activity, FILE *out, struct failure *failure)
{
    /* With a single line, the busiest row is worth more than a count of the others. */
    bool counts_rest = frame_table->lines < frame_table->rows && frame_table->lines > 1;
    size_t shown = frame_table->lines - counts_rest;
    struct table table;
    frame_table->fill(&table, activity, shown);
    fputc('\n', out);
    bool ok = table_print(&table, out, failure);
    table_fini(&table);
    if (counts_rest)
        fprintf(out, "and %zu more\n", frame_table->rows - shown);
    return ok;
}

bool frame_print(const struct activity *activity, size_t max_lines, FILE *out,
                 struct failure *failure)
{
    const Xpud__Status *status = activity->status;
    time_t now = time(NULL);
    struct tm local;
    if (localtime_r(&now, &local))
        fprintf(out, "%02d:%02d:%02d  ", local.tm_hour, local.tm_min, local.tm_sec);
    status_print_health_line(status, out);
    size_t problems = MIN(status->n_problems, max_lines == SIZE_MAX ? SIZE_MAX : MAX_PROBLEMS);
    for (size_t i = 0; i < problems; i++)
        status_print_remark(TONE_BAD, "Problem", status->problems[i], out);
    const bool has_long_job = status->n_long_jobs > 0;
    if (has_long_job)
        status_print_long_job(status->long_jobs[0], out);

    struct frame_table tables[TABLE_COUNT] = {
        {fill_devices, status->n_devices, 0},
        {fill_tenants, status->n_tenants, 0},
        {fill_shares, count_competitors(activity), 0},
        {fill_clients, status->n_clients, 0},
        {fill_other_processes, status->n_other_processes, 0},
    };
    share_lines(tables, max_lines - MIN(max_lines, 1 + problems + has_long_job));
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        if (tables[i].lines > 0 && !print_frame_table(&tables[i], activity, out, failure))
            return false;
    }
    return true;
}

/* ---- JSON ---- */

/* Makes a row's object: the members that name it, then those that all three lists have. */
static json_t *row_json(const struct activity *activity, const struct activity_row *row,
                        const struct json_member *names, size_t count)
{
    struct json_member members[] = {
        {"memory_bytes", json_unsigned(row->memory_bytes)},
        {"busy_ratio", json_real(busy_ratio(activity, row))},
        {"jobs_per_second", json_real(per_second(activity, row->jobs))},
        {"failed_jobs_per_second", json_real(per_second(activity, row->failed_jobs))},
        {"mean_wait_ns", json_unsigned_if(row->measured, row->wait_ns / MAX(row->measured, 1))},
        {"running_jobs", json_unsigned(row->running_jobs)},
        {"waiting_jobs", json_unsigned(row->waiting_jobs)},
        {"longest_running_ns", json_unsigned(row->longest_running_ns)},
    };
    return json_add_members(json_members(names, count), members, LENGTH(members));
}

static json_t *device_row_json(const struct activity *activity, const struct activity_row *row)
{
    const Xpud__Device *device = activity->status->devices[row->index];
    struct json_member names[] = {
        {"index", json_unsigned(device->index)},
        {"name", json_text(device_properties(device)->name)},
        {"state", json_text(device->state)},
        {"readings", readings_json(device)},
    };
    return row_json(activity, row, names, LENGTH(names));
}

static json_t *share_json(uint64_t part_ns, const struct share_times *share)
{
    return share->competed_ns ? json_real((double)part_ns / (double)share->competed_ns)
                              : json_null();
}

static json_t *tenant_row_json(const struct activity *activity, const struct activity_row *row)
{
    const Xpud__TenantStatus *tenant = activity->status->tenants[row->index];
    uint64_t limit = tenant->memory_limit_bytes;
    struct json_member names[] = {
        {"tenant", json_text(tenant->tenant)},
        {"device", json_unsigned(tenant->device)},
        {"memory_limit_bytes", json_unsigned_if(limit > 0, limit)},
        {"weight", json_unsigned(tenant->weight)},
        {"wanted_share", share_json(row->share.wanted_ns, &row->share)},
        {"got_share", share_json(row->share.got_ns, &row->share)},
    };
    return row_json(activity, row, names, LENGTH(names));
}

static json_t *client_row_json(const struct activity *activity, const struct activity_row *row)
{
    const Xpud__ClientStatus *client = activity->status->clients[row->index];
    struct json_member names[] = {
        {"id", json_unsigned(client->id)},
        {"pid", json_unsigned(client->pid)},
        {"program", json_text(client->program)},
        {"tenant", json_text(client->tenant)},
        {"devices", client_devices_json(client)},
        {"last_kernel", json_text_or_null(client->last_kernel)},
        {"running_kernel", json_text_or_null(client->running_kernel)},
    };
    return row_json(activity, row, names, LENGTH(names));
}

json_t *frame_json(const struct activity *activity)
{
    const Xpud__Status *status = activity->status;
    json_t *devices = json_array();
    for (size_t i = 0; i < status->n_devices; i++)
        devices = json_append(devices, device_row_json(activity, &activity->devices[i]));
    json_t *tenants = json_array();
    for (size_t i = 0; i < status->n_tenants; i++)
        tenants = json_append(tenants, tenant_row_json(activity, &activity->tenants[i]));
    json_t *clients = json_array();
    for (size_t i = 0; i < status->n_clients; i++)
        clients = json_append(clients, client_row_json(activity, &activity->clients[i]));

    struct json_member members[] = {
        {"time_ns", json_unsigned(unix_ns())},
        {"interval_ns", json_unsigned(activity->interval_ns)},
        {"healthy", json_boolean(status->healthy)},
        {"problems", json_text_list(status->problems, status->n_problems)},
        {"devices", devices},
        {"tenants", tenants},
        {"clients", clients},
        {"other_processes", other_processes_json(status)},
    };
    return json_members(members, LENGTH(members));
}
