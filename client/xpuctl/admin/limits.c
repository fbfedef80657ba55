/* xpuctl limits: prints whichever keys the daemon lists, each by its unit. */
#include "client/xpuctl/admin/limits.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/xpuctl/base/query.h"
#include "client/xpuctl/output/json.h"
#include "client/xpuctl/output/table.h"
#include "proto/base/message.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

/* ---- JSON ---- */

static json_t *value_json(const Xpud__Limit *limit)
{
    if (limit->unlimited)
        return json_null();
    switch (limit->unit) {
    case XPUD__LIMIT_UNIT__LIMIT_SWITCH:
        return json_boolean(limit->number);
    case XPUD__LIMIT_UNIT__LIMIT_RATIO:
        return json_real(limit->ratio);
    case XPUD__LIMIT_UNIT__LIMIT_WORD:
        return json_text(limit->n_words ? limit->words[0] : "");
    case XPUD__LIMIT_UNIT__LIMIT_WORDS:
        return json_text_list(limit->words, limit->n_words);
    default:
        return json_unsigned(limit->number);
    }
}

static json_t *limits_json(const Xpud__LimitList *list)
{
    json_t *rows = json_array();
    for (size_t i = 0; i < list->n_tenants; i++) {
        const Xpud__TenantLimits *tenant = list->tenants[i];
        for (size_t j = 0; j < tenant->n_limits; j++) {
            const Xpud__Limit *limit = tenant->limits[j];
            const struct json_member members[] = {
                {"tenant", json_text_or_null(tenant->tenant)},
                {"key", json_text(limit->key)},
                {"device", json_unsigned_if(limit->on_device, limit->device)},
                {"limit", value_json(limit)},
                {"used", json_unsigned_if(limit->has_use, limit->used)},
            };
            rows = json_append(rows, json_members(members, LENGTH(members)));
        }
    }
    return rows;
}

/* ---- The table ---- */

static void add_number(struct table *table, Xpud__LimitUnit unit, uint64_t number)
{
    if (unit == XPUD__LIMIT_UNIT__LIMIT_BYTES)
        table_add(table, "%s", text_bytes(number).text);
    else if (unit == XPUD__LIMIT_UNIT__LIMIT_NS)
        table_add(table, "%s", text_duration(number).text);
    else if (unit == XPUD__LIMIT_UNIT__LIMIT_SWITCH)
        table_add(table, "%s", number ? "yes" : "no");
    else
        table_add(table, "%" PRIu64, number);
}

static void add_words(struct table *table, char *const *words, size_t count)
{
    size_t size = 1;
    for (size_t i = 0; i < count; i++)
        size += strlen(words[i]) + strlen(", ");
    char *text = calloc(size, 1);
    char *end = text;
    for (size_t i = 0; text && i < count; i++)
        end = stpcpy(stpcpy(end, i ? ", " : ""), words[i]);
    table->out_of_memory |= !text;
    table_add(table, "%s", text ? text : "");
    free(text);
}

static void add_value(struct table *table, const Xpud__Limit *limit)
{
    if (limit->unlimited)
        table_add(table, "unlimited");
    else if (limit->unit == XPUD__LIMIT_UNIT__LIMIT_RATIO)
        table_add(table, "%g%%", limit->ratio * 100);
    else if (limit->unit == XPUD__LIMIT_UNIT__LIMIT_WORD ||
             limit->unit == XPUD__LIMIT_UNIT__LIMIT_WORDS)
        add_words(table, limit->words, limit->n_words);
    else
        add_number(table, limit->unit, limit->number);
}

static void add_row(struct table *table, const char *tenant, const Xpud__Limit *limit)
{
    table_add(table, "%s", tenant[0] ? tenant : "[limits]");
    table_add(table, "%s", limit->key);
    if (limit->on_device)
        table_add(table, "%u", limit->device);
    else
        table_add(table, "-");
    if (limit->has_use)
        add_number(table, limit->unit, limit->used);
    else
        table_add(table, "-");
    if (limit->has_use && !limit->unlimited && limit->used >= limit->number)
        table_set_tone(table, TONE_WARNING);
    add_value(table, limit);
}

static bool print_table(const Xpud__LimitList *list, struct failure *failure)
{
    static const struct column columns[] = {
        {"TENANT", ALIGN_LEFT}, {"KEY", ALIGN_LEFT},   {"DEVICE", ALIGN_RIGHT},
        {"USED", ALIGN_RIGHT},  {"LIMIT", ALIGN_LEFT},
    };
    struct table table;
    table_init(&table, columns, LENGTH(columns));
    for (size_t i = 0; i < list->n_tenants; i++) {
        for (size_t j = 0; j < list->tenants[i]->n_limits; j++)
            add_row(&table, list->tenants[i]->tenant, list->tenants[i]->limits[j]);
    }
    bool ok = table_print(&table, stdout, failure);
    table_fini(&table);
    return ok;
}

/* ---- The command ---- */

static int compare_tenants(const void *left, const void *right)
{
    return strcmp((*(Xpud__TenantLimits *const *)left)->tenant,
                  (*(Xpud__TenantLimits *const *)right)->tenant);
}

static bool print_limits(Xpud__LimitList *list, bool json, struct failure *failure)
{
    if (list->n_tenants > 1)
        qsort(list->tenants, list->n_tenants, sizeof *list->tenants, compare_tenants);
    return json ? json_print(limits_json(list), failure) : print_table(list, failure);
}

static enum exit_status run_limits(const struct cli_options *options)
{
    Xpud__ListLimits query = XPUD__LIST_LIMITS__INIT;
    if (options->given[OPTION_TENANT])
        query.tenant = (char *)options->values[OPTION_TENANT];
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_LIST_LIMITS;
    request.list_limits = &query;
    struct failure failure;
    Xpud__Reply *reply = query_ask_once(options, &request, XPUD__REPLY__BODY_LIMITS, &failure);
    bool ok = reply && print_limits(reply->limits, options->given[OPTION_JSON], &failure);
    message_free(reply);
    return ok ? EXIT_DONE : report_failure(&failure);
}

const struct cli_command limits_command = {
    .name = "limits",
    .summary = "Show the limits in force, and the use against them",
    .synopsis = "[--tenant T]",
    .details =
        "KEY is the configuration's. memory is the most that the tenant could hold, so the device\n"
        "or host_memory may make it less than the setting. clients counts this command too.\n\n"
        "A tenant sees its own. An administrator sees all, and [limits], which a user in no\n"
        "section gets. In JSON, that tenant and an unlimited limit are null, sizes are bytes, and\n"
        "times are nanoseconds.\n",
    .examples = "  xpuctl limits --tenant render\n"
                "  xpuctl limits --json | jq '.[] | select(.key == \"memory\")'\n",
    .options = OPTION_BIT(OPTION_TENANT),
    .run = run_limits,
};
