/* Reads single jobs into a JobList. */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/history/reader/caveat.h"
#include "daemon/history/reader/scan.h"
#include "daemon/history/reader/top_list.h"
#include "proto/base/util.h"
#include "proto/limits.h"

#define DEFAULT_LISTED_JOBS 20

/* CROSS JOIN makes SQLite keep `r` as the outer loop. */
#define SELECT_JOBS                                                                               \
    "SELECT r.id, o.tenant, o.client, o.pid, o.program, o.device, o.device_uuid, o.device_name, " \
    "r.queue, kind.name, k.name, r.label, status.name, r.bytes, r.global_x, r.global_y, "         \
    "r.global_z, r.local_x, r.local_y, r.local_z, r.submitted_ns, r.submitted_ns + r.wait_ns, "   \
    "r.submitted_ns + r.wait_ns + r.duration_ns, r.duration_ns, nullif(o.uid, -1) "               \
    "FROM job_rows AS r CROSS JOIN origins AS o ON o.id = r.origin "                              \
    "LEFT JOIN kernels AS k ON k.id = +r.kernel LEFT JOIN words AS kind ON kind.id = +r.kind "    \
    "LEFT JOIN words AS status ON status.id = +r.status"

/* The column that each order sorts by. */
static const char *const sorted_columns[] = {
    [XPUD__JOB_ORDER__ORDER_NEWEST] = NULL,
    [XPUD__JOB_ORDER__ORDER_DURATION] = "duration_ns",
    [XPUD__JOB_ORDER__ORDER_WAIT] = "wait_ns",
    [XPUD__JOB_ORDER__ORDER_BYTES] = "bytes",
};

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
    COLUMN_UID,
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
    job->has_uid = is_known(select, COLUMN_UID);
    job->uid = (uint32_t)sqlite3_column_int64(select, COLUMN_UID);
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

/* ---- Sorting ---- */

/* A search for the largest jobs that are smaller than `bound`. */
struct job_search {
    struct top_entry bound;
    struct top_list found;
};

/* An SQL function of a job's value and its id. A job with no value counts as -1. */
static void offer_job(sqlite3_context *context, UNUSED int count, sqlite3_value **values)
{
    struct job_search *search = sqlite3_user_data(context);
    int64_t value = sqlite3_value_int64(values[0]);
    struct top_entry job = {sqlite3_value_type(values[0]) == SQLITE_NULL ? -1 : MAX(value, 0),
                            sqlite3_value_int64(values[1])};
    if (top_entry_is_less(job, search->bound))
        top_list_offer(&search->found, job);
}

/* Adds the jobs that were found to the list, in their order, and moves the bound past them. */
static bool take_found(const struct selection *selection, struct job_search *search,
                       Xpud__JobList *list, struct failure *failure)
{
    sqlite3_stmt *select = NULL;
    bool done = selection_prepare(selection, SELECT_JOBS " WHERE r.id = ?1", &select, failure);
    top_list_sort(&search->found);
    for (size_t i = 0; done && i < search->found.count; i++) {
        search->bound = search->found.entries[i];
        list->last_value = search->bound.value;
        sqlite3_bind_int64(select, 1, search->bound.id);
        done = sql_take_rows(&selection->history->sql, select, take_job, list, failure);
    }
    sqlite3_finalize(select);
    return done;
}

/* The writer may remove a job between finding and reading it; the search then goes on. */
static bool list_sorted(const struct selection *selection, const Xpud__ListJobs *query,
                        uint32_t limit, Xpud__JobList *list, struct failure *failure)
{
    struct job_search search = {.bound = {INT64_MAX, INT64_MAX}};
    if (query->before_id)
        search.bound = (struct top_entry){query->before_value,
                                          (int64_t)MIN(query->before_id, (uint64_t)INT64_MAX)};
    char action[64];
    snprintf(action, sizeof action, "offer_job(r.%s, r.id)", sorted_columns[query->order]);
    bool done = sql_define(&selection->history->sql, "offer_job", offer_job, &search, failure);
    for (bool has_more = true; done && has_more && list->n_jobs < limit;) {
        done = (top_list_init(&search.found, limit - list->n_jobs) || fail_no_memory(failure)) &&
               scan_all(selection, TIER_JOBS, "1", action, failure) &&
               take_found(selection, &search, list, failure);
        has_more = search.found.count == search.found.capacity;
        top_list_fini(&search.found);
    }
    return done;
}

/* ---- The answer ---- */

bool history_check_listing(const Xpud__ListJobs *query, struct failure *failure)
{
    if (query->limit > LIMIT_LISTED_JOBS)
        return fail(failure, LIMIT, "at most %d jobs can be listed at once, not %u",
                    LIMIT_LISTED_JOBS, query->limit);
    if ((size_t)query->order >= LENGTH(sorted_columns))
        return fail(failure, UNSUPPORTED, "jobs cannot be listed in the order %d", query->order);
    return selection_check(query->filter, failure);
}

/*
 * Sets the list's caveat. If the limit cut a list of the newest jobs short, the caveat covers only
 * the time since its earliest job.
 */
static bool set_caveat(struct selection selection, Xpud__JobList *list, bool is_cut_short,
                       struct failure *failure)
{
    if (is_cut_short) {
        selection.since_ns = END_OF_TIME_NS;
        for (size_t i = 0; i < list->n_jobs; i++)
            selection.since_ns = MIN(selection.since_ns, list->jobs[i]->submitted_ns);
    }
    struct answer_sources sources = {.only_single_jobs = true, .omits_counted_jobs = true};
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
    if (sorted_columns[query->order])
        return list_sorted(&selection, query, limit, list, failure) &&
               set_caveat(selection, list, false, failure);
    struct scan_output output = {SELECT_JOBS, take_job, list};
    int64_t top = (int64_t)MIN(query->before_id - 1, (uint64_t)INT64_MAX);
    return scan_newest_jobs(&selection, &output, top, limit, failure) &&
           set_caveat(selection, list, list->n_jobs == limit, failure);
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
