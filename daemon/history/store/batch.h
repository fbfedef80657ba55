/*
 * The jobs of one database transaction. The supervisor's loop fills a batch, and the writer thread
 * then reads it. Each job is counted at once in its series, the running summary of similar jobs in
 * the same minute. It also gets a row of its own while there is room.
 *
 * A tenant gets more room only while it holds less than a multiple of what is still free. So one
 * tenant's flood of jobs stops well before the batch is full, and the rest is there for the others.
 */
#pragma once

#include "daemon/history/format.h"
#include "daemon/history/job_record.h"
#include "daemon/history/totals.h"

#define BATCH_SLOTS 16384

/* The rows that a tenant gets when it is alone. All tenants together get twice as many. */
#define BATCH_ROWS 131072

/*
 * A series with fewer rows than this may go a little past its tenant's limit, so that one client's
 * flood of jobs leaves rows for the tenant's other clients.
 */
#define QUIET_SERIES_ROWS 256

/*
 * Once a lone tenant's series take this many bytes, its further jobs are counted without their
 * client, program and kernel; at twice this, not at all. All tenants together get three times as
 * much.
 */
#define BATCH_SERIES_BYTES (16U << 20)
#define UNNAMED "(other)"

/*
 * Counts the jobs that found no room for a series of their own, and the period that they lie in.
 * `unnamed` jobs were counted under UNNAMED, and `uncounted` ones not at all.
 */
struct batch_gap {
    int64_t since_ns;
    int64_t until_ns;
    int64_t unnamed;
    int64_t uncounted;
};

/* One tenant's part of a batch. */
struct batch_tenant {
    struct tenant_key key; /* first, because tsearch is given a bare key */
    struct batch_tenant *next;
    uint32_t row_count;
    int64_t label_bytes; /* of those rows */
    size_t series_bytes;
    struct batch_gap gap;
    /* The name in the database; the writer sets it in each transaction. */
    char stored_name[STORED_NAME_BYTES];
    char text[];
};

/* The jobs of one minute that have the same origin, kernel, kind and status. */
struct batch_series {
    struct batch_series *next; /* in the order in which they were made */
    struct batch_series *next_in_slot;
    uint64_t hash;
    struct batch_tenant *tenant;
    struct job_origin origin;
    bool counted;      /* its jobs came as counts, and have no rows */
    const char *label; /* empty unless `counted` */
    const char *kernel;
    enum job_kind kind;
    Xpud__Code status;
    int64_t minute_ns;

    struct job_totals totals;

    uint32_t row_count;
    uint32_t first_row;
    uint32_t last_row;

    /* The database's ids for this series' names. The writer sets them in each transaction. */
    struct {
        int64_t origin;
        int64_t kernel; /* 0 for none */
        int64_t kind;
        int64_t status;
    } ids;
    char text[];
};

/* A job that gets a row. Times and sizes are not negative, and no sum of the times overflows. */
struct batch_row {
    const struct batch_series *series;
    uint64_t queue;
    uint64_t global[3];
    int64_t bytes;
    int64_t submitted_ns;
    int64_t started_ns;
    int64_t duration_ns;
    uint32_t local[3];
    bool measured;
    char label[LIMIT_LABEL_BYTES + 1];
};

/* A zeroed batch is empty. */
struct store_batch {
    uint64_t job_count;
    struct batch_row *rows;
    uint32_t row_count;
    uint32_t row_capacity;
    struct batch_series *first_series;
    struct batch_series *last_series;
    size_t series_bytes;
    struct batch_tenant *first_tenant;
    void *tenant_tree;    /* the tenants by key, for tsearch */
    struct batch_gap gap; /* for jobs whose batch_tenant could not be allocated */
    struct batch_series *slots[BATCH_SLOTS];
};

/* Frees the batch's contents, and leaves it empty. */
void batch_clear(struct store_batch *batch);

/* Adds a job, copying what is needed of the record. Returns false if its row was dropped. */
bool batch_add(struct store_batch *batch, const struct job_record *record);

/* Whether jobs of this kind have a size. */
bool batch_kind_has_bytes(enum job_kind kind);
