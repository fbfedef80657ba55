/*
 * How much of the database each tenant holds, from the table `holdings`. The sizes are estimates:
 * they decide who gives way at the size limit, and the file's real size decides when.
 */
#pragma once

#include "daemon/history/format.h"

/* A single job without its label. The schema counts the same for the jobs of format 1. */
#define HOLDING_JOB_BYTES 56

struct holding {
    char *tenant;
    int64_t bytes[TIER_COUNT];
    int64_t total_bytes; /* with the names of its clients and kernels */
    int64_t oldest_job;  /* it has no job with a smaller id */

    /* For one removal of single jobs. */
    bool gives_way;
    int64_t removed_bytes;
    int64_t removed_until_ns;
};

/* The tenants that have any job or summary, by name. Zeroed, it is empty. */
struct holdings {
    struct holding *items;
    size_t count;
};

/* Into an empty one. Always follow with holdings_fini. */
bool holdings_load(struct holdings *holdings, struct sql *sql, struct failure *failure);
void holdings_fini(struct holdings *holdings);

/* NULL if the tenant holds nothing. */
struct holding *holdings_find(const struct holdings *holdings, const char *tenant);

/* NULL if there is none. */
struct holding *holdings_largest(const struct holdings *holdings);

enum tier holding_largest_tier(const struct holding *holding);
