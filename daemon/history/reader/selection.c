#include "daemon/history/reader/selection.h"

#include <stdio.h>
#include <string.h>

#include "proto/base/util.h"
#include "proto/limits.h"

#define WINDOW_IDS 65536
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
    unsigned join;
    const char *condition;
} text_fields[] = {
    {":tenant", offsetof(Xpud__JobFilter, tenant), JOIN_ORIGIN, "o.tenant = :tenant"},
    {":program", offsetof(Xpud__JobFilter, program), JOIN_ORIGIN,
     "o.program GLOB replace(:program, '[', '[[]')"},
    {":kernel", offsetof(Xpud__JobFilter, kernel), JOIN_KERNEL,
     "(k.name GLOB replace(:kernel, '[', '[[]') OR k.name = nullif(:other_kernel, ''))"},
    {":label", offsetof(Xpud__JobFilter, label), 0, "r.label GLOB replace(:label, '[', '[[]')"},
    {":kind", offsetof(Xpud__JobFilter, kind), 0,
     "r.kind = (SELECT id FROM words WHERE name = :kind)"},
    {":status", offsetof(Xpud__JobFilter, status), 0,
     "r.status IN (SELECT id FROM words WHERE name = :status OR "
     "(:status = 'failed' AND name <> 'ok'))"},
};

static const struct {
    unsigned join;
    const char *clause;
} join_clauses[] = {
    /* CROSS JOIN makes SQLite keep `r` as the outer loop. */
    {JOIN_ORIGIN, " CROSS JOIN origins AS o ON o.id = r.origin"},
    {JOIN_KERNEL, " LEFT JOIN kernels AS k ON k.id = +r.kernel"},
    {JOIN_KIND, " LEFT JOIN words AS kind ON kind.id = +r.kind"},
    {JOIN_STATUS, " LEFT JOIN words AS status ON status.id = +r.status"},
};

/*
 * Presents a file of format 1 as having format 2's tables. Format 1 did not record whose jobs were
 * removed or dropped, so its records get the empty name, which stands for any tenant.
 */
static const char format_1_tables[] =
    "WITH holdings AS (SELECT '' AS tenant, tier, whole_since_ns FROM tiers), "
    "minutes AS (SELECT '' AS tenant, * FROM main.minutes), "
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

static unsigned joins_needed(const struct selection *selection)
{
    const Xpud__JobFilter *filter = selection->filter;
    unsigned joins = 0;
    if (selection->history->only_tenant || filter->client || filter->pid || filter->n_devices)
        joins = JOIN_ORIGIN;
    for (size_t i = 0; i < LENGTH(text_fields); i++) {
        if (text_of(filter, &text_fields[i])[0])
            joins |= text_fields[i].join;
    }
    return joins;
}

/* Appends the filter's conditions on the table that `join` brings in, or on `r` if `join` is 0. */
static void append_conditions(sqlite3_str *text, const struct selection *selection, unsigned join)
{
    const Xpud__JobFilter *filter = selection->filter;
    for (size_t i = 0; i < LENGTH(text_fields); i++) {
        if (text_fields[i].join == join && text_of(filter, &text_fields[i])[0])
            sqlite3_str_appendf(text, " AND %s", text_fields[i].condition);
    }
    if (join != JOIN_ORIGIN)
        return;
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

static bool prepare_with_filter(const struct selection *selection, const char *text,
                                sqlite3_stmt **select, struct failure *failure)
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

/* Prepares the statement that `builder` holds, and frees `builder`. */
static bool prepare_built(const struct selection *selection, sqlite3_str *builder,
                          sqlite3_stmt **select, struct failure *failure)
{
    char *text = sqlite3_str_finish(builder);
    bool done =
        text ? prepare_with_filter(selection, text, select, failure) : fail_no_memory(failure);
    sqlite3_free(text);
    return done;
}

bool selection_get(const struct selection *selection, const char *text, int64_t *value,
                   struct failure *failure)
{
    sqlite3_stmt *select = NULL;
    bool done = prepare_with_filter(selection, text, &select, failure) &&
                sql_run(&selection->history->sql, select, value, failure);
    sqlite3_finalize(select);
    return done;
}

bool selection_for_each(const struct selection *selection, const char *text, sql_row_fn *take,
                        void *data, struct failure *failure)
{
    sqlite3_stmt *select = NULL;
    bool done = prepare_with_filter(selection, text, &select, failure) &&
                sql_take_rows(&selection->history->sql, select, take, data, failure);
    sqlite3_finalize(select);
    return done;
}

static sqlite3_str *build_scan(const struct selection *selection, const struct selection_scan *scan,
                               const char *table, const char *range)
{
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "SELECT %s FROM %s AS r", scan->columns, table);
    for (size_t i = 0; i < LENGTH(join_clauses); i++) {
        if ((scan->joins | joins_needed(selection)) & join_clauses[i].join)
            sqlite3_str_appendall(text, join_clauses[i].clause);
    }
    sqlite3_str_appendf(text, " WHERE %s", range);
    append_conditions(text, selection, 0);
    append_conditions(text, selection, JOIN_ORIGIN);
    append_conditions(text, selection, JOIN_KERNEL);
    return text;
}

static bool take_rows(struct sql *sql, sqlite3_stmt *select, const struct selection_scan *scan,
                      uint64_t *wanted, struct failure *failure)
{
    for (; *wanted > 0; --*wanted) {
        int result = sqlite3_step(select);
        if (result == SQLITE_DONE)
            break;
        if (result != SQLITE_ROW)
            return sql_fail(sql, failure);
        if (!scan->take_row(select, scan->data, failure))
            return false;
    }
    sqlite3_reset(select);
    return true;
}

