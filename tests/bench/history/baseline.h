/* What one would write with SQLite alone. */
#pragma once

#include "daemon/history/sql.h"
#include "tests/bench/history/workload.h"

/* Prepared INSERTs into one wide table of a new file, as durable as xpud's own. */
bool baseline_insert(const char *path, struct workload *workload, uint64_t jobs,
                     struct failure *failure);

/*
 * A GROUP BY over the view `jobs`, with no percentiles. It fails unless each group's count, total
 * and maximum are the profile's. The query is by kernel, client or label, and may have a period.
 */
bool baseline_check_profile(const char *path, const Xpud__GetProfile *query,
                            const Xpud__Profile *profile, struct failure *failure);
