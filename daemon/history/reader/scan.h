/*
 * Reads the jobs or summaries that a selection has, which SQL calls `r`. Scans go in short steps,
 * each a transaction of its own: one long transaction would keep the writer from reusing its
 * write-ahead log.
 */
#pragma once

#include "daemon/history/reader/selection.h"

/* The rows that a scan returns: an SQL query that ends where WHERE belongs, and who gets them. */
struct scan_output {
    const char *query;
    sql_row_fn *take_row;
    void *data;
};

/* Returns the selected single jobs from the id `top` downwards, until `limit` have been taken. */
bool scan_newest_jobs(const struct selection *selection, const struct scan_output *output,
                      int64_t top, uint64_t limit, struct failure *failure);

/*
 * Evaluates the SQL expression `action`, which must give NULL and may use MEMO, for each selected
 * job, or for each of the tier's summaries that starts in the period. The order is not defined.
 * A row is skipped, before the filter is tried, unless the SQL expression `first_check` is true.
 */
bool scan_all(const struct selection *selection, enum tier tier, const char *first_check,
              const char *action, struct failure *failure);
