/* Adds up jobs and summaries by a profile's key, and makes the profile's rows. */
#pragma once

#include "daemon/history/reader/selection.h"

struct grouping {
    Xpud__ProfileKey key;
    /* Whether a batch adds to the count: only if it cannot share a row with its own jobs. */
    bool counts_batches;
    void *tree; /* the groups by key, for tsearch */
    struct profile_group *newest;
    size_t count;
    size_t bytes;
};

bool grouping_knows_key(Xpud__ProfileKey key);

/*
 * Adds the selected jobs, as one tier has them, to the groups. The selection's period must start
 * and end on boundaries of that tier.
 */
bool grouping_count(struct grouping *grouping, const struct selection *selection, enum tier tier,
                    struct failure *failure);

/*
 * Sets the profile's `rows`, with the most device time first, and `more_rows` to how many groups
 * did not fit in `limit`.
 */
bool grouping_make_rows(const struct grouping *grouping, size_t limit, Xpud__Profile *profile,
                        struct failure *failure);

void grouping_fini(struct grouping *grouping);
