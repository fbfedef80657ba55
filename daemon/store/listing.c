/*
 * A search goes backwards through windows of ids, each in a transaction of its own: one long
 * transaction would keep the writer from reusing its log.
 */
#include "daemon/store/listing.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/store/schema.h"
#include "proto/text.h"
#include "proto/util.h"

#define WINDOW_IDS 65536

/* In the order of SCHEMA_JOB_COLUMNS. */
enum column {
    COLUMN_ID,
    COLUMN_TENANT,
    COLUMN_CLIENT,
    COLUMN_PID,
    COLUMN_PROGRAM,
    COLUMN_DEVICE,
    COLUMN_DEVICE_UUID,
    COLUMN_DEVICE_NAME,
    COLUMN_QUEUE,
    COLUMN_KIND,
    COLUMN_KERNEL,
    COLUMN_STATUS,
    COLUMN_BYTES,
    COLUMN_GLOBAL,
    COLUMN_LOCAL = COLUMN_GLOBAL + 3,
    COLUMN_SUBMITTED = COLUMN_LOCAL + 3,
    COLUMN_STARTED,
    COLUMN_ENDED,
    COLUMN_DURATION,
};

/* The highest id up to ?1 that may be wanted. Stretches in which a tenant was away are skipped. */
static const char top_of_all[] = "SELECT max(id) FROM job_rows WHERE id <= ?1";
static const char top_of_tenant[] =
    "SELECT min(max(last_job), (SELECT max(id) FROM job_rows WHERE id <= ?1)) "
    "FROM origins WHERE tenant = ?2 AND first_job <= ?1";

/* A tenant's rows are picked before the view's joins, which cost more than reading a row. */
static const char window_of_all[] =
    "SELECT " SCHEMA_JOB_COLUMNS " FROM jobs WHERE id <= ?1 AND id > ?3 ORDER BY id DESC";
static const char window_of_tenant[] =
    "SELECT " SCHEMA_JOB_COLUMNS " FROM jobs WHERE id IN ("
    "  SELECT id FROM job_rows WHERE id <= ?1 AND id > ?3 AND origin IN ("
    "    SELECT id FROM origins WHERE tenant = ?2 AND first_job <= ?1 AND last_job > ?3)"
    "  ORDER BY id DESC LIMIT ?4) "
    "ORDER BY id DESC";

/* A row and all that it points to, in one allocation. */
struct row {
    Xpud__JobRow message;
    uint64_t global[3];
    uint32_t local[3];
    char text[];
};

static const struct {
    enum column column;
    size_t offset;
} text_fields[] = {
    {COLUMN_TENANT, offsetof(Xpud__JobRow, tenant)},
    {COLUMN_PROGRAM, offsetof(Xpud__JobRow, program)},
    {COLUMN_DEVICE_UUID, offsetof(Xpud__JobRow, device_uuid)},
    {COLUMN_DEVICE_NAME, offsetof(Xpud__JobRow, device_name)},
    {COLUMN_KIND, offsetof(Xpud__JobRow, kind)},
    {COLUMN_KERNEL, offsetof(Xpud__JobRow, kernel)},
    {COLUMN_STATUS, offsetof(Xpud__JobRow, status)},
};

static bool is_known(sqlite3_stmt *select, int column)
{
    return sqlite3_column_type(select, column) != SQLITE_NULL;
}

static void read_numbers(sqlite3_stmt *select, struct row *row)
{
    Xpud__JobRow *job = &row->message;
    job->id = (uint64_t)sqlite3_column_int64(select, COLUMN_ID);
    job->client = (uint64_t)sqlite3_column_int64(select, COLUMN_CLIENT);
    job->pid = (uint32_t)sqlite3_column_int64(select, COLUMN_PID);
    job->device = (uint32_t)sqlite3_column_int64(select, COLUMN_DEVICE);
    job->queue = (uint64_t)sqlite3_column_int64(select, COLUMN_QUEUE);
    job->bytes = (uint64_t)sqlite3_column_int64(select, COLUMN_BYTES);
    job->n_global = is_known(select, COLUMN_GLOBAL) ? 3 : 0;
    job->n_local = is_known(select, COLUMN_LOCAL) ? 3 : 0;
    job->global = row->global;
    job->local = row->local;
    for (int i = 0; i < 3; i++) {
        row->global[i] = (uint64_t)sqlite3_column_int64(select, COLUMN_GLOBAL + i);
        row->local[i] = (uint32_t)sqlite3_column_int64(select, COLUMN_LOCAL + i);
    }
    job->submitted_ns = sqlite3_column_int64(select, COLUMN_SUBMITTED);
    job->measured = is_known(select, COLUMN_DURATION);
    job->started_ns = sqlite3_column_int64(select, COLUMN_STARTED);
    job->ended_ns = sqlite3_column_int64(select, COLUMN_ENDED);
    job->duration_ns = (uint64_t)sqlite3_column_int64(select, COLUMN_DURATION);
}

