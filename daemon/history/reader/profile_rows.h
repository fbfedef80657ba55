/* Makes a profile's rows from its groups. */
#pragma once

#include "daemon/history/reader/group_table.h"

/*
 * Sorts the table's groups, and sets the profile's `rows`, with the most device time first. Sets
 * `more_rows` and `more_total_ns` for the groups that did not fit in `limit`.
 */
bool profile_rows_make(struct group_table *table, Xpud__ProfileKey by, size_t limit,
                       Xpud__Profile *profile, struct failure *failure);
