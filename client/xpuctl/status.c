/* xpuctl status: the verdict first, then the devices and the workers. */
#include <inttypes.h>

#include "client/xpuctl/command.h"
#include "client/xpuctl/devices.h"
#include "client/xpuctl/query.h"
#include "client/xpuctl/table.h"
#include "proto/text.h"
#include "proto/util.h"

static json_t *status_json(const Xpud__Status *status, const char *socket_path)
{
    json_t *workers = json_array();
    for (size_t i = 0; i < status->n_workers; i++)
        workers = json_append(workers, json_message(&status->workers[i]->base));

    struct json_member members[] = {
        {"version", json_text(status->version)},
        {"healthy", json_boolean(status->healthy)},
        {"problems", json_text_list(status->problems, status->n_problems)},
        {"recent_faults", json_text_list(status->recent_faults, status->n_recent_faults)},
        {"sandboxed", json_boolean(!status->no_sandbox[0])},
        {"no_sandbox", json_text_or_null(status->no_sandbox)},
        {"pid", json_unsigned(status->pid)},
        {"socket", json_text(socket_path)},
        {"uptime_ns", json_unsigned(status->uptime_ns)},
        {"clients", json_unsigned(status->n_clients)},
        {"devices", devices_json(status)},
        {"missing_drivers", json_text_list(status->missing_drivers, status->n_missing_drivers)},
        {"workers", workers},
    };
    return json_members(members, LENGTH(members));
}

static void print_verdict(const Xpud__Status *status, const char *socket_path)
{
    fputs("xpud ", stdout);
    text_write_escaped(stdout, status->version, false);
    printf(" is %s: %zu device%s, %zu client%s, up %s\n",
           status->healthy ? "healthy" : "NOT HEALTHY", status->n_devices,
           status->n_devices == 1 ? "" : "s", status->n_clients, status->n_clients == 1 ? "" : "s",
           text_duration(status->uptime_ns).text);
    for (size_t i = 0; i < status->n_problems; i++)
        report_line("Problem: ", status->problems[i]);
    for (size_t i = 0; i < status->n_recent_faults; i++)
        report_line("Recent fault: ", status->recent_faults[i]);
    if (status->no_sandbox[0])
        report_line("No sandbox, so other users are not served: ", status->no_sandbox);
    printf("Process %u", status->pid);
    report_line(", at ", socket_path);
}

static bool print_workers(const Xpud__Status *status, struct failure *failure)
{
    static const struct column columns[] = {
        {"WORKER", ALIGN_RIGHT},   {"DEVICE", ALIGN_RIGHT},   {"TENANT", ALIGN_LEFT},
        {"CONTEXTS", ALIGN_RIGHT}, {"MEMORY", ALIGN_RIGHT},   {"POOLED", ALIGN_RIGHT},
        {"JOBS", ALIGN_RIGHT},     {"RESTARTS", ALIGN_RIGHT},
    };
    struct table table;
    table_init(&table, columns, LENGTH(columns));
    for (size_t i = 0; i < status->n_workers; i++) {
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
        table_add(&table, "%" PRIu64, worker->jobs);
        table_add(&table, "%" PRIu64, worker->restarts);
    }
    bool ok = table_print(&table, stdout, failure);
    table_fini(&table);
    return ok;
}

static bool print_status(const Xpud__Status *status, const char *socket_path, bool json,
                         struct failure *failure)
{
    if (json)
        return json_print(status_json(status, socket_path), failure);
    print_verdict(status, socket_path);
    putchar('\n');
    if (!devices_print(status, failure))
        return false;
    if (status->n_workers == 0)
        return true;
    putchar('\n');
    return print_workers(status, failure);
}

static enum exit_status run_status(const struct options *options)
{
    return query_status(options, print_status);
}

const struct command status_command = {
    .name = "status",
    .summary = "Show whether the daemon is well, with its devices and workers",
    .synopsis = "",
    .details = "It exits with 0 whenever the daemon answers, healthy or not.\n",
    .examples = "  xpuctl status\n"
                "  xpuctl status --json | jq -e .healthy\n",
    .run = run_status,
};
