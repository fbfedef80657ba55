/*
 * SQL functions do the counting, because calling one costs much less than returning a row.
 * find_group gives the handle of a key, and add_to_group takes that handle.
 */
#include "daemon/history/reader/grouping.h"

#include <stdio.h>

#include "daemon/history/reader/memo.h"
#include "daemon/history/reader/scan.h"
#include "proto/base/tenant_name.h"

#define BY_ORIGIN(key)           \
    MEMO(MEMO_GROUP, "r.origin", \
         "SELECT find_group(" key ") FROM origins AS o WHERE o.id = r.origin")

/* Jobs from 0.2.0 have no uid, and a container's uid is not the host's user of that number. */
#define TENANT_UNLESS_UID_TELLS \
    "iif(o.uid < 0 OR o.tenant GLOB '" CONTAINER_PREFIX "*', o.tenant, '')"

/* For each kind of profile, the SQL that gives the handle of the group of the row `r`. */
static const char *const finders[] = {
    [XPUD__PROFILE_KEY__BY_KERNEL] =
        MEMO(MEMO_GROUP, "ifnull(r.kernel, 0) << 16 | r.kind",
             "find_group((SELECT name FROM kernels WHERE id = r.kernel), "
             "(SELECT name FROM words WHERE id = r.kind), 0, 0)"),
    [XPUD__PROFILE_KEY__BY_TENANT] = BY_ORIGIN("o.tenant, '', 0, 0"),
    [XPUD__PROFILE_KEY__BY_CLIENT] = BY_ORIGIN("o.tenant, o.program, o.client, o.pid"),
    [XPUD__PROFILE_KEY__BY_DEVICE] = BY_ORIGIN("'', '', o.device, 0"),
    [XPUD__PROFILE_KEY__BY_LABEL] = BY_ORIGIN("o.label, '', 0, 0"),
    [XPUD__PROFILE_KEY__BY_PROGRAM] = BY_ORIGIN("'', o.program, 0, 0"),
    [XPUD__PROFILE_KEY__BY_USER] = BY_ORIGIN(TENANT_UNLESS_UID_TELLS ", '', o.uid, 0"),
};

/* A single job has its label in its own row. */
static const char label_finder[] = "find_group(r.label, '', 0, 0)";

#define SHARED_ARGUMENTS                                              \
    "r.kind, (SELECT id FROM words WHERE name = 'batch'), r.status, " \
    "(SELECT id FROM words WHERE name = 'ok'), r.bytes, "
static const char job_arguments[] = SHARED_ARGUMENTS "r.duration_ns, r.wait_ns, r.id";
static const char summary_arguments[] =
    SHARED_ARGUMENTS "r.total_ns, r.wait_total_ns, r.count, r.measured, r.max_ns, r.run_histogram, "
                     "r.wait_histogram";

enum argument {
    ARGUMENT_HANDLE,
    ARGUMENT_KIND,
    ARGUMENT_BATCH_KIND,
    ARGUMENT_STATUS,
    ARGUMENT_OK_STATUS,
    ARGUMENT_BYTES,
    ARGUMENT_RUN_NS,
    ARGUMENT_WAIT_NS,
    ARGUMENT_JOB_ID,
    ARGUMENT_COUNT = ARGUMENT_JOB_ID, /* a summary has these instead */
    ARGUMENT_MEASURED,
    ARGUMENT_MAX_NS,
    ARGUMENT_RUN_SKETCH,
    ARGUMENT_WAIT_SKETCH,
};

/* What the SQL functions work on. */
struct grouping {
    struct group_table *table;
    /* Whether a batch adds to the count: only if it cannot share a row with its own jobs. */
    bool counts_batches;
    bool has_failed;
    struct failure failure;
};

bool grouping_knows_key(Xpud__ProfileKey key)
{
    return (size_t)key < LENGTH(finders);
}

/* Ends the statement, once `grouping->failure` has the reason. */
static void stop_scan(struct grouping *grouping, sqlite3_context *context)
{
    grouping->has_failed = true;
    sqlite3_result_error_code(context, SQLITE_ABORT);
}

