#include "tests/bench/history/baseline.h"

#include <stdio.h>
#include <string.h>

#include "proto/base/util.h"

#define TRANSACTION_JOBS 16384

static const char table_text[] =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 4096;"
    "CREATE TABLE jobs (id INTEGER PRIMARY KEY, tenant, program, device_uuid, device_name, kind, "
    "kernel, status, label, client, pid, device, queue, global_x, global_y, global_z, local_x, "
    "local_y, "
    "local_z, submitted_ns, started_ns, duration_ns, bytes, uid); BEGIN";
static const char insert_text[] = "INSERT INTO jobs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, "
                                  "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";

static void bind_job(sqlite3_stmt *insert, const struct job_record *job)
{
    const struct job_origin *origin = job->origin;
    const char *texts[] = {
        origin->tenant,           origin->program, origin->device_uuid,    origin->device_name,
        job_kind_name(job->kind), job->kernel,     code_name(job->status), job->label};
    const uint64_t numbers[] = {origin->client,
                                origin->pid,
                                origin->device,
                                job->queue,
                                job->global[0],
                                job->global[1],
                                job->global[2],
                                job->local[0],
                                job->local[1],
                                job->local[2],
                                (uint64_t)job->submitted_ns,
                                (uint64_t)job->started_ns,
                                job->duration_ns,
                                job->bytes,
                                origin->uid};
    int place = 1;
    for (size_t i = 0; i < LENGTH(texts); i++)
        sqlite3_bind_text(insert, place++, texts[i], -1, SQLITE_STATIC);
    for (size_t i = 0; i < LENGTH(numbers); i++)
        sqlite3_bind_int64(insert, place++, (int64_t)numbers[i]);
}

bool baseline_insert(const char *path, struct workload *workload, uint64_t jobs,
                     struct failure *failure)
{
    struct sql sql;
    sqlite3_stmt *insert = NULL;
    bool done = sql_open(&sql, path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, failure) &&
                sql_execute(&sql, table_text, failure) &&
                sql_prepare(&sql, insert_text, &insert, failure);
    for (uint64_t i = 1; done && i <= jobs; i++) {
        struct job_record job = workload_next(workload);
        bind_job(insert, &job);
        done = sql_run(&sql, insert, NULL, failure) &&
               (i % TRANSACTION_JOBS || sql_execute(&sql, "COMMIT; BEGIN", failure));
    }
    done = done && sql_end(&sql, true, failure);
    sqlite3_finalize(insert);
    sql_close(&sql);
    return done;
}

static bool is_same(sqlite3_stmt *select, const Xpud__ProfileRow *row)
{
    const char *name = sql_text(select, 0);
    const uint64_t numbers[] = {row->client, row->count, row->total_ns, row->max_ns};
    bool same = name && strcmp(name, row->label[0] ? row->label : row->kernel) == 0;
    for (size_t i = 0; i < LENGTH(numbers); i++)
        same &= numbers[i] == (uint64_t)sqlite3_column_int64(select, (int)i + 1);
    return same;
}

static bool compare(struct sql *sql, sqlite3_stmt *select, const Xpud__Profile *profile,
                    struct failure *failure)
{
    size_t groups = 0;
    int result;
    for (; (result = sqlite3_step(select)) == SQLITE_ROW; groups++) {
        if (groups < profile->n_rows && !is_same(select, profile->rows[groups]))
            return fail(failure, SYSTEM, "row %zu of the profile differs from SQL's", groups);
    }
    if (result != SQLITE_DONE)
        return sql_fail(sql, failure);
    return (groups > 0 && groups == profile->n_rows + profile->more_rows) ||
           fail(failure, SYSTEM, "SQL finds %zu groups, and the profile has %zu", groups,
                (size_t)(profile->n_rows + profile->more_rows));
}

bool baseline_check_profile(const char *path, const Xpud__GetProfile *query,
                            const Xpud__Profile *profile, struct failure *failure)
{
    static const char *const keys[][2] = {
        [XPUD__PROFILE_KEY__BY_KERNEL] = {"kernel, 0", "kernel"},
        [XPUD__PROFILE_KEY__BY_CLIENT] = {"'', client", "client"},
        [XPUD__PROFILE_KEY__BY_LABEL] = {"label, 0", "label"},
    };
    char text[512];
    snprintf(text, sizeof text,
             "SELECT %s, count(*), sum(duration_ns), max(duration_ns) FROM jobs "
             "WHERE submitted_ns >= ?1 AND (?2 = 0 OR submitted_ns < ?2) "
             "GROUP BY %s ORDER BY 4 DESC, 3 DESC, 2, 1",
             keys[query->key][0], keys[query->key][1]);
    struct sql sql;
    sqlite3_stmt *select = NULL;
    bool done = sql_open(&sql, path, SQLITE_OPEN_READWRITE, failure) &&
                sql_prepare(&sql, text, &select, failure);
    if (done) {
        sqlite3_bind_int64(select, 1, query->filter->since_ns);
        sqlite3_bind_int64(select, 2, query->filter->until_ns);
        done = compare(&sql, select, profile, failure);
    }
    sqlite3_finalize(select);
    sql_close(&sql);
    return done;
}
