/*
 * Removes the oldest entries of chosen tenants, with the names that only those entries used. It
 * records for each tenant the time from which its history is still complete. retention.c chooses
 * what to remove.
 */
#pragma once

#include "daemon/history/store/holdings.h"

/*
 * Goes through the single jobs by id, and removes those of the tenants whose holding has
 * `loses_jobs` set. Stops after `most_bytes`, and then sets `*more`; or at the first job submitted
 * at `before_ns` or later.
 */
bool removal_take_jobs(struct sql *sql, struct holdings *holdings, int64_t most_bytes,
                       int64_t before_ns, bool *more, struct failure *failure);

/* Removes up to `count` of a tenant's oldest summaries. */
bool removal_take_summaries(struct sql *sql, const char *tenant, enum tier tier, int64_t count,
                            struct failure *failure);

/*
 * Removes up to `count` summaries of any tenant that start before `before_ns`. Sets `*more` if it
 * reached that count.
 */
bool removal_expire_summaries(struct sql *sql, enum tier tier, int64_t before_ns, int64_t count,
                              bool *more, struct failure *failure);
