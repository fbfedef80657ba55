/*
 * The jobs of one transaction. The loop fills a batch, and the writer then reads it. Each job is
 * counted in its series at once, and gets a row of its own only while there is room.
 *
 * A tenant gets more room only while it holds less than a multiple of what is still free. So a
 * flood stops well before the batch is full, and the rest is there for other tenants.
 */
#pragma once

#include "daemon/history/format.h"
#include "daemon/history/job_record.h"
#include "daemon/history/totals.h"

#define BATCH_SLOTS 16384

/* What a tenant gets when it is alone. All tenants together get twice as many. */
#define BATCH_ROWS 131072

/* A series with fewer rows gets a little more, so a flood spares its tenant's other clients too. */
#define QUIET_SERIES_ROWS 256

/*
 * Past this much in series, a lone tenant's jobs are counted without their names; past twice this,
 * not at all. All tenants together get three times as much.
 */
#define BATCH_SERIES_BYTES (16U << 20)
#define UNNAMED "(other)"

/* Jobs that no series of their own had room for, and the minutes that they lie in. */
struct gap {
    int64_t since_ns;
    int64_t until_ns;
    int64_t unnamed;
    int64_t uncounted;
};

/* One tenant's part of a batch. */
struct batch_tenant {
    struct tenant_key key; /* first, because the tree is searched with a bare key */
    struct batch_tenant *next;
    uint32_t row_count;
    int64_t label_bytes; /* of those rows */
    size_t series_bytes;
    struct gap gap;
    char stored_name[STORED_NAME_BYTES]; /* the writer's note, good for one transaction */
    char text[];
};

/* The jobs of one minute that have the same origin, kernel, kind and status. */
struct series {
    struct series *next; /* in the order in which they were made */
    struct series *next_in_slot;
    uint64_t hash;
    struct batch_tenant *tenant;
    struct job_origin origin;
    const char *kernel;
    enum job_kind kind;
    Xpud__Code status;
    int64_t minute_ns;

    struct totals totals;

    uint32_t row_count;
    uint32_t first_row;
    uint32_t last_row;

    /* The writer's notes, good for one transaction. */
    struct {
        int64_t origin;
        int64_t kernel; /* 0 for none */
        int64_t kind;
        int64_t status;
    } ids;
    char text[];
};

/* Times and sizes are not negative, and no sum of the times overflows. */
struct batch_row {
    const struct series *series;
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
struct batch {
    uint64_t job_count;
    struct batch_row *rows;
    uint32_t row_count;
    uint32_t row_capacity;
    struct series *first_series;
    struct series *last_series;
    size_t series_bytes;
    struct batch_tenant *first_tenant;
    void *tenant_tree; /* of tsearch */
    struct gap gap;    /* of jobs whose tenant there was no memory to note */
    struct series *slots[BATCH_SLOTS];
};

/* Frees what it holds, which leaves it empty. */
void batch_clear(struct batch *batch);

/* Copies what it needs of the record. False if the job got no row. */
bool batch_add(struct batch *batch, const struct job_record *record);

/* Whether jobs of this kind have a size. */
bool batch_kind_has_bytes(enum job_kind kind);
