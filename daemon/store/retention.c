#include "daemon/store/retention.h"

#include <stdarg.h>

#include "proto/history/format.h"
#include "proto/util.h"

#define MOST_LOG_BYTES (128U << 20)

/* One step removes this many, which take about the same room. */
#define STEP_JOBS 2048
#define STEP_SUMMARIES 512

/* What one transaction does of a backlog, such as a lowered limit leaves. */
#define EXPIRY_STEPS 32
#define SHRINK_BYTES (4U << 20)

#define SUMMARY_KEY "tier, start_ns, origin, kernel, kind, status"

struct pass {
    struct sql *sql;
    struct failure *failure;
    long long first_job; /* the oldest id that may still be there */
    long long end_job;   /* past the newest */
    long long future_ns; /* only a clock that was wrong has dated anything this late */
};

static bool run(struct pass *pass, long long *value, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* For numbers only. With `value` it runs one statement, and otherwise any number. */
static bool run(struct pass *pass, long long *value, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    sqlite3_vsnprintf(sizeof text, text, format, arguments);
    va_end(arguments);
    if (!value)
        return sql_execute(pass->sql, text, pass->failure);
    int64_t result = 0;
    bool done = sql_get(pass->sql, text, &result, pass->failure);
    *value = result;
    return done;
}

uint64_t retention_log_bytes(const struct retention *retention)
{
    return MIN(retention->size_bytes / 8, MOST_LOG_BYTES);
}

bool retention_measure(struct sql *sql, struct footprint *footprint, struct failure *failure)
{
    int64_t pages = 0;
    int64_t free_pages = 0;
    int64_t page_bytes = 0;
    if (!sql_get(sql, "PRAGMA page_count", &pages, failure) ||
        !sql_get(sql, "PRAGMA freelist_count", &free_pages, failure) ||
        !sql_get(sql, "PRAGMA page_size", &page_bytes, failure))
        return false;
    footprint->file_bytes = (uint64_t)(pages * page_bytes);
    footprint->used_bytes = (uint64_t)((pages - free_pages) * page_bytes);
    return true;
}

/* ---- Removing. Each tier notes the time from which it is still whole. ---- */

/* A note of a time in the future would discredit every entry until then. */
static long long plausible_ns(const struct pass *pass, enum tier tier, long long end_ns)
{
    return MIN(end_ns, tier_round_up(tier, pass->future_ns));
}

static bool remove_unused_names(struct pass *pass)
{
    return run(pass, NULL,
               "DELETE FROM origins WHERE summaries = 0 AND last_job < %lld;"
               "DELETE FROM kernels WHERE summaries = 0 AND last_job < %lld",
               pass->first_job, pass->first_job);
}

static bool remove_jobs_before(struct pass *pass, long long id)
{
    pass->first_job = id;
    return run(pass, NULL,
               "DELETE FROM job_rows WHERE id < %lld;"
               "UPDATE tiers SET whole_since_ns = max(whole_since_ns, ifnull((SELECT "
               "  max(+start_ns) + %lld FROM minutes WHERE first_job < %lld AND +start_ns < %lld"
               "  ), 0)) WHERE tier = %d;"
               "DELETE FROM minutes WHERE first_job < %lld AND last_job < %lld",
               id, MINUTE_NS, id, pass->future_ns, TIER_JOBS, id, id) &&
           remove_unused_names(pass);
}

/* One step, among those that start before `before_ns`. */
static bool remove_summaries(struct pass *pass, enum tier tier, long long before_ns, bool *removed)
{
    long long end_ns = 0;
    if (!run(pass, &end_ns,
             "SELECT max(start_ns) + %lld FROM (SELECT start_ns FROM summaries "
             "  WHERE tier = %d AND start_ns < %lld ORDER BY start_ns LIMIT %d)",
             (long long)tier_span_ns(tier), tier, before_ns, STEP_SUMMARIES))
        return false;
    *removed = end_ns > 0;
    if (!*removed)
        return true;
    return run(pass, NULL,
               "DELETE FROM summaries WHERE (" SUMMARY_KEY ") IN (SELECT " SUMMARY_KEY
               "  FROM summaries WHERE tier = %d AND start_ns < %lld ORDER BY start_ns LIMIT %d);"
               "UPDATE tiers SET whole_since_ns = max(whole_since_ns, %lld) WHERE tier = %d",
               tier, before_ns, STEP_SUMMARIES, plausible_ns(pass, tier, end_ns), tier) &&
           (tier != TIER_DAYS ||
            run(pass, NULL, "DELETE FROM gaps WHERE until_ns <= %lld", end_ns)) &&
           remove_unused_names(pass);
}

/* ---- By age ---- */

static long long cutoff_ns(uint64_t age_ns)
{
    uint64_t now_ns = unix_ns();
    return age_ns < now_ns ? (long long)(now_ns - age_ns) : 0;
}

/* Ids are in the order in which jobs ended, so it stops at the first job that is young enough. */
static bool expire_jobs(struct pass *pass, long long before_ns, bool *more)
{
    long long most = pass->first_job + (long long)EXPIRY_STEPS * STEP_JOBS;
    long long id = 0;
    if (!run(pass, &id,
             "SELECT ifnull((SELECT id FROM job_rows WHERE submitted_ns >= %lld OR +id >= %lld "
             "  ORDER BY id LIMIT 1), %lld)",
             before_ns, most, pass->end_job))
        return false;
    *more |= id >= most;
    return id <= pass->first_job || remove_jobs_before(pass, id);
}

static bool expire_summaries(struct pass *pass, long long before_ns, bool *more)
{
    int steps = EXPIRY_STEPS;
    for (enum tier tier = TIER_MINUTES; tier < TIER_COUNT; tier++) {
        for (bool removed = true; removed && steps > 0; steps -= removed) {
            if (!remove_summaries(pass, tier, tier_round_down(tier, before_ns), &removed))
                return false;
        }
    }
    *more |= steps == 0;
    return true;
}

/* ---- By size ---- */

/*
 * The largest tier gives way. So a flood of jobs costs only single jobs, and a flood of clients
 * leaves the days alone.
 */
static bool remove_from_largest(struct pass *pass, bool *removed)
{
    long long tier = 0;
    if (!run(pass, &tier,
             "SELECT tier FROM tiers WHERE tier > %d AND summaries * %d > %lld "
             "ORDER BY summaries DESC, tier LIMIT 1",
             TIER_JOBS, STEP_JOBS / STEP_SUMMARIES, pass->end_job - pass->first_job))
        return false;
    if (tier > TIER_JOBS && tier < TIER_COUNT)
        return remove_summaries(pass, (enum tier)tier, END_OF_TIME_NS, removed);
    *removed = pass->first_job < pass->end_job;
    return !*removed || remove_jobs_before(pass, MIN(pass->first_job + STEP_JOBS, pass->end_job));
}

static uint64_t next_goal(uint64_t limit, uint64_t before)
{
    return MAX(limit, before - MIN(before, SHRINK_BYTES));
}

/* Some pages are left free for the next transaction, so the file need not grow and shrink. */
static bool fit(struct pass *pass, const struct retention *retention,
                const struct footprint *before, bool *more)
{
    uint64_t most_file_bytes = retention->size_bytes - retention_log_bytes(retention);
    uint64_t most_used_bytes = most_file_bytes - retention_log_bytes(retention) / 4;
    struct footprint now;
    bool removed = true;
    for (;;) {
        if (!retention_measure(pass->sql, &now, pass->failure))
            return false;
        if (!removed || now.used_bytes <= next_goal(most_used_bytes, before->used_bytes))
            break;
        if (!remove_from_largest(pass, &removed))
            return false;
    }
    uint64_t goal = MAX(next_goal(most_file_bytes, before->file_bytes), now.used_bytes);
    *more |= removed && (now.used_bytes > most_used_bytes || goal > most_file_bytes);
    if (now.file_bytes <= goal)
        return true;
    long long page_bytes = 0;
    return run(pass, &page_bytes, "PRAGMA page_size") &&
           run(pass, NULL, "PRAGMA incremental_vacuum(%lld)",
               (long long)(now.file_bytes - goal - 1) / page_bytes + 1);
}

bool retention_apply(struct sql *sql, const struct retention *retention,
                     const struct footprint *before, bool *more, struct failure *failure)
{
    struct pass pass = {.sql = sql, .failure = failure};
    pass.future_ns = (long long)unix_ns() + 2 * MINUTE_NS;
    struct footprint after;
    *more = false;
    bool too_large = false;
    if (!run(&pass, &pass.end_job, "SELECT last_job + 1 FROM counters") ||
        !run(&pass, &pass.first_job, "SELECT ifnull(min(id), %lld) FROM job_rows", pass.end_job) ||
        !expire_jobs(&pass, cutoff_ns(retention->jobs_ns), more) ||
        !expire_summaries(&pass, cutoff_ns(retention->summaries_ns), more) ||
        !fit(&pass, retention, before, &too_large) || !retention_measure(sql, &after, failure))
        return false;
    /* A file whose auto_vacuum was turned off by hand cannot shrink, however often it is tried. */
    *more |= too_large &&
             (after.used_bytes != before->used_bytes || after.file_bytes != before->file_bytes);
    return true;
}
