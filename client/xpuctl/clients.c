/* xpuctl clients. */
#include <inttypes.h>

#include "client/xpuctl/command.h"
#include "client/xpuctl/json.h"
#include "client/xpuctl/query.h"
#include "client/xpuctl/table.h"
#include "proto/text.h"
#include "proto/util.h"

static json_t *clients_json(const Xpud__Status *status)
{
    json_t *list = json_array();
    for (size_t i = 0; i < status->n_clients; i++)
        list = json_append(list, json_message(&status->clients[i]->base));
    return list;
}

static bool print_clients(const Xpud__Status *status, UNUSED const char *socket_path, bool json,
                          struct failure *failure)
{
    static const struct column columns[] = {
        {"ID", ALIGN_RIGHT},     {"PID", ALIGN_RIGHT},    {"TENANT", ALIGN_LEFT},
        {"MEMORY", ALIGN_RIGHT}, {"PROGRAM", ALIGN_LEFT},
    };
    if (json)
        return json_print(clients_json(status), failure);

    struct table table;
    table_init(&table, columns, LENGTH(columns));
    for (size_t i = 0; i < status->n_clients; i++) {
        const Xpud__ClientStatus *client = status->clients[i];
        table_add(&table, "%" PRIu64, client->id);
        table_add(&table, "%u", client->pid);
        table_add(&table, "%s", client->tenant);
        table_add(&table, "%s", text_bytes(client->memory_bytes).text);
        table_add(&table, "%s", client->program);
    }
    bool ok = table_print(&table, stdout, failure);
    table_fini(&table);
    return ok;
}

static enum exit_status run_clients(const struct options *options)
{
    return query_status(options, print_clients);
}

const struct command clients_command = {
    .name = "clients",
    .summary = "List the programs that are connected, and the memory that each holds",
    .synopsis = "",
    .details = "A tenant sees its own; an administrator, all.\n",
    .examples = "  xpuctl clients\n"
                "  xpuctl clients --json | jq 'max_by(.memory_bytes)'\n",
    .run = run_clients,
};
