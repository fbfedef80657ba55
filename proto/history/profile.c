/*
 * Answers a GetProfile. The period is cut into whole days, the hours beside them, the minutes
 * beside those, and single jobs at the very ends. Where a finer tier is gone or too costly, the
 * coarser period is counted whole, and the answer says so.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/history/grouping.h"
#include "proto/limits.h"
#include "proto/util.h"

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
    int64_t used_since_ns[TIER_COUNT]; /* END_OF_TIME_NS for a tier that was not read */
};

static struct selection part_of(const struct census *census, struct period part)
{
    struct selection selection = census->selection;
    selection.since_ns = part.since_ns;
    selection.until_ns = part.until_ns;
    return selection;
}

static bool get_whole_since(const struct census *census, enum tier tier, int64_t *since_ns,
                            struct failure *failure)
{
    char text[64];
    snprintf(text, sizeof text, "SELECT whole_since_ns FROM tiers WHERE tier = %d", tier);
    return selection_get(&census->selection, text, since_ns, failure);
}

/* ---- Counting ---- */

static bool count(struct census *census, enum tier tier, struct period part,
                  struct failure *failure)
{
    if (part.since_ns >= part.until_ns)
        return true;
    census->used_since_ns[tier] = MIN(census->used_since_ns[tier], part.since_ns);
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
    char text[256];
    snprintf(text, sizeof text,
             "SELECT dropped > 0 OR last_job - first_job > %d FROM " MINUTES_OF_PERIOD, CHEAP_JOBS);
    struct selection selection = part_of(census, part);
    if (!get_whole_since(census, tier, &whole_since_ns, failure) ||
        (tier == TIER_JOBS && !selection_get(&selection, text, &unfit, failure)))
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

/* ---- What may be missing ---- */

static void begin_clause(sqlite3_str *caveat)
{
    if (sqlite3_str_length(caveat) > 0)
        sqlite3_str_appendall(caveat, "; ");
}

/* It is asked after the counting, during which the writer may have removed more. */
static bool note_removals(const struct census *census, sqlite3_str *caveat, struct failure *failure)
{
    static const char *const subjects[TIER_COUNT] = {"single jobs", "counts by minute",
                                                     "counts by client", "counts"};
    for (enum tier tier = TIER_JOBS; tier < TIER_COUNT; tier++) {
        int64_t whole_since_ns = 0;
        if (!get_whole_since(census, tier, &whole_since_ns, failure))
            return false;
        if (whole_since_ns <= census->used_since_ns[tier])
            continue;
        time_t seconds = whole_since_ns / (int64_t)NS_PER_S;
        struct tm parts;
        char date[32] = "";
        if (gmtime_r(&seconds, &parts))
            strftime(date, sizeof date, "%Y-%m-%d %H:%M UTC", &parts);
        begin_clause(caveat);
        sqlite3_str_appendf(caveat, "%s from before %s have been removed", subjects[tier], date);
    }
    return true;
}

static bool note_losses(const struct census *census, sqlite3_str *caveat, struct failure *failure)
{
    static const struct {
        const char *query;
        const char *clause;
        bool only_with_label;
    } losses[] = {
        {"SELECT max(dropped) FROM " MINUTES_OF_PERIOD,
         "labels are kept only with single jobs, and some of this period were dropped", true},
        {"SELECT max(unnamed) FROM gaps WHERE since_ns < :until AND until_ns > :since",
         "while the database lagged, some jobs were counted under the kernel and program (other)",
         false},
        {"SELECT max(uncounted) FROM gaps WHERE since_ns < :until AND until_ns > :since",
         "while the database lagged, some jobs were not counted", false},
    };
    struct selection selection = part_of(census, census->counted);
    for (size_t i = 0; i < LENGTH(losses); i++) {
        int64_t lost = 0;
        if (losses[i].only_with_label && coarsest_tier(census) != TIER_JOBS)
            continue;
        if (!selection_get(&selection, losses[i].query, &lost, failure))
            return false;
        if (lost > 0) {
            begin_clause(caveat);
            sqlite3_str_appendall(caveat, losses[i].clause);
        }
    }
    return true;
}

static bool set_caveat(const struct census *census, Xpud__Profile *profile, struct failure *failure)
{
    sqlite3_str *caveat = sqlite3_str_new(NULL);
    if (census->selection.history->is_behind)
        sqlite3_str_appendall(caveat, "the latest jobs are missing until the database can be "
                                      "written again");
    bool done = note_removals(census, caveat, failure) && note_losses(census, caveat, failure) &&
                (sqlite3_str_errcode(caveat) == SQLITE_OK || fail_no_memory(failure));
    if (done && sqlite3_str_length(caveat) > 0) {
        profile->caveat = strdup(sqlite3_str_value(caveat));
        done = profile->caveat || fail_no_memory(failure);
    }
    sqlite3_free(sqlite3_str_finish(caveat));
    return done;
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
        census.used_since_ns[tier] = END_OF_TIME_NS;

    size_t limit = query->limit ? query->limit : LIMIT_PROFILE_ROWS;
    bool done = count_all(&census, failure) && set_caveat(&census, profile, failure) &&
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
