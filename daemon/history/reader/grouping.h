/* Adds up jobs and summaries by a profile's key. */
#pragma once

#include "daemon/history/reader/group_table.h"
#include "daemon/history/reader/selection.h"

bool grouping_knows_key(Xpud__ProfileKey key);

/*
 * Adds the selected jobs, as one tier has them, to the table. The selection's period must start
 * and end on boundaries of that tier.
 */
bool grouping_count(struct group_table *table, Xpud__ProfileKey key,
                    const struct selection *selection, enum tier tier, struct failure *failure);
