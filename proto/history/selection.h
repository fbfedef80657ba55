/*
 * The jobs that a filter picks, as SQL. The filter's texts are always bound, never pasted.
 *
 * Scans go in short steps, each a transaction of its own: one long transaction would keep the
 * writer from reusing its log.
 */
#pragma once

#include "proto/history/reader.h"

/* For after FROM: the minutes that touch the selection's period. */
#define MINUTES_OF_PERIOD "minutes WHERE start_ns > :since - 60000000000 AND start_ns < :until"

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
    bool (*take_row)(sqlite3_stmt *select, void *data, struct failure *failure);
    void *data;
};

/* `filter` may be NULL for both. */
bool selection_check(const Xpud__JobFilter *filter, struct failure *failure);
struct selection selection_make(struct history *history, const Xpud__JobFilter *filter);

/* Single jobs, from the id `top` backwards, until `limit` have been taken. */
bool selection_scan_jobs(const struct selection *selection, const struct scan *scan, int64_t top,
                         uint64_t limit, struct failure *failure);

/* The tier's summaries that start in the selection's period. They know nothing of labels. */
bool selection_scan_summaries(const struct selection *selection, const struct scan *scan,
                              enum tier tier, struct failure *failure);

/* Runs a query of one number, in which :since and :until are the selection's period. */
bool selection_get(const struct selection *selection, const char *text, int64_t *value,
                   struct failure *failure);
