#include "daemon/history/store/removal.h"

#include "proto/base/util.h"

#define CACHED_ORIGINS 256

/* A time just ahead of now. Only a clock that was set wrong can have dated an entry later. */
static int64_t future_ns(void)
{
    return (int64_t)unix_ns() + 2 * MINUTE_NS;
}

/* ---- Removing names and minutes that are no longer used ---- */

/* SQL to follow FROM: those rows of `table`, as `n`, whose jobs have all been removed. */
#define WITHOUT_JOBS(table)                                                                \
    "holdings AS h CROSS JOIN " table " AS n ON n.tenant = h.tenant WHERE h.tier = 0 AND " \
    "n.last_job < h.oldest"

#define REMOVE_UNUSED(table)                                                                     \
    "DELETE FROM " table " WHERE id IN (SELECT id FROM " WITHOUT_JOBS(table) " AND summaries = " \
                                                                             "0);"

static bool remove_unused_names(struct sql *sql, struct failure *failure)
{
    return sql_execute(sql, REMOVE_UNUSED("origins") REMOVE_UNUSED("kernels"), failure);
}

#define MINUTES_WITHOUT_JOBS WITHOUT_JOBS("minutes") " AND n.first_job < h.oldest"

/*
 * Removes the minutes whose jobs are all gone. A minute's row is the only record that some of its
 * jobs were dropped, so the tenant's history then counts as complete only from that minute's end.
 */
static bool remove_unused_minutes(struct sql *sql, struct failure *failure)
{
    static const char note[] =
        "UPDATE holdings SET whole_since_ns = max(whole_since_ns, gone.end_ns) FROM ("
        "  SELECT n.tenant AS tenant, max(start_ns) + ?2 AS end_ns FROM " MINUTES_WITHOUT_JOBS
        "  AND dropped > 0 AND +start_ns < ?3 GROUP BY 1) AS gone "
        "WHERE holdings.tenant = gone.tenant AND tier = 0";
    static const char remove[] = "DELETE FROM minutes WHERE (start_ns, tenant) IN ("
                                 "  SELECT start_ns, n.tenant FROM " MINUTES_WITHOUT_JOBS ")";
    const int64_t numbers[] = {MINUTE_NS, future_ns()};
    return sql_run_with(sql, note, NULL, numbers, LENGTH(numbers), NULL, failure) &&
           sql_execute(sql, remove, failure);
}

/* ---- Single jobs ---- */

enum scan_column {
    SCAN_ID,
    SCAN_ORIGIN,
    SCAN_SUBMITTED,
    SCAN_LABEL,
};

/*
 * The state of removing single jobs. They have no index by tenant, so they are read in order of id,
 * and deleted in runs of adjacent ones.
 */
struct job_scan {
    struct sql *sql;
    struct holdings *holdings;
    sqlite3_stmt *select;
    sqlite3_stmt *get_tenant;
    sqlite3_stmt *remove;
    int64_t run_first; /* the first id of the run that is still to be removed, or 0 */
    int64_t next_id;   /* every job with a smaller id has been dealt with */
    int64_t removed_bytes;
    bool reached_end;
    struct {
        int64_t origin;
        struct holding *holding;
    } origins[CACHED_ORIGINS];
};

/* Finds the holding of an origin's tenant. That is NULL only in a file that was changed by hand. */
static bool find_holding(struct job_scan *scan, int64_t origin, struct holding **holding,
                         struct failure *failure)
{
    size_t slot = (uint64_t)origin % CACHED_ORIGINS;
    if (scan->origins[slot].origin != origin) {
        sqlite3_bind_int64(scan->get_tenant, 1, origin);
        if (sqlite3_step(scan->get_tenant) != SQLITE_ROW)
            return sql_fail(scan->sql, failure);
        const char *tenant = sql_text(scan->get_tenant, 0);
        if (!tenant)
            return fail_no_memory(failure);
        scan->origins[slot].origin = origin;
        scan->origins[slot].holding = holdings_find(scan->holdings, tenant);
        sqlite3_reset(scan->get_tenant);
    }
    *holding = scan->origins[slot].holding;
    return true;
}

static bool end_run(struct job_scan *scan, struct failure *failure)
{
    if (scan->run_first == 0)
        return true;
    sqlite3_bind_int64(scan->remove, 1, scan->run_first);
    sqlite3_bind_int64(scan->remove, 2, scan->next_id);
    scan->run_first = 0;
    return sql_run(scan->sql, scan->remove, NULL, failure);
}

