/* Reads single jobs into a JobList. */
#include <stdlib.h>

#include "daemon/history/reader/caveat.h"
#include "proto/base/util.h"
#include "proto/limits.h"

#define DEFAULT_LISTED_JOBS 20

static const char columns[] =
    "r.id, o.tenant, o.client, o.pid, o.program, o.device, o.device_uuid, o.device_name, r.queue, "
    "kind.name, k.name, r.label, status.name, r.bytes, r.global_x, r.global_y, r.global_z, "
    "r.local_x, r.local_y, r.local_z, r.submitted_ns, r.submitted_ns + r.wait_ns, "
    "r.submitted_ns + r.wait_ns + r.duration_ns, r.duration_ns";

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
    COLUMN_LABEL,
    COLUMN_STATUS,
    COLUMN_BYTES,
    COLUMN_GLOBAL,
    COLUMN_LOCAL = COLUMN_GLOBAL + 3,
    COLUMN_SUBMITTED = COLUMN_LOCAL + 3,
    COLUMN_STARTED,
    COLUMN_ENDED,
    COLUMN_DURATION,
};

static bool is_known(sqlite3_stmt *select, int column)
{
    return sqlite3_column_type(select, column) != SQLITE_NULL;
}

static void read_numbers(sqlite3_stmt *select, Xpud__JobRow *job)
{
    job->id = (uint64_t)sqlite3_column_int64(select, COLUMN_ID);
    job->client = (uint64_t)sqlite3_column_int64(select, COLUMN_CLIENT);
    job->pid = (uint32_t)sqlite3_column_int64(select, COLUMN_PID);
    job->device = (uint32_t)sqlite3_column_int64(select, COLUMN_DEVICE);
    job->queue = (uint64_t)sqlite3_column_int64(select, COLUMN_QUEUE);
    job->bytes = (uint64_t)sqlite3_column_int64(select, COLUMN_BYTES);
    job->submitted_ns = sqlite3_column_int64(select, COLUMN_SUBMITTED);
    job->measured = is_known(select, COLUMN_DURATION);
    job->started_ns = sqlite3_column_int64(select, COLUMN_STARTED);
    job->ended_ns = sqlite3_column_int64(select, COLUMN_ENDED);
    job->duration_ns = (uint64_t)sqlite3_column_int64(select, COLUMN_DURATION);
}

static bool read_geometry(sqlite3_stmt *select, Xpud__JobRow *job, struct failure *failure)
{
    if (is_known(select, COLUMN_GLOBAL)) {
        job->global = calloc(3, sizeof *job->global);
        if (!job->global)
            return fail_no_memory(failure);
        job->n_global = 3;
        for (int i = 0; i < 3; i++)
            job->global[i] = (uint64_t)sqlite3_column_int64(select, COLUMN_GLOBAL + i);
    }
    if (is_known(select, COLUMN_LOCAL)) {
        job->local = calloc(3, sizeof *job->local);
        if (!job->local)
            return fail_no_memory(failure);
        job->n_local = 3;
        for (int i = 0; i < 3; i++)
            job->local[i] = (uint32_t)sqlite3_column_int64(select, COLUMN_LOCAL + i);
    }
    return true;
}

static bool take_job(sqlite3_stmt *select, void *data, struct failure *failure)
{
    Xpud__JobList *list = data;
    Xpud__JobRow *job = malloc(sizeof *job);
    if (!job)
        return fail_no_memory(failure);
    xpud__job_row__init(job);
    list->jobs[list->n_jobs++] = job;
    read_numbers(select, job);
    return read_geometry(select, job, failure) &&
           history_copy_text(select, COLUMN_TENANT, &job->tenant, failure) &&
           history_copy_text(select, COLUMN_PROGRAM, &job->program, failure) &&
           history_copy_text(select, COLUMN_DEVICE_UUID, &job->device_uuid, failure) &&
           history_copy_text(select, COLUMN_DEVICE_NAME, &job->device_name, failure) &&
           history_copy_text(select, COLUMN_KIND, &job->kind, failure) &&
           history_copy_text(select, COLUMN_KERNEL, &job->kernel, failure) &&
           history_copy_text(select, COLUMN_LABEL, &job->label, failure) &&
           history_copy_text(select, COLUMN_STATUS, &job->status, failure);
}

bool history_check_listing(const Xpud__ListJobs *query, struct failure *failure)
{
    if (query->limit > LIMIT_LISTED_JOBS)
        return fail(failure, LIMIT, "at most %d jobs can be listed at once, not %u",
                    LIMIT_LISTED_JOBS, query->limit);
    return selection_check(query->filter, failure);
}

/*
 * Sets the list's caveat. If the limit cut the list short, the caveat covers only the time since
 * its earliest job.
 */
static bool set_caveat(struct selection selection, Xpud__JobList *list, uint32_t limit,
                       struct failure *failure)
{
    if (list->n_jobs == limit) {
        selection.since_ns = END_OF_TIME_NS;
        for (size_t i = 0; i < list->n_jobs; i++)
            selection.since_ns = MIN(selection.since_ns, list->jobs[i]->submitted_ns);
    }
    struct answer_sources sources = {.only_single_jobs = true};
    for (enum tier tier = TIER_JOBS; tier < TIER_COUNT; tier++)
        sources.since_ns[tier] = tier == TIER_JOBS ? selection.since_ns : END_OF_TIME_NS;
    return caveat_make(&selection, &sources, &list->caveat, failure);
}

static bool fill_list(struct history *history, const Xpud__ListJobs *query, Xpud__JobList *list,
                      struct failure *failure)
{
    uint32_t limit = query->limit ? query->limit : DEFAULT_LISTED_JOBS;
    xpud__job_list__init(list);
    if (!history_check_listing(query, failure))
        return false;
    list->jobs = calloc(limit, sizeof *list->jobs);
    if (!list->jobs)
        return fail_no_memory(failure);
    struct selection selection = selection_make(history, query->filter);
    struct selection_scan scan = {columns, JOIN_ORIGIN | JOIN_KERNEL | JOIN_KIND | JOIN_STATUS,
                                  take_job, list};
    int64_t top = (int64_t)MIN(query->before_id - 1, (uint64_t)INT64_MAX);
    return selection_scan_jobs(&selection, &scan, top, limit, failure) &&
           set_caveat(selection, list, limit, failure);
}

Xpud__JobList *history_list_jobs(struct history *history, const Xpud__ListJobs *query,
                                 struct failure *failure)
{
    Xpud__JobList *list = malloc(sizeof *list);
    if (!list) {
        (void)fail_no_memory(failure);
        return NULL;
    }
    return history_finish_answer(&list->base, fill_list(history, query, list, failure), failure);
}
