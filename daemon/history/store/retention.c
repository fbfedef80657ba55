#include "daemon/history/store/retention.h"

#include <stdio.h>

#include "daemon/history/store/removal.h"
#include "proto/base/util.h"

#define MOST_LOG_BYTES (128U << 20)

/* The most that one transaction removes. A backlog, as after a limit is lowered, takes several. */
#define EXPIRY_JOB_BYTES (4 << 20)
#define EXPIRY_SUMMARIES 4096 /* of each tier */
#define SHRINK_BYTES (4U << 20)

/*
 * Each step towards the size limit removes the excess, but at least LEAST_STEP_BYTES, and at most
 * one part in STEPS_PER_TIER of the tenant's tier.
 */
#define LEAST_STEP_BYTES (64 << 10)
#define STEPS_PER_TIER 8
#define TYPICAL_SUMMARY_BYTES 128

uint64_t retention_log_bytes(const struct retention *retention)
{
    return MIN(retention->size_bytes / 8, MOST_LOG_BYTES);
}

bool retention_measure(struct sql *sql, struct database_footprint *footprint,
                       struct failure *failure)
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

/* ---- By age ---- */

static int64_t cutoff_ns(uint64_t age_ns)
{
    uint64_t now_ns = unix_ns();
    return age_ns < now_ns ? (int64_t)(now_ns - age_ns) : 0;
}

/*
 * Removes jobs by age. Ids follow the order in which jobs ended, so the removal stops at the first
 * job that is young enough.
 */
static bool expire_jobs(struct sql *sql, int64_t before_ns, bool *more, struct failure *failure)
{
    int64_t is_due = 0;
    if (!sql_run_with(sql, "SELECT submitted_ns < ?2 FROM job_rows ORDER BY id LIMIT 1", NULL,
                      &before_ns, 1, &is_due, failure))
        return false;
    if (!is_due)
        return true;
    struct holdings holdings = {0};
    bool done = holdings_load(&holdings, sql, failure);
    for (size_t i = 0; i < holdings.count; i++)
        holdings.items[i].loses_jobs = true;
    done = done && removal_take_jobs(sql, &holdings, EXPIRY_JOB_BYTES, before_ns, more, failure);
    holdings_fini(&holdings);
    return done;
}

static bool expire_summaries(struct sql *sql, int64_t before_ns, bool *more,
                             struct failure *failure)
{
    for (enum tier tier = TIER_MINUTES; tier < TIER_COUNT; tier++) {
        if (!removal_expire_summaries(sql, tier, tier_round_down(tier, before_ns), EXPIRY_SUMMARIES,
                                      more, failure))
            return false;
    }
    return true;
}

/* ---- By size ---- */

/*
 * Chooses whose single jobs to remove: every tenant within an eighth of the largest, if single jobs
 * take most of its room. The rows of busy tenants are interleaved, and it costs far less to remove
 * them together.
 */
static void choose_largest_tenants(struct holdings *holdings, const struct holding *largest)
{
    int64_t least_bytes = largest->total_bytes - largest->total_bytes / 8;
    for (size_t i = 0; i < holdings->count; i++) {
        struct holding *holding = &holdings->items[i];
        holding->loses_jobs =
            holding->total_bytes >= least_bytes && holding_largest_tier(holding) == TIER_JOBS;
    }
}

/*
 * Removes the oldest entries of the tenant that holds most, from its largest tier. So a flood costs
 * only the tenant that makes it: a flood of jobs costs its single jobs, and a flood of clients its
 * minutes and hours, but not its days.
 */
static bool take_from_largest(struct sql *sql, struct holdings *holdings,
                              const struct holding *largest, int64_t excess_bytes,
                              struct failure *failure)
{
    enum tier tier = holding_largest_tier(largest);
    int64_t bytes =
        MIN(MAX(excess_bytes, LEAST_STEP_BYTES), largest->bytes[tier] / STEPS_PER_TIER + 1);
    if (tier != TIER_JOBS)
        return removal_take_summaries(sql, largest->tenant, tier, bytes / TYPICAL_SUMMARY_BYTES + 1,
                                      failure);
    bool more = false;
    choose_largest_tenants(holdings, largest);
    return removal_take_jobs(sql, holdings, bytes, INT64_MAX, &more, failure);
}

static bool remove_one_step(struct sql *sql, uint64_t excess_bytes, bool *removed,
                            struct failure *failure)
{
    struct holdings holdings = {0};
    bool done = holdings_load(&holdings, sql, failure);
    const struct holding *largest = holdings_largest(&holdings);
    *removed = largest != NULL;
    if (done && largest)
        done = take_from_largest(sql, &holdings, largest, (int64_t)excess_bytes, failure);
    holdings_fini(&holdings);
    return done;
}

static uint64_t next_goal(uint64_t limit, uint64_t before)
{
    return MAX(limit, before - MIN(before, SHRINK_BYTES));
}

/*
 * Removes entries and shrinks the file towards the size limit. Some pages are left free for the
 * next transaction, so that the file does not grow and shrink each time.
 */
static bool fit_to_size_limit(struct sql *sql, const struct retention *retention,
                              const struct database_footprint *before, bool *more,
                              struct failure *failure)
{
    uint64_t most_file_bytes = retention->size_bytes - retention_log_bytes(retention);
    uint64_t most_used_bytes = most_file_bytes - retention_log_bytes(retention) / 4;
    uint64_t used_goal = next_goal(most_used_bytes, before->used_bytes);
    struct database_footprint now;
    bool removed = true;
    for (;;) {
        if (!retention_measure(sql, &now, failure))
            return false;
        if (!removed || now.used_bytes <= used_goal)
            break;
        if (!remove_one_step(sql, now.used_bytes - used_goal, &removed, failure))
            return false;
    }
    uint64_t goal = MAX(next_goal(most_file_bytes, before->file_bytes), now.used_bytes);
    *more |= removed && (now.used_bytes > most_used_bytes || goal > most_file_bytes);
    if (now.file_bytes <= goal)
        return true;
    int64_t page_bytes = 0;
    if (!sql_get(sql, "PRAGMA page_size", &page_bytes, failure))
        return false;
    char vacuum[64];
    snprintf(vacuum, sizeof vacuum, "PRAGMA incremental_vacuum(%lld)",
             (long long)(now.file_bytes - goal - 1) / page_bytes + 1);
    return sql_execute(sql, vacuum, failure);
}

bool retention_apply(struct sql *sql, const struct retention *retention,
                     const struct database_footprint *before, bool *more, struct failure *failure)
{
    struct database_footprint after;
    *more = false;
    bool too_large = false;
    if (!expire_jobs(sql, cutoff_ns(retention->jobs_ns), more, failure) ||
        !expire_summaries(sql, cutoff_ns(retention->summaries_ns), more, failure) ||
        !fit_to_size_limit(sql, retention, before, &too_large, failure) ||
        !retention_measure(sql, &after, failure))
        return false;
    /* A file whose auto_vacuum was turned off by hand cannot shrink, however often it is tried. */
    *more |= too_large &&
             (after.used_bytes != before->used_bytes || after.file_bytes != before->file_bytes);
    return true;
}