static bool scan_jobs(struct job_scan *scan, int64_t most_bytes, int64_t before_ns,
                      struct failure *failure)
{
    int64_t implausible_ns = future_ns();
    sqlite3_bind_int64(scan->select, 1, scan->next_id);
    while (scan->removed_bytes < most_bytes) {
        int result = sqlite3_step(scan->select);
        scan->reached_end = result == SQLITE_DONE;
        if (scan->reached_end)
            break;
        if (result != SQLITE_ROW)
            return sql_fail(scan->sql, failure);
        int64_t id = sqlite3_column_int64(scan->select, SCAN_ID);
        int64_t submitted_ns = sqlite3_column_int64(scan->select, SCAN_SUBMITTED);
        int64_t bytes = HOLDING_JOB_BYTES + sqlite3_column_bytes(scan->select, SCAN_LABEL);
        if (submitted_ns >= before_ns)
            break;
        struct holding *holding = NULL;
        if (!find_holding(scan, sqlite3_column_int64(scan->select, SCAN_ORIGIN), &holding, failure))
            return false;
        if (holding && holding->loses_jobs) {
            scan->run_first = scan->run_first ? scan->run_first : id;
            scan->removed_bytes += bytes;
            holding->removed_bytes += bytes;
            /* Ignore a time in the future, or all answers until then would be called incomplete. */
            if (submitted_ns < implausible_ns)
                holding->removed_until_ns = MAX(holding->removed_until_ns, submitted_ns + 1);
        } else if (!end_run(scan, failure)) {
            return false;
        }
        scan->next_id = id + 1;
    }
    sqlite3_reset(scan->select);
    return end_run(scan, failure);
}

/*
 * Records in `holdings` what the scan removed. If it reached the end of the table, the chosen
 * tenants have no jobs left, so their bytes go to 0 whatever the estimate was.
 */
static bool note_removed_jobs(const struct job_scan *scan, struct failure *failure)
{
    static const char note[] =
        "UPDATE holdings SET bytes = bytes - ?2, oldest = max(oldest, ?3), "
        "  whole_since_ns = max(whole_since_ns, ?4) WHERE tenant = ?1 AND tier = 0";
    sqlite3_stmt *update = NULL;
    bool done = sql_prepare(scan->sql, note, &update, failure);
    for (size_t i = 0; done && i < scan->holdings->count; i++) {
        const struct holding *holding = &scan->holdings->items[i];
        if (!holding->loses_jobs)
            continue;
        sqlite3_bind_text(update, 1, holding->tenant, -1, SQLITE_STATIC);
        sqlite3_bind_int64(update, 2,
                           scan->reached_end ? holding->bytes[TIER_JOBS] : holding->removed_bytes);
        sqlite3_bind_int64(update, 3, scan->next_id);
        sqlite3_bind_int64(update, 4, holding->removed_until_ns);
        done = sql_run(scan->sql, update, NULL, failure);
    }
    sqlite3_finalize(update);
    return done;
}

static bool clean_up_after_jobs(struct sql *sql, struct failure *failure)
{
    static const char advance[] =
        "UPDATE holdings SET oldest = max(oldest, ifnull((SELECT min(id) FROM job_rows), "
        "  (SELECT last_job + 1 FROM counters))) WHERE tier = 0";
    return sql_execute(sql, advance, failure) && remove_unused_minutes(sql, failure) &&
           remove_unused_names(sql, failure);
}

bool removal_take_jobs(struct sql *sql, struct holdings *holdings, int64_t most_bytes,
                       int64_t before_ns, bool *more, struct failure *failure)
{
    struct job_scan scan = {.sql = sql, .holdings = holdings, .next_id = INT64_MAX};
    for (size_t i = 0; i < holdings->count; i++) {
        if (holdings->items[i].loses_jobs && holdings->items[i].bytes[TIER_JOBS] > 0)
            scan.next_id = MIN(scan.next_id, holdings->items[i].oldest_job);
    }
    if (scan.next_id == INT64_MAX)
        return true;
    bool done =
        sql_prepare(sql,
                    "SELECT id, origin, submitted_ns, label FROM job_rows WHERE id >= ? "
                    "ORDER BY id",
                    &scan.select, failure) &&
        sql_prepare(sql, "SELECT (SELECT tenant FROM origins WHERE id = ?)", &scan.get_tenant,
                    failure) &&
        sql_prepare(sql, "DELETE FROM job_rows WHERE id >= ? AND id < ?", &scan.remove, failure) &&
        scan_jobs(&scan, most_bytes, before_ns, failure);
    sqlite3_finalize(scan.select);
    sqlite3_finalize(scan.get_tenant);
    sqlite3_finalize(scan.remove);
    *more |= scan.removed_bytes >= most_bytes;
    if (!done || (scan.removed_bytes == 0 && !scan.reached_end))
        return done;
    return note_removed_jobs(&scan, failure) && clean_up_after_jobs(sql, failure);
}

