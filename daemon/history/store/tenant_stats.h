/* The history's statistics for each tenant. A tenant may see its own, and no others. */
#pragma once

#include "daemon/history/store/batch.h"

struct tenant_stats {
    struct tenant_key key; /* first, because tsearch is given a bare key */
    uint64_t rows_written;
    uint64_t rows_dropped;
    uint64_t size_bytes;
    char text[];
};

/* A zeroed table is empty. */
struct tenant_stats_table {
    void *tree; /* the entries by key, for tsearch */
};

/* Returns the tenant's entry, which is added if it is new. NULL when out of memory. */
struct tenant_stats *tenant_stats_get(struct tenant_stats_table *table,
                                      const struct tenant_key *key);

void tenant_stats_fini(struct tenant_stats_table *table);
