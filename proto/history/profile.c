/* Answers a GetProfile. */
#include <stdlib.h>

#include "proto/file.h"
#include "proto/history/grouping.h"
#include "proto/limits.h"

static bool count(struct grouping *grouping, const struct selection *selection,
                  Xpud__Profile *profile, struct failure *failure)
{
    profile->since_ns = selection->filter->since_ns;
    profile->until_ns = selection->filter->until_ns;
    return grouping_count(grouping, selection, TIER_JOBS, failure);
}

bool history_check_profile(const Xpud__GetProfile *query, struct failure *failure)
{
    if (query->limit > LIMIT_PROFILE_ROWS)
        return fail(failure, LIMIT, "a profile has at most %d rows, not %u", LIMIT_PROFILE_ROWS,
                    query->limit);
    if (!grouping_knows_key(query->key))
        return fail(failure, UNSUPPORTED, "a profile cannot be made by the key %d", query->key);
    return selection_check(query->filter, failure);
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
    struct selection selection = selection_make(history, query->filter);
    struct grouping grouping = {.key = query->key};
    size_t limit = query->limit ? query->limit : LIMIT_PROFILE_ROWS;
    bool done = count(&grouping, &selection, profile, failure) &&
                grouping_make_rows(&grouping, limit, profile, failure);
    grouping_fini(&grouping);
    if (done)
        return profile;
    message_free(profile);
    return NULL;
}
