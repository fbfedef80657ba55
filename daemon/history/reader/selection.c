#include "daemon/history/reader/selection.h"

#include <string.h>

#include "proto/base/util.h"
#include "proto/limits.h"

#define MAX_FILTER_DEVICES 1024
#define MAX_FILTER_TEXT_BYTES LIMIT_KERNEL_NAME_BYTES

static const Xpud__JobFilter everything = XPUD__JOB_FILTER__INIT;

/*
 * The filter's text fields, and the SQL condition for each. In a pattern, [ is replaced by [[] so
 * that GLOB takes it literally.
 */
static const struct text_field {
    const char *parameter;
    size_t offset;
    enum selection_table table;
    enum {
        FOR_ALL,
        FOR_SUMMARIES,
        FOR_JOBS
    } scope;
    const char *condition;
} text_fields[] = {
    {":tenant", offsetof(Xpud__JobFilter, tenant), SELECTION_ORIGIN, FOR_ALL, "o.tenant = :tenant"},
    {":program", offsetof(Xpud__JobFilter, program), SELECTION_ORIGIN, FOR_ALL,
     "o.program GLOB replace(:program, '[', '[[]')"},
    {":kernel", offsetof(Xpud__JobFilter, kernel), SELECTION_KERNEL, FOR_ALL,
     "(k.name GLOB replace(:kernel, '[', '[[]') OR k.name = nullif(:other_kernel, ''))"},
    {":kind", offsetof(Xpud__JobFilter, kind), SELECTION_ROW, FOR_ALL,
     "r.kind = (SELECT id FROM words WHERE name = :kind)"},
    {":status", offsetof(Xpud__JobFilter, status), SELECTION_ROW, FOR_ALL,
     "iif(:status = 'failed', r.status IS NOT (SELECT id FROM words WHERE name = 'ok'), "
     "r.status = (SELECT id FROM words WHERE name = :status))"},
    {":label", offsetof(Xpud__JobFilter, label), SELECTION_ROW, FOR_JOBS,
     "r.label GLOB replace(:label, '[', '[[]')"},
    {":label", offsetof(Xpud__JobFilter, label), SELECTION_ORIGIN, FOR_SUMMARIES,
     "nullif(o.label, '') GLOB replace(:label, '[', '[[]')"},
};

/*
 * Presents a file of format 1 as having format 2's tables. Format 1 did not record whose jobs were
 * removed or dropped, so its records get the empty name, which stands for any tenant. Nor did
 * it record users.
 */
static const char format_1_tables[] =
    "WITH holdings AS (SELECT '' AS tenant, tier, whole_since_ns FROM tiers), "
    "minutes AS (SELECT '' AS tenant, * FROM main.minutes), "
    "origins AS NOT MATERIALIZED (SELECT *, -1 AS uid FROM main.origins), "
    "gaps AS (SELECT '' AS tenant, * FROM main.gaps) ";

static const char *text_of(const Xpud__JobFilter *filter, const struct text_field *field)
{
    const char *text = *(char *const *)((const char *)filter + field->offset);
    return text ? text : "";
}

bool selection_check(const Xpud__JobFilter *filter, struct failure *failure)
{
    for (size_t i = 0; filter && i < LENGTH(text_fields); i++) {
        if (strlen(text_of(filter, &text_fields[i])) > MAX_FILTER_TEXT_BYTES)
            return fail(failure, LIMIT, "a filter's %s has at most %d bytes",
                        text_fields[i].parameter + 1, MAX_FILTER_TEXT_BYTES);
    }
    return !filter || filter->n_devices <= MAX_FILTER_DEVICES ||
           fail(failure, LIMIT, "a filter names at most %d devices", MAX_FILTER_DEVICES);
}

struct selection selection_make(struct history *history, const Xpud__JobFilter *filter)
{
    if (!filter)
        filter = &everything;
    int64_t until_ns = filter->until_ns ? filter->until_ns : END_OF_TIME_NS;
    return (struct selection){
        .history = history,
        .filter = filter,
        .since_ns = MIN(MAX(filter->since_ns, 0), END_OF_TIME_NS),
        .until_ns = MIN(MAX(until_ns, 0), END_OF_TIME_NS),
    };
}

bool selection_has_one_tenant(const struct selection *selection)
{
    const char *tenant = selection->filter->tenant;
    return selection->history->only_tenant || (tenant && tenant[0]);
}

bool selection_has_period(const struct selection *selection)
{
    return selection->since_ns > 0 || selection->until_ns < END_OF_TIME_NS;
}

static bool field_applies(const struct selection *selection, const struct text_field *field,
                          enum selection_table table, enum tier tier)
{
    return field->table == table && text_of(selection->filter, field)[0] &&
           field->scope != (tier == TIER_JOBS ? FOR_SUMMARIES : FOR_JOBS);
}

