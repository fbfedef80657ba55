#include "daemon/history/reader/scan.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/history/reader/memo.h"
#include "proto/base/util.h"

#define WINDOW_IDS 65536

/* A scan's statement, whose parameters ?1 and ?2 say what one step reads. */
struct row_scan {
    const struct selection *selection;
    const struct scan_output *output;
    uint64_t wanted; /* how many more rows `output` takes */
    struct memo *memo;
    sqlite3_stmt *select;
};

static void append_conditions(sqlite3_str *text, const struct selection *selection, enum tier tier)
{
    static const struct {
        enum selection_table table;
        const char *start;
    } names[] = {
        {SELECTION_ORIGIN,
         MEMO_START(MEMO_ORIGIN, "r.origin") "SELECT 1 FROM origins AS o WHERE o.id = r.origin"},
        {SELECTION_KERNEL,
         MEMO_START(MEMO_KERNEL, "r.kernel") "SELECT 1 FROM kernels AS k WHERE k.id = r.kernel"},
    };
    if (tier == TIER_JOBS && selection_has_period(selection))
        sqlite3_str_appendall(text, " AND r.submitted_ns >= :since AND r.submitted_ns < :until");
    for (size_t i = 0; i < LENGTH(names); i++) {
        if (!selection_has_conditions(selection, names[i].table, tier))
            continue;
        sqlite3_str_appendf(text, " AND %s", names[i].start);
        selection_append_conditions(text, selection, names[i].table, tier);
        sqlite3_str_appendall(text, MEMO_END);
    }
    selection_append_conditions(text, selection, SELECTION_ROW, tier);
}

/*
 * Prepares a statement that returns the rows that pass `first_check`, the filter and `action`. CASE
 * makes SQLite keep that order. Call row_scan_fini afterwards, even on failure.
 */
static bool row_scan_prepare(struct row_scan *scan, enum tier tier, const char *first_check,
                             const char *action, const char *order, struct failure *failure)
{
    scan->memo = memo_new(&scan->selection->history->sql, failure);
    if (!scan->memo)
        return false;
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "%s WHERE %s AND CASE WHEN %s", scan->output->query,
                        tier == TIER_JOBS ? "r.id BETWEEN ?1 AND ?2"
                                          : "r.tier = ?1 AND r.start_ns = ?2",
                        first_check);
    append_conditions(text, scan->selection, tier);
    sqlite3_str_appendf(text, " THEN %s END %s", action, order);
    return selection_prepare_built(scan->selection, text, &scan->select, failure);
}

static void row_scan_fini(struct row_scan *scan)
{
    sqlite3_finalize(scan->select);
    free(scan->memo);
}

static bool row_scan_step(struct row_scan *scan, int64_t first, int64_t second,
                          struct failure *failure)
{
    memo_clear(scan->memo);
    sqlite3_bind_int64(scan->select, 1, first);
    sqlite3_bind_int64(scan->select, 2, second);
    if (!scan->output->take_row)
        return sql_run(&scan->selection->history->sql, scan->select, NULL, failure);
    for (; scan->wanted > 0; scan->wanted--) {
        int result = sqlite3_step(scan->select);
        if (result == SQLITE_DONE)
            break;
        if (result != SQLITE_ROW)
            return sql_fail(&scan->selection->history->sql, failure);
        if (!scan->output->take_row(scan->select, scan->output->data, failure))
            return false;
    }
    sqlite3_reset(scan->select);
    return true;
}

/* ---- Single jobs ---- */

struct id_range {
    int64_t first;
    int64_t last;
};

/*
 * Narrows `range` to the job ids that the rows of `source` cover. `table` is the one whose
 * conditions apply to them, or SELECTION_ROW for none. If there are no such rows, both ends read as
 * 0 and the range becomes empty.
 */
static bool narrow_id_range(const struct selection *selection, const char *source,
                            enum selection_table table, struct id_range *range,
                            struct failure *failure)
{
    if (table == SELECTION_ROW ? !selection_has_period(selection)
                               : !selection_has_conditions(selection, table, TIER_JOBS))
        return true;
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "SELECT min(first_job), max(last_job) FROM %s", source);
    if (table != SELECTION_ROW)
        selection_append_conditions(text, selection, table, TIER_JOBS);
    sqlite3_stmt *select = NULL;
    bool done = selection_prepare_built(selection, text, &select, failure) &&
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
    return narrow_id_range(selection, MINUTES_OF_PERIOD, SELECTION_ROW, range, failure) &&
           narrow_id_range(selection, "origins AS o WHERE last_job > 0", SELECTION_ORIGIN, range,
                           failure) &&
           narrow_id_range(selection, "kernels AS k WHERE last_job > 0", SELECTION_KERNEL, range,
                           failure);
}

