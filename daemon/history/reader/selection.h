/*
 * Turns a filter of jobs into SQL, and scans the jobs or summaries that match. The filter's texts
 * are always bound as parameters, never pasted into the SQL.
 *
 * Scans go in short steps, each a transaction of its own: one long transaction would keep the
 * writer from reusing its write-ahead log.
 */
#pragma once

#include "daemon/history/reader/reader.h"

/*
 * An SQL condition: the column `tenant` is one of the tenants that the selection covers. An empty
 * name, in the column or in the filter, stands for any tenant.
 */
#define OF_COVERED_TENANTS \
    "(tenant = '' OR (tenant = ifnull(:only_tenant, tenant) AND :tenant IN ('', tenant)))"

/* SQL to follow FROM: the rows of `minutes` that overlap the selection's period and tenants. */
#define MINUTES_OF_PERIOD \
    "minutes WHERE start_ns > :since - 60000000000 AND start_ns < :until AND " OF_COVERED_TENANTS

struct selection {
    struct history *history;
    const Xpud__JobFilter *filter;
    int64_t since_ns; /* both from 0 to END_OF_TIME_NS */
    int64_t until_ns;
};

/*
 * The tables that a scan can join to the one being scanned, which SQL calls `r`. The comment beside
 * each gives its alias.
 */
enum {
    JOIN_ORIGIN = 1 << 0, /* o */
    JOIN_KERNEL = 1 << 1, /* k */
    JOIN_KIND = 1 << 2,   /* kind */
    JOIN_STATUS = 1 << 3, /* status */
};

/*
 * The columns that a scan selects, the joins that they need, and the function that gets each row.
 */
struct selection_scan {
    const char *columns;
    unsigned joins;
    sql_row_fn *take_row;
    void *data;
};

/* Check a filter against the limits, and make a selection of it. A NULL filter selects all jobs. */
bool selection_check(const Xpud__JobFilter *filter, struct failure *failure);
struct selection selection_make(struct history *history, const Xpud__JobFilter *filter);

bool selection_has_one_tenant(const struct selection *selection);

/* Scans the selected single jobs from the id `top` downwards, until `limit` have been taken. */
bool selection_scan_jobs(const struct selection *selection, const struct selection_scan *scan,
                         int64_t top, uint64_t limit, struct failure *failure);

/*
 * Scans the tier's summaries that start in the selection's period. Summaries have no labels, so the
 * filter must not have one.
 */
bool selection_scan_summaries(const struct selection *selection, const struct selection_scan *scan,
                              enum tier tier, struct failure *failure);

/* Runs a query that gives one number. It may use :since, :until and the filter's parameters. */
bool selection_get(const struct selection *selection, const char *text, int64_t *value,
                   struct failure *failure);

/* Runs a query as selection_get does, and calls `take` for each row. */
bool selection_for_each(const struct selection *selection, const char *text, sql_row_fn *take,
                        void *data, struct failure *failure);
