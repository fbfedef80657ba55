/*
 * Removes the oldest entries of chosen tenants, with the names that only they used, and notes for
 * each tenant the time from which its history is still whole. retention.c does the choosing.
 */
#pragma once

#include "daemon/history/store/holdings.h"

/*
 * Goes through the single jobs by id, and removes those of the tenants that give way. It stops
 * after `most_bytes`, which sets `more`, or at the first job submitted at `before_ns` or later.
 */
bool removal_take_jobs(struct sql *sql, struct holdings *holdings, int64_t most_bytes,
                       int64_t before_ns, bool *more, struct failure *failure);

/* Removes up to `count` of a tenant's oldest summaries. */
bool removal_take_summaries(struct sql *sql, const char *tenant, enum tier tier, int64_t count,
                            struct failure *failure);

/* Removes anyone's summaries that start before `before_ns`, or `count` of them and sets `more`. */
bool removal_expire_summaries(struct sql *sql, enum tier tier, int64_t before_ns, int64_t count,
                              bool *more, struct failure *failure);
