/*
 * Answers a GetProfile. The period is cut into whole days, the hours beside them, the minutes
 * beside those, and single jobs at the very ends. Where a finer tier is gone or too costly, the
 * coarser period is counted whole, and the answer says so.
 */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/history/reader/caveat.h"
#include "daemon/history/reader/grouping.h"
#include "proto/base/util.h"
#include "proto/limits.h"

/* The most single jobs that are read to count part of a minute. */
#define CHEAP_JOBS 500000

struct period {
    int64_t since_ns;
    int64_t until_ns;
};

/* What is still to be counted: at first the whole period, and then at most its two ends. */
struct remainder {
    struct period parts[2];
    size_t count;
};

struct census {
    struct selection selection;
    struct grouping grouping;
    struct period counted;
    struct sources sources;
};

static struct selection part_of(const struct census *census, struct period part)
{
    struct selection selection = census->selection;
    selection.since_ns = part.since_ns;
    selection.until_ns = part.until_ns;
    return selection;
}

/* ---- Counting ---- */

static bool count(struct census *census, enum tier tier, struct period part,
                  struct failure *failure)
{
    if (part.since_ns >= part.until_ns)
        return true;
    census->sources.since_ns[tier] = MIN(census->sources.since_ns[tier], part.since_ns);
    census->counted.since_ns = MIN(census->counted.since_ns, part.since_ns);
    census->counted.until_ns = MAX(census->counted.until_ns, part.until_ns);
    struct selection selection = part_of(census, part);
    return grouping_count(&census->grouping, &selection, tier, failure);
}

static bool can_answer(const struct census *census, enum tier tier, struct period part, bool *can,
                       struct failure *failure)
{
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
    struct selection selection = part_of(census, part);
    if (!selection_get(&selection, removals, &whole_since_ns, failure) ||
        (tier == TIER_JOBS && !selection_get(&selection, minutes, &unfit, failure)))
        return false;
    *can = whole_since_ns <= part.since_ns && !unfit;
    return true;
}

/* For a piece of one of the tier's periods. */
static bool count_or_defer(struct census *census, enum tier tier, struct period piece,
                           struct remainder *later, struct failure *failure)
{
    bool can_defer = false;
    if (piece.since_ns >= piece.until_ns)
        return true;
    if (!can_answer(census, tier - 1, piece, &can_defer, failure))
        return false;
    if (can_defer) {
        later->parts[later->count++] = piece;
        return true;
    }
    struct period whole = {tier_round_down(tier, piece.since_ns),
                           tier_round_up(tier, piece.until_ns)};
    return count(census, tier, whole, failure);
}

static bool count_part(struct census *census, enum tier tier, struct period part,
                       struct remainder *later, struct failure *failure)
{
    struct period inner = {tier_round_up(tier, part.since_ns),
                           tier_round_down(tier, part.until_ns)};
    if (inner.since_ns > inner.until_ns)
        return count_or_defer(census, tier, part, later, failure);
    struct period head = {part.since_ns, inner.since_ns};
    struct period tail = {inner.until_ns, part.until_ns};
    return count(census, tier, inner, failure) &&
           count_or_defer(census, tier, head, later, failure) &&
           count_or_defer(census, tier, tail, later, failure);
}

static enum tier coarsest_tier(const struct census *census)
{
    const Xpud__JobFilter *filter = census->selection.filter;
    if (filter->label && filter->label[0])
        return TIER_JOBS;
    if (filter->client || filter->pid || census->grouping.key == XPUD__PROFILE_KEY__BY_CLIENT)
        return TIER_HOURS;
    return TIER_DAYS;
}

static bool count_all(struct census *census, struct failure *failure)
{
    struct remainder now = {{census->counted}, census->counted.since_ns < census->counted.until_ns};
    for (int tier = (int)coarsest_tier(census); now.count > 0; tier--) {
        struct remainder later = {0};
        for (size_t i = 0; i < now.count; i++) {
            if (!count_part(census, (enum tier)tier, now.parts[i], &later, failure))
                return false;
        }
        now = later;
    }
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

static bool fill_profile(struct history *history, const Xpud__GetProfile *query,
                         Xpud__Profile *profile, struct failure *failure)
{
    struct census census = {
        .selection = selection_make(history, query->filter),
        .grouping.key = query->key,
    };
    census.counted = (struct period){census.selection.since_ns, census.selection.until_ns};
    for (enum tier tier = TIER_JOBS; tier < TIER_COUNT; tier++)
        census.sources.since_ns[tier] = END_OF_TIME_NS;
    census.sources.only_single_jobs = coarsest_tier(&census) == TIER_JOBS;

    size_t limit = query->limit ? query->limit : LIMIT_PROFILE_ROWS;
    bool done = count_all(&census, failure);
    struct selection counted = part_of(&census, census.counted);
    done = done && caveat_make(&counted, &census.sources, &profile->caveat, failure) &&
           grouping_make_rows(&census.grouping, limit, profile, failure);
    grouping_fini(&census.grouping);
    bool ends_later = census.counted.until_ns != census.selection.until_ns;
    profile->since_ns = census.counted.since_ns;
    profile->until_ns = ends_later ? census.counted.until_ns : census.selection.filter->until_ns;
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