/* ---- Summaries. The schema's triggers keep `holdings` up to date for these. ---- */

#define SUMMARY_KEY "tier, start_ns, origin, kernel, kind, status"
#define REMOVE_SUMMARIES(selection) \
    "DELETE FROM summaries WHERE (" SUMMARY_KEY ") IN (SELECT " SUMMARY_KEY " FROM " selection ")"

static bool clean_up_after_summaries(struct sql *sql, enum tier tier, struct failure *failure)
{
    /* Pull back a time in the future, or all answers until then would be called incomplete. */
    static const char make_plausible[] =
        "UPDATE holdings SET whole_since_ns = ?3 WHERE tier = ?2 AND whole_since_ns > ?3";
    /* A gap with no tenant is removed once every tenant's summaries by day start after it. */
    static const char remove_gaps[] =
        "DELETE FROM gaps WHERE until_ns <= (SELECT min(whole_since_ns) FROM holdings "
        "  WHERE tier = 3 AND tenant <> '' AND gaps.tenant IN ('', tenant))";
    const int64_t numbers[] = {tier, tier_round_up(tier, future_ns())};
    return sql_run_with(sql, make_plausible, NULL, numbers, LENGTH(numbers), NULL, failure) &&
           (tier != TIER_DAYS || sql_execute(sql, remove_gaps, failure)) &&
           remove_unused_names(sql, failure);
}

bool removal_take_summaries(struct sql *sql, const char *tenant, enum tier tier, int64_t count,
                            struct failure *failure)
{
    static const char remove[] = REMOVE_SUMMARIES(
        "summaries CROSS JOIN origins AS o ON o.id = +origin WHERE tier = ?2 AND o.tenant = ?1 AND "
        "start_ns >= (SELECT oldest FROM holdings WHERE tenant = ?1 AND tier = ?2) "
        "ORDER BY start_ns LIMIT ?3") " RETURNING start_ns";
    /* A tenant with fewer summaries than `count` has none left, so its bytes go to 0. */
    static const char advance[] = "UPDATE holdings SET oldest = ?3, bytes = iif(?4, 0, bytes) "
                                  "WHERE tenant = ?1 AND tier = ?2";
    int64_t start_ns = 0;
    if (!sql_run_with(sql, remove, tenant, (const int64_t[]){tier, count}, 2, &start_ns, failure))
        return false;
    const int64_t numbers[] = {tier, start_ns, sqlite3_changes(sql->handle) < count};
    return sql_run_with(sql, advance, tenant, numbers, LENGTH(numbers), NULL, failure) &&
           clean_up_after_summaries(sql, tier, failure);
}

bool removal_expire_summaries(struct sql *sql, enum tier tier, int64_t before_ns, int64_t count,
                              bool *more, struct failure *failure)
{
    /* Look before deleting, so that most transactions need not compile the DELETE's trigger. */
    static const char find[] = "SELECT 1 FROM summaries WHERE tier = ?2 AND start_ns < ?3 LIMIT 1";
    static const char remove[] =
        REMOVE_SUMMARIES("summaries WHERE tier = ?2 AND start_ns < ?3 ORDER BY start_ns LIMIT ?4");
    const int64_t numbers[] = {tier, before_ns, count};
    int64_t found = 0;
    if (!sql_run_with(sql, find, NULL, numbers, 2, &found, failure))
        return false;
    if (!found)
        return true;
    if (!sql_run_with(sql, remove, NULL, numbers, LENGTH(numbers), NULL, failure))
        return false;
    *more |= sqlite3_changes(sql->handle) == count;
    return clean_up_after_summaries(sql, tier, failure);
}
