/* xpuctl clients: lists the connected clients. */
#include "client/xpuctl/status/clients.h"

#include <inttypes.h>
#include <string.h>

#include "client/xpuctl/base/query.h"
#include "client/xpuctl/output/table.h"
#include "proto/base/util.h"

const Xpud__Usage *usage_or_zero(const Xpud__Usage *usage)
{
    static const Xpud__Usage zero = XPUD__USAGE__INIT;
    return usage ? usage : &zero;
}

static bool is_first_on_its_device(const Xpud__ClientStatus *client, size_t context)
{
    for (size_t i = 0; i < context; i++) {
        if (client->devices[i] == client->devices[context])
            return false;
    }
    return true;
}

size_t client_device_count(const Xpud__ClientStatus *client)
{
    size_t count = 0;
    for (size_t i = 0; i < client->n_devices; i++)
        count += is_first_on_its_device(client, i);
    return count;
}

struct short_text client_devices_text(const Xpud__ClientStatus *client)
{
    struct short_text out = {""};
    for (size_t i = 0; i < client->n_devices; i++) {
        size_t used = strlen(out.text);
        if (!is_first_on_its_device(client, i))
            continue;
        if (used + sizeof ",4294967295,..." > sizeof out.text) {
            snprintf(out.text + used, sizeof out.text - used, ",...");
            break;
        }
        snprintf(out.text + used, sizeof out.text - used, "%s%u", used ? "," : "",
                 client->devices[i]);
    }
    return out;
}

static json_t *numbers_json(const uint32_t *numbers, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = json_append(list, json_unsigned(numbers[i]));
    return list;
}

json_t *client_devices_json(const Xpud__ClientStatus *client)
{
    return numbers_json(client->devices, client->n_devices);
}

static json_t *clients_json(const Xpud__Status *status)
{
    json_t *list = json_array();
    for (size_t i = 0; i < status->n_clients; i++) {
        const Xpud__ClientStatus *client = status->clients[i];
        struct json_member members[] = {
            {"id", json_unsigned(client->id)},
            {"pid", json_unsigned(client->pid)},
            {"program", json_text(client->program)},
            {"tenant", json_text(client->tenant)},
            {"memory_bytes", json_unsigned(client->memory_bytes)},
            {"worker_pids", numbers_json(client->worker_pids, client->n_worker_pids)},
            {"devices", client_devices_json(client)},
            {"connected_ns", json_integer(client->connected_ns)},
            {"usage", json_message(&usage_or_zero(client->usage)->base)},
        };
        list = json_append(list, json_members(members, LENGTH(members)));
    }
    return list;
}

bool clients_print(Xpud__ClientStatus *const *clients, size_t count, FILE *out,
                   struct failure *failure)
{
    static const struct column columns[] = {
        {"ID", ALIGN_RIGHT},      {"PID", ALIGN_RIGHT},    {"TENANT", ALIGN_LEFT},
        {"DEVICES", ALIGN_RIGHT}, {"JOBS", ALIGN_RIGHT},   {"FAILED", ALIGN_RIGHT},
        {"BUSY", ALIGN_RIGHT},    {"MEMORY", ALIGN_RIGHT}, {"PROGRAM", ALIGN_LEFT},
    };
    struct table table;
    table_init(&table, columns, LENGTH(columns));
    for (size_t i = 0; i < count; i++) {
        const Xpud__ClientStatus *client = clients[i];
        const Xpud__Usage *usage = usage_or_zero(client->usage);
        table_add(&table, "%" PRIu64, client->id);
        table_add(&table, "%u", client->pid);
        table_add(&table, "%s", client->tenant);
        table_add(&table, "%s", client_devices_text(client).text);
        table_add(&table, "%" PRIu64, usage->jobs);
        table_add(&table, "%" PRIu64, usage->failed_jobs);
        table_add(&table, "%s", text_duration(usage->busy_ns).text);
        table_add(&table, "%s", text_bytes(client->memory_bytes).text);
        table_add(&table, "%s", client->program);
    }
    bool ok = table_print(&table, out, failure);
    table_fini(&table);
    return ok;
}

static bool print_clients(Xpud__Status *status, UNUSED const char *socket_path, bool json,
                          struct failure *failure)
{
    if (json)
        return json_print(clients_json(status), failure);
    return clients_print(status->clients, status->n_clients, stdout, failure);
}

static enum exit_status run_clients(const struct cli_options *options)
{
    return query_status(options, print_clients);
}

const struct cli_command clients_command = {
    .name = "clients",
    .summary = "List the programs that are connected, with their jobs and memory",
    .synopsis = "",
    .details = "Jobs are counted since each connected.\n"
               "A tenant sees its own; an administrator, all.\n",
    .examples = "  xpuctl clients\n"
                "  xpuctl clients --json | jq 'max_by(.memory_bytes)'\n",
    .run = run_clients,
};