bool selection_has_conditions(const struct selection *selection, enum selection_table table,
                              enum tier tier)
{
    const Xpud__JobFilter *filter = selection->filter;
    for (size_t i = 0; i < LENGTH(text_fields); i++) {
        if (field_applies(selection, &text_fields[i], table, tier))
            return true;
    }
    if (table == SELECTION_ROW)
        return tier == TIER_JOBS && filter->min_duration_ns;
    return table == SELECTION_ORIGIN &&
           (selection->history->only_tenant || selection->only_counted || filter->client ||
            filter->pid || filter->n_devices);
}

void selection_append_conditions(sqlite3_str *text, const struct selection *selection,
                                 enum selection_table table, enum tier tier)
{
    const Xpud__JobFilter *filter = selection->filter;
    if (table == SELECTION_ROW && tier == TIER_JOBS && filter->min_duration_ns)
        sqlite3_str_appendf(text, " AND r.duration_ns >= %llu",
                            (unsigned long long)filter->min_duration_ns);
    for (size_t i = 0; i < LENGTH(text_fields); i++) {
        if (field_applies(selection, &text_fields[i], table, tier))
            sqlite3_str_appendf(text, " AND %s", text_fields[i].condition);
    }
    if (table != SELECTION_ORIGIN)
        return;
    if (selection->only_counted)
        sqlite3_str_appendall(text, " AND o.counted");
    if (selection->history->only_tenant)
        sqlite3_str_appendall(text, " AND o.tenant = :only_tenant");
    if (filter->client)
        sqlite3_str_appendf(text, " AND o.client = %llu", (unsigned long long)filter->client);
    if (filter->pid)
        sqlite3_str_appendf(text, " AND o.pid = %u", filter->pid);
    for (size_t i = 0; i < filter->n_devices; i++)
        sqlite3_str_appendf(text, "%s%u%s", i == 0 ? " AND o.device IN (" : ", ",
                            filter->devices[i], i + 1 == filter->n_devices ? ")" : "");
}

/* Binds a named parameter, if the statement has it. */
static void bind_number(sqlite3_stmt *select, const char *parameter, int64_t value)
{
    int place = sqlite3_bind_parameter_index(select, parameter);
    if (place)
        sqlite3_bind_int64(select, place, value);
}

static void bind_text(sqlite3_stmt *select, const char *parameter, const char *value)
{
    int place = sqlite3_bind_parameter_index(select, parameter);
    if (place)
        sqlite3_bind_text(select, place, value, -1, SQLITE_STATIC);
}

bool selection_prepare(const struct selection *selection, const char *text, sqlite3_stmt **select,
                       struct failure *failure)
{
    struct history *history = selection->history;
    char *whole = sqlite3_mprintf("%s%s", history->version == 1 ? format_1_tables : "", text);
    bool done =
        whole ? sql_prepare(&history->sql, whole, select, failure) : fail_no_memory(failure);
    sqlite3_free(whole);
    if (!done)
        return false;
    for (size_t i = 0; i < LENGTH(text_fields); i++)
        bind_text(*select, text_fields[i].parameter, text_of(selection->filter, &text_fields[i]));
    bind_text(*select, ":other_kernel", selection->filter->other_kernel);
    bind_text(*select, ":only_tenant", history->only_tenant);
    bind_number(*select, ":since", selection->since_ns);
    bind_number(*select, ":until", selection->until_ns);
    return true;
}

bool selection_prepare_built(const struct selection *selection, sqlite3_str *builder,
                             sqlite3_stmt **select, struct failure *failure)
{
    char *text = sqlite3_str_finish(builder);
    bool done =
        text ? selection_prepare(selection, text, select, failure) : fail_no_memory(failure);
    sqlite3_free(text);
    return done;
}

bool selection_get(const struct selection *selection, const char *text, int64_t *value,
                   struct failure *failure)
{
    sqlite3_stmt *select = NULL;
    bool done = selection_prepare(selection, text, &select, failure) &&
                sql_run(&selection->history->sql, select, value, failure);
    sqlite3_finalize(select);
    return done;
}

bool selection_for_each(const struct selection *selection, const char *text, sql_row_fn *take,
                        void *data, struct failure *failure)
{
    sqlite3_stmt *select = NULL;
    bool done = selection_prepare(selection, text, &select, failure) &&
                sql_take_rows(&selection->history->sql, select, take, data, failure);
    sqlite3_finalize(select);
    return done;
}

bool selection_has_counted_jobs(const struct selection *selection, bool *has,
                                struct failure *failure)
{
    *has = false;
    if (selection->history->version == 1)
        return true;
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendall(text, "SELECT 1 FROM origins AS o INDEXED BY origins_counted "
                                "WHERE counted AND counted_until_ns > :since AND "
                                "counted_since_ns < :until");
    selection_append_conditions(text, selection, SELECTION_ORIGIN, TIER_MINUTES);
    sqlite3_str_appendall(text, " LIMIT 1");
    sqlite3_stmt *select = NULL;
    int64_t found = 0;
    bool done = selection_prepare_built(selection, text, &select, failure) &&
                sql_run(&selection->history->sql, select, &found, failure);
    sqlite3_finalize(select);
    *has = found;
    return done;
}
