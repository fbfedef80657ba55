/* Adds up jobs and summaries by a profile's key, and makes the profile's rows. */
#pragma once

#include "daemon/history/reader/selection.h"

struct grouping {
    Xpud__ProfileKey key;
    bool counts_batches; /* only where no row can hold both a batch and its jobs */
    void *tree;          /* of tsearch */
    struct group *newest;
    size_t count;
    size_t bytes;
};

bool grouping_knows_key(Xpud__ProfileKey key);

/* Counts the selection from one tier, on whose periods its ends must lie. */
bool grouping_count(struct grouping *grouping, const struct selection *selection, enum tier tier,
                    struct failure *failure);

/* Sets `rows` and `more_rows`. */
bool grouping_make_rows(const struct grouping *grouping, size_t limit, Xpud__Profile *profile,
                        struct failure *failure);

void grouping_fini(struct grouping *grouping);
