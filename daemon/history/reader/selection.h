/*
 * The jobs that a filter picks, as SQL. The filter's texts are always bound, never pasted.
 *
 * Scans go in short steps, each a transaction of its own: one long transaction would keep the
 * writer from reusing its log.
 */
#pragma once

#include "daemon/history/reader/reader.h"

/* A condition on the column `tenant`, in which an empty name stands for any tenant. */
#define OF_COVERED_TENANTS \
    "(tenant = '' OR (tenant = ifnull(:only_tenant, tenant) AND :tenant IN ('', tenant)))"

/* For after FROM: the minutes of the selection's tenants that touch its period. */
#define MINUTES_OF_PERIOD \
    "minutes WHERE start_ns > :since - 60000000000 AND start_ns < :until AND " OF_COVERED_TENANTS

struct selection {
    struct history *history;
    const Xpud__JobFilter *filter;
    int64_t since_ns; /* both from 0 to END_OF_TIME_NS */
    int64_t until_ns;
};

/* The tables besides `r` that a scan's columns come from. */
enum {
    JOIN_ORIGIN = 1 << 0, /* o */
    JOIN_KERNEL = 1 << 1, /* k */
    JOIN_KIND = 1 << 2,   /* kind */
    JOIN_STATUS = 1 << 3, /* status */
};

struct scan {
    const char *columns;
    unsigned joins;
    sql_row_fn *take_row;
    void *data;
};

/* `filter` may be NULL for both. */
bool selection_check(const Xpud__JobFilter *filter, struct failure *failure);
struct selection selection_make(struct history *history, const Xpud__JobFilter *filter);

bool selection_has_one_tenant(const struct selection *selection);

/* Single jobs, from the id `top` backwards, until `limit` have been taken. */
bool selection_scan_jobs(const struct selection *selection, const struct scan *scan, int64_t top,
                         uint64_t limit, struct failure *failure);

/* The tier's summaries that start in the selection's period. They know nothing of labels. */
bool selection_scan_summaries(const struct selection *selection, const struct scan *scan,
                              enum tier tier, struct failure *failure);

/* Runs a query of one number, in which :since and :until are the selection's period. */
bool selection_get(const struct selection *selection, const char *text, int64_t *value,
                   struct failure *failure);

/* The same for a query of any columns. */
bool selection_for_each(const struct selection *selection, const char *text, sql_row_fn *take,
                        void *data, struct failure *failure);
