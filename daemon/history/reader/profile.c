/*
 * Answers a GetProfile. The period is cut into whole days, the hours beside them, the minutes
 * beside those, and single jobs at the very ends. Where a finer tier has been removed or is too
 * costly to read, the whole minute, hour or day is counted, and the answer gives the wider period.
 *
 * Summaries have no labels and no single durations, so a question about those reads single jobs.
 * Jobs that were only counted are the exception: they have nothing but summaries, with their label.
 */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/history/reader/caveat.h"
#include "daemon/history/reader/grouping.h"
#include "daemon/history/reader/profile_rows.h"
#include "proto/base/util.h"
#include "proto/limits.h"

/* The most single jobs that are read to count part of a minute. */
#define CHEAP_JOBS 500000

struct profile_period {
    int64_t since_ns;
    int64_t until_ns;
};

/* What is still to be counted: at first the whole period, and then at most its two ends. */
struct profile_remainder {
    struct profile_period parts[2];
    size_t count;
};

/* At each end of the period, a tier reads its whole periods and at most one that it widens. */
#define MAX_READINGS (4 * TIER_COUNT)

/* What a profile is counted from. */
struct profile_plan {
    struct selection selection;
    Xpud__ProfileKey key;
    struct profile_period counted;
    struct answer_sources sources;
    struct profile_reading {
        enum tier tier;
        struct selection selection;
    } readings[MAX_READINGS];
    size_t reading_count;
};

static struct selection part_of(const struct profile_plan *plan, struct profile_period part)
{
    struct selection selection = plan->selection;
    selection.since_ns = part.since_ns;
    selection.until_ns = part.until_ns;
    return selection;
}

/* ---- Choosing what to read ---- */

static void plan_reading(struct profile_plan *plan, enum tier tier, struct profile_period part)
{
    if (part.since_ns >= part.until_ns || (tier == TIER_JOBS && plan->selection.only_counted))
        return;
    plan->sources.since_ns[tier] = MIN(plan->sources.since_ns[tier], part.since_ns);
    plan->counted.since_ns = MIN(plan->counted.since_ns, part.since_ns);
    plan->counted.until_ns = MAX(plan->counted.until_ns, part.until_ns);
    plan->readings[plan->reading_count++] = (struct profile_reading){tier, part_of(plan, part)};
}

/* Sets `*can` to whether the tier still has all of `part`, and is cheap enough to read there. */
static bool can_answer(const struct profile_plan *plan, enum tier tier, struct profile_period part,
                       bool *can, struct failure *failure)
{
    struct selection selection = part_of(plan, part);
    bool lacks_rows = false;
    if (tier == TIER_JOBS && !selection_has_counted_jobs(&selection, &lacks_rows, failure))
        return false;
    *can = !lacks_rows;
    if (lacks_rows || (tier == TIER_JOBS && selection.only_counted))
        return true;

    int64_t whole_since_ns = 0;
    int64_t unfit = 0;
    char removals[256];
    char minutes[512];
    snprintf(removals, sizeof removals,
             "SELECT max(whole_since_ns) FROM holdings WHERE tier = %d AND " OF_COVERED_TENANTS,
             tier);
    snprintf(minutes, sizeof minutes,
             "SELECT max(dropped) > 0 OR max(last_job) - min(first_job) > %d "
             "FROM " MINUTES_OF_PERIOD,
             CHEAP_JOBS);
    if (!selection_get(&selection, removals, &whole_since_ns, failure) ||
        (tier == TIER_JOBS && !selection_get(&selection, minutes, &unfit, failure)))
        return false;
    *can = whole_since_ns <= part.since_ns && !unfit;
    return true;
}

/*
 * Handles a piece of one of the tier's periods. The piece is left in `later` for the next finer
 * tier if that can count it, and otherwise this tier's whole period is counted.
 */
static bool plan_or_defer(struct profile_plan *plan, enum tier tier, struct profile_period piece,
                          struct profile_remainder *later, struct failure *failure)
{
    bool can_defer = false;
    if (piece.since_ns >= piece.until_ns)
        return true;
    if (!can_answer(plan, tier - 1, piece, &can_defer, failure))
        return false;
    if (can_defer) {
        later->parts[later->count++] = piece;
        return true;
    }
    struct profile_period whole = {tier_round_down(tier, piece.since_ns),
                                   tier_round_up(tier, piece.until_ns)};
    plan_reading(plan, tier, whole);
    return true;
}

static bool plan_part(struct profile_plan *plan, enum tier tier, struct profile_period part,
                      struct profile_remainder *later, struct failure *failure)
{
    struct profile_period inner = {tier_round_up(tier, part.since_ns),
                                   tier_round_down(tier, part.until_ns)};
    if (inner.since_ns > inner.until_ns)
        return plan_or_defer(plan, tier, part, later, failure);
    struct profile_period head = {part.since_ns, inner.since_ns};
    struct profile_period tail = {inner.until_ns, part.until_ns};
    plan_reading(plan, tier, inner);
    return plan_or_defer(plan, tier, head, later, failure) &&
           plan_or_defer(plan, tier, tail, later, failure);
}

