/* xpuctl kick: ends the connections of clients. */
#include "client/xpuctl/admin/kick.h"

#include <stdlib.h>

#include "client/xpuctl/admin/client_id.h"
#include "client/xpuctl/base/query.h"
#include "client/xpuctl/output/json.h"
#include "proto/base/message.h"
#include "proto/limits.h"

static bool is_among(uint64_t id, const uint64_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (ids[i] == id)
            return true;
    }
    return false;
}

/* Parses the clients' ids. Repeats are left out, which the daemon would refuse as unknown. */
static bool parse_ids(const struct cli_options *options, uint64_t *ids, size_t *count,
                      struct failure *failure)
{
    *count = 0;
    for (size_t i = 0; i < options->operand_count; i++) {
        uint64_t id;
        if (!client_id_parse(options->operands[i], &id, failure))
            return false;
        if (!is_among(id, ids, *count))
            ids[(*count)++] = id;
    }
    return true;
}

static bool kick_client(struct link *link, uint64_t id, struct failure *failure)
{
    Xpud__Kick kick = XPUD__KICK__INIT;
    kick.client = id;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_KICK;
    request.kick = &kick;
    return link_tell(link, &request, failure);
}

static bool print_kicked(const uint64_t *ids, size_t count, struct failure *failure)
{
    struct json_member kicked = {"kicked", json_array()};
    for (size_t i = 0; i < count; i++)
        kicked.value = json_append(kicked.value, json_unsigned(ids[i]));
    return json_print(json_members(&kicked, 1), failure);
}

/* Disconnects each client. Like kill, this goes on after one that is refused. */
static enum exit_status kick_clients(const struct cli_options *options, const uint64_t *ids,
                                     size_t count)
{
    struct failure failure;
    struct link *link = link_open(options->values[OPTION_SOCKET], &failure);
    if (!link)
        return report_failure(&failure);
    enum exit_status status = EXIT_DONE;
    for (size_t i = 0; i < count && status != EXIT_UNREACHABLE; i++) {
        if (!kick_client(link, ids[i], &failure))
            status = report_failure(&failure);
    }
    link_close(link);
    if (status != EXIT_DONE || !options->given[OPTION_JSON])
        return status;
    return print_kicked(ids, count, &failure) ? EXIT_DONE : report_failure(&failure);
}

static enum exit_status kick_tenant(const struct cli_options *options)
{
    Xpud__Kick kick = XPUD__KICK__INIT;
    kick.tenant = (char *)options->values[OPTION_TENANT];
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_KICK;
    request.kick = &kick;
    struct failure failure;
    Xpud__Reply *reply = query_ask_once(options, &request, XPUD__REPLY__BODY_KICKED, &failure);
    bool ok = reply && (!options->given[OPTION_JSON] ||
                        print_kicked(reply->kicked->clients, reply->kicked->n_clients, &failure));
    message_free(reply);
    return ok ? EXIT_DONE : report_failure(&failure);
}

static enum exit_status kick_listed(const struct cli_options *options)
{
    struct failure failure;
    uint64_t *ids = calloc(options->operand_count, sizeof *ids);
    if (!ids) {
        fail_no_memory(&failure);
        return report_failure(&failure);
    }
    size_t count;
    enum exit_status status = parse_ids(options, ids, &count, &failure)
                                  ? kick_clients(options, ids, count)
                                  : report_usage(kick_command.name, &failure);
    free(ids);
    return status;
}

static enum exit_status run_kick(const struct cli_options *options)
{
    bool by_tenant = options->given[OPTION_TENANT] != NULL;
    if (by_tenant != (options->operand_count > 0))
        return by_tenant ? kick_tenant(options) : kick_listed(options);
    struct failure failure;
    fail(&failure, INVALID_ARGUMENT, "give either clients or a tenant: xpuctl kick %s",
         kick_command.synopsis);
    return report_usage(kick_command.name, &failure);
}

const struct cli_command kick_command = {
    .name = "kick",
    .summary = "Disconnect clients, and free what they hold",
    .synopsis = "CLIENT_ID... | --tenant T",
    .details = "CLIENT_ID is the ID that 'xpuctl clients' shows, not the PID. The program is not\n"
               "killed: its calls fail, and it may connect again. To keep a user out, list them\n"
               "under [access] refused in the configuration, and run 'xpuctl reload'.\n\n"
               "A tenant kicks its own clients; an administrator, any.\n",
    .examples = "  xpuctl kick 17\n"
                "  xpuctl kick --tenant render\n",
    .options = OPTION_BIT(OPTION_TENANT),
    .max_operands = LIMIT_CLIENTS,
    .run = run_kick,
};
