/* xpuctl status: the daemon's health first, then the devices, and who holds what. */
#include "client/xpuctl/status/status.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/xpuctl/base/query.h"
#include "client/xpuctl/status/clients.h"
#include "client/xpuctl/status/devices.h"
#include "client/xpuctl/status/health.h"
#include "client/xpuctl/status/other_processes.h"
#include "client/xpuctl/status/readings.h"
#include "client/xpuctl/status/shares.h"
#include "client/xpuctl/status/status_json.h"
#include "proto/base/util.h"
#include "proto/job/job.h"

#define MAX_TENANTS 16
#define MAX_CLIENTS 5
#define MAX_WORKERS 8
#define MAX_OTHER_PROCESSES 8
#define NEARLY_FULL 0.9

static void print_rest(size_t count, size_t shown, const char *command, FILE *out)
{
    if (count > shown)
        fprintf(out, "and %zu more, which '%s' lists\n", count - shown, command);
}

static bool finish_table(struct table *table, FILE *out, struct failure *failure)
{
    fputc('\n', out);
    bool ok = table_print(table, out, failure);
    table_fini(table);
    return ok;
}

static bool print_devices(const Xpud__Status *status, FILE *out, struct failure *failure)
{
    static const struct column columns[] = {
        {"DEVICE", ALIGN_RIGHT}, {"STATE", ALIGN_LEFT},  {"UTIL", ALIGN_RIGHT},
        {"MEMORY", ALIGN_RIGHT}, {"POWER", ALIGN_RIGHT}, {"TEMP", ALIGN_RIGHT},
        {"CLOCK", ALIGN_RIGHT},  {"NAME", ALIGN_LEFT},
    };
    if (status->n_devices == 0)
        return true;
    struct table table;
    table_init(&table, columns, LENGTH(columns));
    for (size_t i = 0; i < status->n_devices; i++) {
        const Xpud__Device *device = status->devices[i];
        table_add(&table, "%u", device->index);
        table_add(&table, "%s", device->state);
        table_set_tone(&table, device_tone(device));
        table_add(&table, "%s", reading_text(device, XPUD__SENSOR__SENSOR_UTILIZATION).text);
        table_add(&table, "%s", reading_memory_text(device).text);
        table_add(&table, "%s", reading_text(device, XPUD__SENSOR__SENSOR_POWER).text);
        table_add(&table, "%s", reading_text(device, XPUD__SENSOR__SENSOR_TEMPERATURE).text);
        table_add(&table, "%s", reading_text(device, XPUD__SENSOR__SENSOR_FREQUENCY).text);
        table_add(&table, "%s%s", device_properties(device)->name,
                  device->parent_uuid.len ? " (sub-device)" : "");
    }
    return finish_table(&table, out, failure);
}

void status_add_tenant_memory(struct table *table, const Xpud__TenantStatus *tenant)
{
    table_add(table, "%s", text_bytes(tenant->memory_bytes).text);
    if (tenant->memory_limit_bytes == 0) {
        table_add(table, "none");
        return;
    }
    double used = (double)tenant->memory_bytes / (double)tenant->memory_limit_bytes;
    table_add(table, "%.0f%% of %s", 100 * used, text_bytes(tenant->memory_limit_bytes).text);
    table_set_tone(table, used >= NEARLY_FULL ? TONE_WARNING : TONE_PLAIN);
}

static int largest_first(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}

static int compare_tenants(const void *left, const void *right)
{
    const Xpud__TenantStatus *a = *(Xpud__TenantStatus *const *)left;
    const Xpud__TenantStatus *b = *(Xpud__TenantStatus *const *)right;
    int order = largest_first(a->memory_bytes, b->memory_bytes);
    if (order == 0)
        order = strcmp(a->tenant, b->tenant);
    return order ? order : largest_first(b->device, a->device);
}

