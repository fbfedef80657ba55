/*
 * Answers a GetProfile. The period is cut into whole days, the hours beside them, the minutes
 * beside those, and single jobs at the very ends. Where a finer tier has been removed or is too
 * costly to read, the whole minute, hour or day is counted, and the answer gives the wider period.
 */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/history/reader/caveat.h"
#include "daemon/history/reader/grouping.h"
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

/* A profile while it is being counted. */
struct profile_builder {
    struct selection selection;
    struct grouping grouping;
    struct profile_period counted;
    struct answer_sources sources;
};

static struct selection part_of(const struct profile_builder *builder, struct profile_period part)
{
    struct selection selection = builder->selection;
    selection.since_ns = part.since_ns;
    selection.until_ns = part.until_ns;
    return selection;
}

/* ---- Counting ---- */

static bool count_period(struct profile_builder *builder, enum tier tier,
                         struct profile_period part, struct failure *failure)
{
    if (part.since_ns >= part.until_ns)
        return true;
    builder->sources.since_ns[tier] = MIN(builder->sources.since_ns[tier], part.since_ns);
    builder->counted.since_ns = MIN(builder->counted.since_ns, part.since_ns);
    builder->counted.until_ns = MAX(builder->counted.until_ns, part.until_ns);
    struct selection selection = part_of(builder, part);
    return grouping_count(&builder->grouping, &selection, tier, failure);
}

/* Sets `*can` to whether the tier still has all of `part`, and is cheap enough to read there. */
static bool can_answer(const struct profile_builder *builder, enum tier tier,
                       struct profile_period part, bool *can, struct failure *failure)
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
    struct selection selection = part_of(builder, part);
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
static bool count_or_defer(struct profile_builder *builder, enum tier tier,
                           struct profile_period piece, struct profile_remainder *later,
                           struct failure *failure)
{
    bool can_defer = false;
    if (piece.since_ns >= piece.until_ns)
        return true;
    if (!can_answer(builder, tier - 1, piece, &can_defer, failure))
        return false;
    if (can_defer) {
        later->parts[later->count++] = piece;
        return true;
    }
    struct profile_period whole = {tier_round_down(tier, piece.since_ns),
                                   tier_round_up(tier, piece.until_ns)};
    return count_period(builder, tier, whole, failure);
}

static bool count_part(struct profile_builder *builder, enum tier tier, struct profile_period part,
                       struct profile_remainder *later, struct failure *failure)
{
    struct profile_period inner = {tier_round_up(tier, part.since_ns),
                                   tier_round_down(tier, part.until_ns)};
    if (inner.since_ns > inner.until_ns)
        return count_or_defer(builder, tier, part, later, failure);
    struct profile_period head = {part.since_ns, inner.since_ns};
    struct profile_period tail = {inner.until_ns, part.until_ns};
    return count_period(builder, tier, inner, failure) &&
           count_or_defer(builder, tier, head, later, failure) &&
           count_or_defer(builder, tier, tail, later, failure);
}

static enum tier coarsest_tier(const struct profile_builder *builder)
{
    const Xpud__JobFilter *filter = builder->selection.filter;
    if (filter->label && filter->label[0])
        return TIER_JOBS;
    if (filter->client || filter->pid || builder->grouping.key == XPUD__PROFILE_KEY__BY_CLIENT)
        return TIER_HOURS;
    return TIER_DAYS;
}

static bool count_all(struct profile_builder *builder, struct failure *failure)
{
    struct profile_remainder now = {{builder->counted},
                                    builder->counted.since_ns < builder->counted.until_ns};
    for (int tier = (int)coarsest_tier(builder); now.count > 0; tier--) {
        struct profile_remainder later = {0};
        for (size_t i = 0; i < now.count; i++) {
            if (!count_part(builder, (enum tier)tier, now.parts[i], &later, failure))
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
    struct profile_builder builder = {
        .selection = selection_make(history, query->filter),
        .grouping.key = query->key,
    };
    builder.counted =
        (struct profile_period){builder.selection.since_ns, builder.selection.until_ns};
    for (enum tier tier = TIER_JOBS; tier < TIER_COUNT; tier++)
        builder.sources.since_ns[tier] = END_OF_TIME_NS;
    builder.sources.only_single_jobs = coarsest_tier(&builder) == TIER_JOBS;

    size_t limit = query->limit ? query->limit : LIMIT_PROFILE_ROWS;
    bool done = count_all(&builder, failure);
    struct selection counted = part_of(&builder, builder.counted);
    done = done && caveat_make(&counted, &builder.sources, &profile->caveat, failure) &&
           grouping_make_rows(&builder.grouping, limit, profile, failure);
    grouping_fini(&builder.grouping);
    bool ends_later = builder.counted.until_ns != builder.selection.until_ns;
    profile->since_ns = builder.counted.since_ns;
    profile->until_ns = ends_later ? builder.counted.until_ns : builder.selection.filter->until_ns;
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