static void find_group(sqlite3_context *context, UNUSED int count, sqlite3_value **values)
{
    struct grouping *grouping = sqlite3_user_data(context);
    struct profile_group_key key;
    for (int i = 0; i < 2; i++) {
        bool is_null = sqlite3_value_type(values[i]) == SQLITE_NULL;
        key.texts[i] = is_null ? "" : (const char *)sqlite3_value_text(values[i]);
        key.numbers[i] = sqlite3_value_int64(values[2 + i]);
    }
    int64_t handle = 0;
    if (!key.texts[0] || !key.texts[1])
        sqlite3_result_error_nomem(context);
    else if (group_table_find(grouping->table, &key, &handle, &grouping->failure))
        sqlite3_result_int64(context, handle);
    else
        stop_scan(grouping, context);
}

static bool read_sketch(sqlite3_value *value, struct encoded_sketch *sketch)
{
    sketch->data = sqlite3_value_blob(value);
    sketch->size = (size_t)sqlite3_value_bytes(value);
    return sketch->data || sketch->size == 0;
}

/* Returns false when out of memory. */
static bool read_summary(sqlite3_value **values, struct group_addition *addition)
{
    addition->is_summary = true;
    addition->count = sqlite3_value_int64(values[ARGUMENT_COUNT]);
    addition->measured = sqlite3_value_int64(values[ARGUMENT_MEASURED]);
    addition->max_ns = sqlite3_value_int64(values[ARGUMENT_MAX_NS]);
    return read_sketch(values[ARGUMENT_RUN_SKETCH], &addition->run) &&
           read_sketch(values[ARGUMENT_WAIT_SKETCH], &addition->wait);
}

static bool are_equal(sqlite3_value **values, enum argument a, enum argument b)
{
    return sqlite3_value_int64(values[a]) == sqlite3_value_int64(values[b]);
}

static void add_to_group(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct grouping *grouping = sqlite3_user_data(context);
    int64_t wait_ns = sqlite3_value_int64(values[ARGUMENT_WAIT_NS]);
    struct group_addition addition = {
        .job_id = sqlite3_value_int64(values[ARGUMENT_JOB_ID]),
        .count = 1,
        .failed = !are_equal(values, ARGUMENT_STATUS, ARGUMENT_OK_STATUS),
        .bytes = sqlite3_value_int64(values[ARGUMENT_BYTES]),
        .measured = sqlite3_value_type(values[ARGUMENT_RUN_NS]) != SQLITE_NULL,
        .total_ns = sqlite3_value_int64(values[ARGUMENT_RUN_NS]),
        .wait_total_ns = MAX(wait_ns, 0),
    };
    if (count > ARGUMENT_MEASURED && !read_summary(values, &addition)) {
        sqlite3_result_error_nomem(context);
        return;
    }
    /* A batch's row only carries the time of jobs that have rows of their own. */
    if (!grouping->counts_batches && are_equal(values, ARGUMENT_KIND, ARGUMENT_BATCH_KIND))
        addition.count = 0;
    if (!group_table_add(grouping->table, sqlite3_value_int64(values[ARGUMENT_HANDLE]), &addition,
                         &grouping->failure))
        stop_scan(grouping, context);
}

static void may_want_job(sqlite3_context *context, UNUSED int count, sqlite3_value **values)
{
    const struct grouping *grouping = sqlite3_user_data(context);
    sqlite3_result_int(context,
                       group_table_may_want_job(grouping->table, sqlite3_value_int64(values[0])));
}

bool grouping_count(struct group_table *table, Xpud__ProfileKey key,
                    const struct selection *selection, enum tier tier, struct failure *failure)
{
    const char *kind = selection->filter->kind;
    struct grouping grouping = {
        .table = table,
        .counts_batches = key == XPUD__PROFILE_KEY__BY_KERNEL || (kind && kind[0]),
    };
    bool of_jobs = tier == TIER_JOBS;
    const char *finder =
        of_jobs && key == XPUD__PROFILE_KEY__BY_LABEL ? label_finder : finders[key];
    /* The second pass wants few of the rows, and need not read the others' figures. */
    char action[2048];
    snprintf(action, sizeof action, "CASE WHEN %s THEN add_to_group(%s, %s) END",
             table->in_second_pass ? finder : "1", finder,
             of_jobs ? job_arguments : summary_arguments);
    const char *first_check = table->in_second_pass && of_jobs ? "may_want_job(r.id)" : "1";
    struct sql *sql = &selection->history->sql;
    bool done = sql_define(sql, "find_group", find_group, &grouping, failure) &&
                sql_define(sql, "add_to_group", add_to_group, &grouping, failure) &&
                sql_define(sql, "may_want_job", may_want_job, &grouping, failure) &&
                scan_all(selection, tier, first_check, action, failure);
    if (grouping.has_failed)
        *failure = grouping.failure;
    return done;
}
