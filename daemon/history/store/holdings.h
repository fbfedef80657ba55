/*
 * How much of the database each tenant holds, from the table `holdings`. The sizes are estimates.
 * They decide whose history is removed at the size limit, while the file's real size decides when.
 */
#pragma once

#include "daemon/history/format.h"

/* The estimated size of a job's row without its label. JOB_BYTES in schema.c must agree. */
#define HOLDING_JOB_BYTES 56

struct holding {
    char *tenant;
    int64_t bytes[TIER_COUNT];
    int64_t total_bytes; /* all tiers, and the names of its clients and kernels */
    int64_t oldest_job;  /* the tenant has no job with a smaller id */

    /*
     * For one call of removal_take_jobs: whether to remove this tenant's jobs, and what was
     * removed.
     */
    bool loses_jobs;
    int64_t removed_bytes;
    int64_t removed_until_ns;
};

/* The tenants that have any job or summary, sorted by name. A zeroed struct is empty. */
struct holdings {
    struct holding *items;
    size_t count;
};

/* Reads the table into an empty `holdings`. Call holdings_fini afterwards, even on failure. */
bool holdings_load(struct holdings *holdings, struct sql *sql, struct failure *failure);
void holdings_fini(struct holdings *holdings);

/* Returns a tenant's holding, or NULL if the tenant holds nothing. */
struct holding *holdings_find(const struct holdings *holdings, const char *tenant);

/* Returns the holding with the most bytes, or NULL if there is none. */
struct holding *holdings_largest(const struct holdings *holdings);

enum tier holding_largest_tier(const struct holding *holding);