static bool print_tenants(Xpud__Status *status, FILE *out, struct failure *failure)
{
    static const struct column columns[] = {
        {"TENANT", ALIGN_LEFT},  {"DEVICE", ALIGN_RIGHT},   {"MEMORY", ALIGN_RIGHT},
        {"LIMIT", ALIGN_RIGHT},  {"JOBS", ALIGN_RIGHT},     {"FAILED", ALIGN_RIGHT},
        {"BUSY", ALIGN_RIGHT},   {"RESTARTS", ALIGN_RIGHT}, {"RUNNING", ALIGN_RIGHT},
        {"QUEUED", ALIGN_RIGHT},
    };
    if (status->n_tenants == 0)
        return true;
    qsort(status->tenants, status->n_tenants, sizeof *status->tenants, compare_tenants);
    struct table table;
    table_init(&table, columns, LENGTH(columns));
    for (size_t i = 0; i < MIN(status->n_tenants, MAX_TENANTS); i++) {
        const Xpud__TenantStatus *tenant = status->tenants[i];
        const Xpud__Usage *usage = usage_or_zero(tenant->usage);
        table_add(&table, "%s", tenant->tenant);
        table_add(&table, "%u", tenant->device);
        status_add_tenant_memory(&table, tenant);
        table_add(&table, "%" PRIu64, usage->jobs);
        table_add(&table, "%" PRIu64, usage->failed_jobs);
        table_add(&table, "%s", text_duration(usage->busy_ns).text);
        table_add(&table, "%" PRIu64, tenant->restarts);
        table_add(&table, "%" PRIu64, usage->running_jobs);
        table_add(&table, "%" PRIu64, usage->waiting_jobs);
    }
    bool ok = finish_table(&table, out, failure);
    print_rest(status->n_tenants, MAX_TENANTS, "xpuctl status --json", out);
    return ok;
}

static bool print_shares(const Xpud__Status *status, FILE *out, struct failure *failure)
{
    struct table table;
    size_t count = 0;
    for (size_t i = 0; i < status->n_tenants; i++) {
        const Xpud__TenantStatus *tenant = status->tenants[i];
        if (tenant->competed_ns == 0)
            continue;
        if (count == 0)
            shares_init_table(&table);
        if (count++ < MAX_TENANTS)
            shares_add_row(&table, tenant, shares_since(NULL, tenant));
    }
    bool ok = count == 0 || finish_table(&table, out, failure);
    print_rest(count, MAX_TENANTS, "xpuctl status --json", out);
    return ok;
}

static int compare_clients(const void *left, const void *right)
{
    const Xpud__ClientStatus *a = *(Xpud__ClientStatus *const *)left;
    const Xpud__ClientStatus *b = *(Xpud__ClientStatus *const *)right;
    int order = largest_first(a->memory_bytes, b->memory_bytes);
    return order ? order : largest_first(b->id, a->id);
}

static bool print_clients(Xpud__Status *status, FILE *out, struct failure *failure)
{
    if (status->n_clients == 0)
        return true;
    qsort(status->clients, status->n_clients, sizeof *status->clients, compare_clients);
    fputc('\n', out);
    bool ok = clients_print(status->clients, MIN(status->n_clients, MAX_CLIENTS), out, failure);
    print_rest(status->n_clients, MAX_CLIENTS, "xpuctl clients", out);
    return ok;
}

static int compare_workers(const void *left, const void *right)
{
    const Xpud__WorkerStatus *a = *(Xpud__WorkerStatus *const *)left;
    const Xpud__WorkerStatus *b = *(Xpud__WorkerStatus *const *)right;
    int order = largest_first(a->memory_bytes + a->pooled_bytes, b->memory_bytes + b->pooled_bytes);
    return order ? order : largest_first(b->pid, a->pid);
}