static Xpud__JobRow *read_row(sqlite3_stmt *select)
{
    const char *texts[LENGTH(text_fields)];
    size_t text_bytes = 0;
    for (size_t i = 0; i < LENGTH(text_fields); i++) {
        int column = (int)text_fields[i].column;
        texts[i] =
            is_known(select, column) ? (const char *)sqlite3_column_text(select, column) : "";
        if (!texts[i])
            return NULL;
        text_bytes += strlen(texts[i]) + 1;
    }
    struct row *row = malloc(sizeof *row + text_bytes);
    if (!row)
        return NULL;
    xpud__job_row__init(&row->message);
    read_numbers(select, row);

    char *next = row->text;
    for (size_t i = 0; i < LENGTH(text_fields); i++) {
        size_t size = strlen(texts[i]) + 1;
        text_copy(next, size, texts[i]);
        memcpy((char *)&row->message + text_fields[i].offset, &next, sizeof next);
        next += size;
    }
    return &row->message;
}

static bool read_window(struct sql *sql, sqlite3_stmt *select, size_t limit, Xpud__JobList *jobs,
                        struct failure *failure)
{
    while (jobs->n_jobs < limit) {
        int result = sqlite3_step(select);
        if (result == SQLITE_DONE)
            break;
        if (result != SQLITE_ROW)
            return sql_fail(sql, failure);
        Xpud__JobRow *job = read_row(select);
        if (!job)
            return fail_no_memory(failure);
        jobs->jobs[jobs->n_jobs++] = job;
    }
    sqlite3_reset(select);
    return true;
}

static bool search(struct sql *sql, const struct listing *listing, sqlite3_stmt *find_top,
                   sqlite3_stmt *select, Xpud__JobList *jobs, struct failure *failure)
{
    if (listing->tenant) {
        sqlite3_bind_text(find_top, 2, listing->tenant, -1, SQLITE_STATIC);
        sqlite3_bind_text(select, 2, listing->tenant, -1, SQLITE_STATIC);
        sqlite3_bind_int64(select, 4, listing->limit);
    }
    int64_t top = (int64_t)MIN(listing->before_id - 1, (uint64_t)INT64_MAX);
    while (top > 0 && jobs->n_jobs < listing->limit) {
        if (listing->must_stop(listing->data))
            return fail(failure, SHUTTING_DOWN, "the daemon is shutting down");
        sqlite3_bind_int64(find_top, 1, top);
        if (!sql_run(sql, find_top, &top, failure))
            return false;
        if (top <= 0)
            break;
        sqlite3_bind_int64(select, 1, top);
        top -= WINDOW_IDS;
        sqlite3_bind_int64(select, 3, top);
        if (!read_window(sql, select, listing->limit, jobs, failure))
            return false;
    }
    return true;
}

bool listing_read(struct sql *sql, const struct listing *listing, Xpud__JobList *jobs,
                  struct failure *failure)
{
    xpud__job_list__init(jobs);
    jobs->jobs = calloc(listing->limit, sizeof *jobs->jobs);
    if (!jobs->jobs)
        return fail_no_memory(failure);
    sqlite3_stmt *find_top = NULL;
    sqlite3_stmt *select = NULL;
    bool done =
        sql_prepare(sql, listing->tenant ? top_of_tenant : top_of_all, &find_top, failure) &&
        sql_prepare(sql, listing->tenant ? window_of_tenant : window_of_all, &select, failure) &&
        search(sql, listing, find_top, select, jobs, failure);
    sqlite3_finalize(find_top);
    sqlite3_finalize(select);
    return done;
}

void listing_free_jobs(Xpud__JobList *jobs)
{
    for (size_t i = 0; i < jobs->n_jobs; i++)
        free(jobs->jobs[i]);
    free(jobs->jobs);
}
