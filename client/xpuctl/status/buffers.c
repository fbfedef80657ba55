/* xpuctl buffers: lists named buffers, and removes their names. */
#include "client/xpuctl/status/buffers.h"

#include <stdlib.h>
#include <string.h>

#include "client/xpuctl/base/query.h"
#include "client/xpuctl/output/json.h"
#include "client/xpuctl/output/table.h"
#include "proto/base/message.h"
#include "proto/base/text.h"
#include "proto/base/util.h"
#include "proto/job/describe.h"

static const char *kind_text(const Xpud__BufferStatus *buffer)
{
    const char *name = memory_kind_name(buffer->kind);
    return name ? name : "unknown";
}

static json_t *buffers_json(const Xpud__BufferList *list, const char *tenant)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < list->n_buffers; i++) {
        const Xpud__BufferStatus *buffer = list->buffers[i];
        if (tenant && strcmp(buffer->tenant, tenant) != 0)
            continue;
        struct json_member members[] = {
            {"name", json_text(buffer->name)},
            {"tenant", json_text(buffer->tenant)},
            {"device", json_unsigned(buffer->device)},
            {"kind", json_text(kind_text(buffer))},
            {"size_bytes", json_unsigned(buffer->size)},
            {"persistent", json_boolean(buffer->persistent)},
            {"users", json_unsigned(buffer->users)},
            {"published_ns", json_integer(buffer->published_ns)},
        };
        rows = json_append(rows, json_members(members, LENGTH(members)));
    }
    return rows;
}

static bool print_table(const Xpud__BufferList *list, const char *tenant, struct failure *failure)
{
    static const struct column columns[] = {
        {"TENANT", ALIGN_LEFT},    {"DEVICE", ALIGN_RIGHT},    {"KIND", ALIGN_LEFT},
        {"SIZE", ALIGN_RIGHT},     {"PERSISTENT", ALIGN_LEFT}, {"USERS", ALIGN_RIGHT},
        {"PUBLISHED", ALIGN_LEFT}, {"NAME", ALIGN_LEFT},
    };
    struct table table;
    table_init(&table, columns, LENGTH(columns));
    for (size_t i = 0; i < list->n_buffers; i++) {
        const Xpud__BufferStatus *buffer = list->buffers[i];
        if (tenant && strcmp(buffer->tenant, tenant) != 0)
            continue;
        table_add(&table, "%s", buffer->tenant);
        table_add(&table, "%u", buffer->device);
        table_add(&table, "%s", kind_text(buffer));
        table_add(&table, "%s", text_bytes(buffer->size).text);
        table_add(&table, "%s", buffer->persistent ? "yes" : "no");
        table_add(&table, "%u", buffer->users);
        table_add_time(&table, buffer->published_ns);
        table_add(&table, "%s", buffer->name);
    }
    bool ok = table_print(&table, stdout, failure);
    table_fini(&table);
    return ok;
}

static int compare_buffers(const void *left, const void *right)
{
    const Xpud__BufferStatus *a = *(Xpud__BufferStatus *const *)left;
    const Xpud__BufferStatus *b = *(Xpud__BufferStatus *const *)right;
    int order = strcmp(a->tenant, b->tenant);
    return order ? order : strcmp(a->name, b->name);
}

static bool print_buffers(Xpud__BufferList *list, const struct cli_options *options,
                          struct failure *failure)
{
    if (list->n_buffers > 1)
        qsort(list->buffers, list->n_buffers, sizeof *list->buffers, compare_buffers);
    const char *tenant = options->values[OPTION_TENANT];
    if (options->given[OPTION_JSON])
        return json_print(buffers_json(list, tenant), failure);
    return print_table(list, tenant, failure);
}

static enum exit_status list_buffers(struct link *link, const struct cli_options *options)
{
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_LIST_BUFFERS;
    request.list_buffers = &empty;
    struct failure failure;
    Xpud__Reply *reply = query_ask(link, &request, XPUD__REPLY__BODY_BUFFERS, &failure);
    bool ok = reply && print_buffers(reply->buffers, options, &failure);
    message_free(reply);
    return ok ? EXIT_DONE : report_failure(&failure);
}

static bool remove_buffer(struct link *link, const char *name, const char *tenant,
                          struct failure *failure)
{
    Xpud__RemoveBuffer removal = XPUD__REMOVE_BUFFER__INIT;
    removal.name = (char *)name;
    if (tenant)
        removal.tenant = (char *)tenant;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_REMOVE_BUFFER;
    request.remove_buffer = &removal;
    return link_tell(link, &request, failure);
}

/* Removes each name. Like rm, this goes on after a name that is refused. */
static enum exit_status remove_buffers(struct link *link, const struct cli_options *options)
{
    const char **names = options->operands + 1;
    size_t count = options->operand_count - 1;
    struct failure failure;
    enum exit_status status = EXIT_DONE;
    for (size_t i = 0; i < count && status != EXIT_UNREACHABLE; i++) {
        if (!remove_buffer(link, names[i], options->values[OPTION_TENANT], &failure))
            status = report_failure(&failure);
    }
    if (status != EXIT_DONE || !options->given[OPTION_JSON])
        return status;
    struct json_member removed = {"removed", json_text_list((char *const *)names, count)};
    return json_print(json_members(&removed, 1), &failure) ? EXIT_DONE : report_failure(&failure);
}

static bool check_removal(const struct cli_options *options, struct failure *failure)
{
    if (strcmp(options->operands[0], "remove") != 0)
        return fail(failure, INVALID_ARGUMENT, "buffers takes 'remove' or nothing, not '%.200s'",
                    options->operands[0]);
    if (options->operand_count == 1)
        return fail(failure, INVALID_ARGUMENT, "too few arguments: xpuctl buffers remove NAME...");
    return true;
}

static enum exit_status run_buffers(const struct cli_options *options)
{
    struct failure failure;
    bool removing = options->operand_count > 0;
    if (removing && !check_removal(options, &failure))
        return report_usage(buffers_command.name, &failure);
    struct link *link = link_open(options->values[OPTION_SOCKET], &failure);
    if (!link)
        return report_failure(&failure);
    enum exit_status status =
        removing ? remove_buffers(link, options) : list_buffers(link, options);
    link_close(link);
    return status;
}

const struct cli_command buffers_command = {
    .name = "buffers",
    .summary = "List the named buffers that programs share, or remove some",
    .synopsis = "[remove NAME...] [--tenant T]",
    .details =
        "A persistent buffer outlives its maker. USERS counts the contexts that hold it.\n"
        "Removing takes the name away at once, and the memory when its last user lets go.\n\n"
        "A tenant sees and removes its own. An administrator sees all, and removes\n"
        "another tenant's with --tenant.\n",
    .examples = "  xpuctl buffers\n"
                "  xpuctl buffers remove weights --tenant render\n"
                "  xpuctl buffers --json | jq '.[] | select(.users == 0)'\n",
    .options = OPTION_BIT(OPTION_TENANT),
    .max_operands = SIZE_MAX,
    .run = run_buffers,
};