static bool plan_tiers(struct profile_plan *plan, enum tier coarsest, struct failure *failure)
{
    struct profile_remainder now = {{plan->counted},
                                    plan->counted.since_ns < plan->counted.until_ns};
    for (int tier = (int)coarsest; now.count > 0; tier--) {
        struct profile_remainder later = {0};
        for (size_t i = 0; i < now.count; i++) {
            if (!plan_part(plan, (enum tier)tier, now.parts[i], &later, failure))
                return false;
        }
        now = later;
    }
    return true;
}

static bool plan_profile(struct profile_plan *plan, struct failure *failure)
{
    struct selection *selection = &plan->selection;
    const Xpud__JobFilter *filter = selection->filter;
    bool needs_labels =
        (filter->label && filter->label[0]) || plan->key == XPUD__PROFILE_KEY__BY_LABEL;
    if (!needs_labels && !filter->min_duration_ns) {
        bool needs_clients =
            filter->client || filter->pid || plan->key == XPUD__PROFILE_KEY__BY_CLIENT;
        return plan_tiers(plan, needs_clients ? TIER_HOURS : TIER_DAYS, failure);
    }
    plan->sources.only_single_jobs = true;
    plan->sources.omits_counted_jobs = filter->min_duration_ns > 0;
    if (!plan->sources.omits_counted_jobs &&
        !selection_has_counted_jobs(selection, &selection->only_counted, failure))
        return false;
    if (selection->only_counted && !plan_tiers(plan, TIER_HOURS, failure))
        return false;
    selection->only_counted = false;
    plan_reading(plan, TIER_JOBS, plan->counted);
    return true;
}

/* ---- The answer ---- */

bool history_check_profile(const Xpud__GetProfile *query, struct failure *failure)
{
    if (query->limit > LIMIT_PROFILE_ROWS)
        return fail(failure, LIMIT, "a profile has at most %d rows, not %u", LIMIT_PROFILE_ROWS,
                    query->limit);
    if (!grouping_knows_key(query->key))
        return fail(failure, UNSUPPORTED, "a profile cannot be made by the key %d", query->key);
    return selection_check(query->filter, failure);
}

static bool read_all(const struct profile_plan *plan, struct group_table *table,
                     struct failure *failure)
{
    for (size_t i = 0; i < plan->reading_count; i++) {
        const struct profile_reading *reading = &plan->readings[i];
        if (!grouping_count(table, plan->key, &reading->selection, reading->tier, failure))
            return false;
    }
    return true;
}

static bool count_rows(const struct profile_plan *plan, size_t limit, Xpud__Profile *profile,
                       struct failure *failure)
{
    struct group_table *table = group_table_new();
    if (!table)
        return fail_no_memory(failure);
    bool done = read_all(plan, table, failure) &&
                group_table_end_first_pass(table, limit, failure) &&
                (!table->in_second_pass || read_all(plan, table, failure)) &&
                profile_rows_make(table, plan->key, limit, profile, failure);
    group_table_free(table);
    return done;
}

static bool fill_profile(struct history *history, const Xpud__GetProfile *query,
                         Xpud__Profile *profile, struct failure *failure)
{
    struct profile_plan plan = {
        .selection = selection_make(history, query->filter),
        .key = query->key,
    };
    plan.counted = (struct profile_period){plan.selection.since_ns, plan.selection.until_ns};
    for (enum tier tier = TIER_JOBS; tier < TIER_COUNT; tier++)
        plan.sources.since_ns[tier] = END_OF_TIME_NS;

    size_t limit = query->limit ? query->limit : LIMIT_PROFILE_ROWS;
    bool done = plan_profile(&plan, failure) && count_rows(&plan, limit, profile, failure);
    struct selection counted = part_of(&plan, plan.counted);
    done = done && caveat_make(&counted, &plan.sources, &profile->caveat, failure);
    bool ends_later = plan.counted.until_ns != plan.selection.until_ns;
    profile->since_ns = plan.counted.since_ns;
    profile->until_ns = ends_later ? plan.counted.until_ns : plan.selection.filter->until_ns;
    return done;
}

Xpud__Profile *history_get_profile(struct history *history, const Xpud__GetProfile *query,
                                   struct failure *failure)
{
    if (!history_check_profile(query, failure))
        return NULL;
    Xpud__Profile *profile = malloc(sizeof *profile);
    if (!profile) {
        (void)fail_no_memory(failure);
        return NULL;
    }
    xpud__profile__init(profile);
    bool done = fill_profile(history, query, profile, failure);
    return history_finish_answer(&profile->base, done, failure);
}