static bool print_workers(Xpud__Status *status, FILE *out, struct failure *failure)
{
    static const struct column columns[] = {
        {"WORKER", ALIGN_RIGHT},   {"DEVICE", ALIGN_RIGHT}, {"TENANT", ALIGN_LEFT},
        {"CONTEXTS", ALIGN_RIGHT}, {"MEMORY", ALIGN_RIGHT}, {"POOLED", ALIGN_RIGHT},
    };
    if (status->n_workers == 0)
        return true;
    qsort(status->workers, status->n_workers, sizeof *status->workers, compare_workers);
    struct table table;
    table_init(&table, columns, LENGTH(columns));
    for (size_t i = 0; i < MIN(status->n_workers, MAX_WORKERS); i++) {
        const Xpud__WorkerStatus *worker = status->workers[i];
        if (worker->pid)
            table_add(&table, "%u", worker->pid);
        else
            table_add(&table, "stopped");
        table_add(&table, "%u", worker->device);
        table_add(&table, "%s", worker->tenant);
        table_add(&table, "%u", worker->contexts);
        table_add(&table, "%s", text_bytes(worker->memory_bytes).text);
        table_add(&table, "%s", text_bytes(worker->pooled_bytes).text);
    }
    bool ok = finish_table(&table, out, failure);
    print_rest(status->n_workers, MAX_WORKERS, "xpuctl status --json", out);
    return ok;
}

static bool print_other_processes(Xpud__Status *status, FILE *out, struct failure *failure)
{
    if (status->n_other_processes == 0)
        return true;
    other_processes_sort(status);
    struct table table;
    other_processes_fill_table(&table, status, MIN(status->n_other_processes, MAX_OTHER_PROCESSES));
    bool ok = finish_table(&table, out, failure);
    print_rest(status->n_other_processes, MAX_OTHER_PROCESSES, "xpuctl status --json", out);
    return ok;
}

bool status_driver_is_broken(const Xpud__Status *status, const char *sentence)
{
    for (size_t i = 0; i < status->n_broken_drivers; i++) {
        if (strcmp(status->broken_drivers[i], sentence) == 0)
            return true;
    }
    return false;
}

static void print_footer(const Xpud__Status *status, const char *socket_path, FILE *out)
{
    const Xpud__HistoryStatus *history = status->history;
    fputc('\n', out);
    for (size_t i = 0; i < status->n_missing_drivers; i++) {
        const char *sentence = status->missing_drivers[i];
        if (status_driver_is_broken(status, sentence))
            status_print_remark(TONE_BAD, "Broken driver", sentence, out);
        else
            status_print_remark(TONE_PLAIN, "Driver without a device", sentence, out);
    }
    for (size_t i = 0; i < status->n_devices_with_unidentified_processes; i++)
        fprintf(out,
                "Processes without xpud are not listed for device %u: its driver numbers them in "
                "another PID namespace\n",
                status->devices_with_unidentified_processes[i]);
    if (history) {
        fprintf(out, "History: %s", text_bytes(history->size_bytes).text);
        if (history->limit_bytes > 0)
            fprintf(out, " of %s", text_bytes(history->limit_bytes).text);
        fprintf(out, ", %" PRIu64 " row%s written\n", history->rows_written,
                history->rows_written == 1 ? "" : "s");
    }
    fprintf(out, "Process %u, at ", status->pid);
    text_write_escaped(out, socket_path, false);
    fputc('\n', out);
}

bool status_print(Xpud__Status *status, const char *socket_path, FILE *out, struct failure *failure)
{
    status_print_health(status, out);
    if (!print_devices(status, out, failure) || !print_tenants(status, out, failure) ||
        !print_shares(status, out, failure) || !print_clients(status, out, failure) ||
        !print_workers(status, out, failure) || !print_other_processes(status, out, failure))
        return false;
    print_footer(status, socket_path, out);
    return true;
}

static bool show_status(Xpud__Status *status, const char *socket_path, bool json,
                        struct failure *failure)
{
    if (json)
        return json_print(status_json(status, socket_path), failure);
    return status_print(status, socket_path, stdout, failure);
}

static enum exit_status run_status(const struct cli_options *options)
{
    return query_status(options, show_status);
}

const struct cli_command status_command = {
    .name = "status",
    .summary = "Show whether all is well, and who holds what",
    .synopsis = "",
    .details = "Health comes first, then the devices, and then the tenants, clients and workers\n"
               "that hold the most memory. A tenant sees its own; an administrator, all.\n\n"
               "It exits with 0 whenever the daemon answers, healthy or not.\n",
    .examples = "  xpuctl status\n"
                "  xpuctl status --json | jq -e .healthy\n"
                "  xpuctl status --json | jq '.tenants[] | {tenant, memory_bytes}'\n",
    .run = run_status,
};
