/*
 * Turns a filter of jobs into SQL. The filter's texts are always bound as parameters, never pasted
 * into the SQL.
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
    bool only_counted; /* of the summaries, only those of jobs that were only counted */
};

/* The tables that a filter has conditions on. The comment beside each gives its alias. */
enum selection_table {
    SELECTION_ROW,    /* r, a job or a summary */
    SELECTION_ORIGIN, /* o */
    SELECTION_KERNEL, /* k */
};

/* Check a filter against the limits, and make a selection of it. A NULL filter selects all jobs. */
bool selection_check(const Xpud__JobFilter *filter, struct failure *failure);
struct selection selection_make(struct history *history, const Xpud__JobFilter *filter);

bool selection_has_one_tenant(const struct selection *selection);

/* Whether the selection's period has a start or an end. */
bool selection_has_period(const struct selection *selection);

/*
 * Appends " AND condition" for each of the filter's conditions on a table, as a scan of the tier
 * needs them. The period is not among them. Summaries have no durations, and only those of counted
 * jobs have labels.
 */
void selection_append_conditions(sqlite3_str *text, const struct selection *selection,
                                 enum selection_table table, enum tier tier);
bool selection_has_conditions(const struct selection *selection, enum selection_table table,
                              enum tier tier);

/* Sets `*has` to whether the period may have jobs that were only counted, and pass the filter. */
bool selection_has_counted_jobs(const struct selection *selection, bool *has,
                                struct failure *failure);

/* Prepares a statement that may use :since, :until and the filter's parameters. */
bool selection_prepare(const struct selection *selection, const char *text, sqlite3_stmt **select,
                       struct failure *failure);

/* Prepares the statement that `builder` holds, as selection_prepare does, and frees `builder`. */
bool selection_prepare_built(const struct selection *selection, sqlite3_str *builder,
                             sqlite3_stmt **select, struct failure *failure);

/* Runs a query that gives one number. It may use what selection_prepare allows. */
bool selection_get(const struct selection *selection, const char *text, int64_t *value,
                   struct failure *failure);

/* Runs a query as selection_get does, and calls `take` for each row. */
bool selection_for_each(const struct selection *selection, const char *text, sql_row_fn *take,
                        void *data, struct failure *failure);