#define OWN_MINUTES "minutes WHERE tenant IN ('', ifnull(:only_tenant, :tenant))"

/*
 * Lowers the id `*top` past a stretch in which only other tenants had jobs. Finding its end reads
 * all earlier minutes, so that is left out if one of them starts in the next window.
 */
static bool skip_other_tenants(const struct selection *selection, int64_t *top,
                               struct failure *failure)
{
    char text[512];
    snprintf(text, sizeof text,
             "SELECT iif(EXISTS (SELECT 1 FROM " OWN_MINUTES " AND first_job BETWEEN top - %d AND "
             "top), top, (SELECT min(max(last_job), top) FROM " OWN_MINUTES
             " AND first_job <= top))"
             " FROM (SELECT %lld AS top)",
             WINDOW_IDS, (long long)*top);
    return selection_get(selection, text, top, failure);
}

static bool step_through_jobs(struct row_scan *scan, int64_t top, struct failure *failure)
{
    const struct selection *selection = scan->selection;
    struct sql *sql = &selection->history->sql;
    struct id_range range = {1, top};
    sqlite3_stmt *find_top = NULL;
    bool done = find_ids(selection, &range, failure) &&
                sql_prepare(sql, "SELECT max(id) FROM job_rows WHERE id <= ?", &find_top, failure);
    for (top = range.last; done && scan->wanted > 0;) {
        sqlite3_bind_int64(find_top, 1, top);
        done = sql_run(sql, find_top, &top, failure);
        if (!done || top < range.first)
            break;
        done = row_scan_step(scan, MAX(range.first, top - WINDOW_IDS + 1), top, failure);
        top -= WINDOW_IDS;
        if (done && scan->wanted > 0 && top >= range.first && selection_has_one_tenant(selection))
            done = skip_other_tenants(selection, &top, failure);
    }
    sqlite3_finalize(find_top);
    return done;
}

bool scan_newest_jobs(const struct selection *selection, const struct scan_output *output,
                      int64_t top, uint64_t limit, struct failure *failure)
{
    struct row_scan scan = {.selection = selection, .output = output, .wanted = limit};
    bool done = row_scan_prepare(&scan, TIER_JOBS, "1", "1", "ORDER BY r.id DESC", failure) &&
                step_through_jobs(&scan, top, failure);
    row_scan_fini(&scan);
    return done;
}

/* ---- Any tier ---- */

static bool step_through_summaries(struct row_scan *scan, enum tier tier, struct failure *failure)
{
    static const char next_text[] =
        "SELECT ifnull(min(start_ns), -1) FROM summaries WHERE tier = ? AND start_ns >= ?";
    const struct selection *selection = scan->selection;
    struct sql *sql = &selection->history->sql;
    sqlite3_stmt *find_next = NULL;
    bool done = sql_prepare(sql, next_text, &find_next, failure);
    for (int64_t from_ns = selection->since_ns; done;) {
        int64_t start_ns = 0;
        sqlite3_bind_int64(find_next, 1, tier);
        sqlite3_bind_int64(find_next, 2, from_ns);
        done = sql_run(sql, find_next, &start_ns, failure);
        if (!done || start_ns < from_ns || start_ns >= selection->until_ns)
            break;
        done = row_scan_step(scan, tier, start_ns, failure);
        from_ns = start_ns + 1;
    }
    sqlite3_finalize(find_next);
    return done;
}

bool scan_all(const struct selection *selection, enum tier tier, const char *first_check,
              const char *action, struct failure *failure)
{
    struct scan_output none = {.query = tier == TIER_JOBS ? "SELECT 0 FROM job_rows AS r"
                                                          : "SELECT 0 FROM summaries AS r"};
    struct row_scan scan = {.selection = selection, .output = &none, .wanted = UINT64_MAX};
    bool done = row_scan_prepare(&scan, tier, first_check, action, "", failure) &&
                (tier == TIER_JOBS ? step_through_jobs(&scan, INT64_MAX, failure)
                                   : step_through_summaries(&scan, tier, failure));
    row_scan_fini(&scan);
    return done;
}