struct id_range {
    int64_t first;
    int64_t last;
};

/*
 * Narrows `range` to the job ids that the rows of `source` cover. If `source` has no rows, both of
 * its ends read as 0 and the range becomes empty.
 */
static bool narrow_id_range(const struct selection *selection, const char *source, unsigned join,
                            struct id_range *range, struct failure *failure)
{
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "SELECT min(first_job), max(last_job) FROM %s", source);
    if (join)
        append_conditions(text, selection, join);
    sqlite3_stmt *select = NULL;
    bool done = prepare_built(selection, text, &select, failure) &&
                (sqlite3_step(select) == SQLITE_ROW || sql_fail(&selection->history->sql, failure));
    if (done) {
        range->first = MAX(range->first, sqlite3_column_int64(select, 0));
        range->last = MIN(range->last, sqlite3_column_int64(select, 1));
    }
    sqlite3_finalize(select);
    return done;
}

/*
 * Narrows `range` to the ids that can match the filter. The table of jobs has no index; instead
 * each origin, kernel and minute records the range of its jobs' ids.
 */
static bool find_ids(const struct selection *selection, struct id_range *range,
                     struct failure *failure)
{
    unsigned joins = joins_needed(selection);
    bool has_period = selection->since_ns > 0 || selection->until_ns < END_OF_TIME_NS;
    if (has_period && !narrow_id_range(selection, MINUTES_OF_PERIOD, 0, range, failure))
        return false;
    if ((joins & JOIN_ORIGIN) &&
        !narrow_id_range(selection, "origins AS o WHERE last_job > 0", JOIN_ORIGIN, range, failure))
        return false;
    return !(joins & JOIN_KERNEL) || narrow_id_range(selection, "kernels AS k WHERE last_job > 0",
                                                     JOIN_KERNEL, range, failure);
}

/* Lowers the id `*top` past a stretch in which only other tenants had jobs. */
static bool skip_other_tenants(const struct selection *selection, int64_t *top,
                               struct failure *failure)
{
    char text[256];
    snprintf(text, sizeof text,
             "SELECT min(max(last_job), %lld) FROM minutes WHERE first_job <= %lld AND "
             "tenant IN ('', ifnull(:only_tenant, :tenant))",
             (long long)*top, (long long)*top);
    return selection_get(selection, text, top, failure);
}

bool selection_scan_jobs(const struct selection *selection, const struct selection_scan *scan,
                         int64_t top, uint64_t limit, struct failure *failure)
{
    struct sql *sql = &selection->history->sql;
    struct id_range range = {1, top};
    if (!find_ids(selection, &range, failure))
        return false;
    sqlite3_str *text = build_scan(selection, scan, "job_rows",
                                   "r.id BETWEEN ?1 AND ?2 AND r.submitted_ns >= :since AND "
                                   "r.submitted_ns < :until");
    sqlite3_str_appendall(text, " ORDER BY r.id DESC");
    sqlite3_stmt *select = NULL;
    sqlite3_stmt *find_top = NULL;
    bool done = prepare_built(selection, text, &select, failure) &&
                sql_prepare(sql, "SELECT max(id) FROM job_rows WHERE id <= ?", &find_top, failure);
    for (top = range.last; done && limit > 0;) {
        sqlite3_bind_int64(find_top, 1, top);
        done = sql_run(sql, find_top, &top, failure);
        if (!done || top < range.first)
            break;
        sqlite3_bind_int64(select, 1, MAX(range.first, top - WINDOW_IDS + 1));
        sqlite3_bind_int64(select, 2, top);
        uint64_t wanted = limit;
        done = take_rows(sql, select, scan, &limit, failure);
        top -= WINDOW_IDS;
        if (done && limit == wanted && selection_has_one_tenant(selection))
            done = skip_other_tenants(selection, &top, failure);
    }
    sqlite3_finalize(find_top);
    sqlite3_finalize(select);
    return done;
}

bool selection_scan_summaries(const struct selection *selection, const struct selection_scan *scan,
                              enum tier tier, struct failure *failure)
{
    static const char next_text[] =
        "SELECT ifnull(min(start_ns), -1) FROM summaries WHERE tier = ? AND start_ns >= ?";
    struct sql *sql = &selection->history->sql;
    sqlite3_str *text = build_scan(selection, scan, "summaries", "r.tier = ?1 AND r.start_ns = ?2");
    sqlite3_stmt *select = NULL;
    sqlite3_stmt *find_next = NULL;
    uint64_t limit = UINT64_MAX;
    bool done = prepare_built(selection, text, &select, failure) &&
                sql_prepare(sql, next_text, &find_next, failure);
    for (int64_t from_ns = selection->since_ns; done;) {
        int64_t start_ns = 0;
        sqlite3_bind_int64(find_next, 1, tier);
        sqlite3_bind_int64(find_next, 2, from_ns);
        done = sql_run(sql, find_next, &start_ns, failure);
        if (!done || start_ns < from_ns || start_ns >= selection->until_ns)
            break;
        sqlite3_bind_int64(select, 1, tier);
        sqlite3_bind_int64(select, 2, start_ns);
        done = take_rows(sql, select, scan, &limit, failure);
        from_ns = start_ns + 1;
    }
    sqlite3_finalize(find_next);
    sqlite3_finalize(select);
    return done;
}
