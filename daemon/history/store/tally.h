/* Each tenant's own part of the history's statistics, which is all that it may see of them. */
#pragma once

#include "daemon/history/store/batch.h"

struct tally {
    struct tenant_key key; /* first, because the tree is searched with a bare key */
    uint64_t rows_written;
    uint64_t rows_dropped;
    uint64_t size_bytes;
    char text[];
};

/* Zeroed, it is empty. */
struct tallies {
    void *tree; /* of tsearch */
};

/* Adds the tenant if it is new. NULL when out of memory. */
struct tally *tallies_get(struct tallies *tallies, const struct tenant_key *key);

void tallies_fini(struct tallies *tallies);
