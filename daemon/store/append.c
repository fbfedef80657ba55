#include "daemon/store/append.h"

#include <inttypes.h>
#include <stdio.h>

/* Together they remove far more than one batch adds, and still keep a transaction short. */
#define TRIM_STEP_ROWS 1024
#define TRIM_STEPS 64

#define CACHED_WORDS 64

enum statement {
    PUT_ORIGIN,
    PUT_KERNEL,
    PUT_WORD,
    PUT_ROW,
    STATEMENT_COUNT,
};

static const char *const statement_texts[STATEMENT_COUNT] = {
    [PUT_ORIGIN] =
        "INSERT INTO origins (first_job, last_job, tenant, client, pid, program, device, "
        "device_uuid, device_name) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) "
        "ON CONFLICT DO UPDATE SET last_job = ?2 RETURNING id",
    [PUT_KERNEL] = "INSERT INTO kernels (first_job, last_job, name) VALUES (?, ?, ?) "
                   "ON CONFLICT DO UPDATE SET last_job = ?2 RETURNING id",
    [PUT_WORD] = "INSERT INTO words (name) VALUES (?) "
                 "ON CONFLICT DO UPDATE SET name = ?1 RETURNING id",
    [PUT_ROW] = "INSERT INTO job_rows (id, origin, queue, kind, kernel, status, submitted_ns, "
                "wait_ns, duration_ns, bytes, global_x, global_y, global_z, local_x, local_y, "
                "local_z, label) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
};

/* The origins count too, so that ids stay unique after someone has deleted rows by hand. */
static const char last_id_text[] = "SELECT max(ifnull((SELECT max(id) FROM job_rows), 0), "
                                   "ifnull((SELECT max(last_job) FROM origins), 0))";

struct transaction {
    struct sql *sql;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    int64_t first_id;
    int64_t last_id;
    int64_t origin_ids[BATCH_NAMES];
    int64_t kernel_ids[BATCH_NAMES];
    struct {
        const char *name;
        int64_t id;
    } words[CACHED_WORDS];
    size_t word_count;
};

/* SQLite's integers are signed. */
static int64_t clamp(uint64_t value)
{
    return (int64_t)MIN(value, (uint64_t)INT64_MAX);
}

static void bind_text(sqlite3_stmt *statement, int place, const char *text)
{
    sqlite3_bind_text(statement, place, text, -1, SQLITE_STATIC);
}

static void bind_if(sqlite3_stmt *statement, int place, bool known, int64_t value)
{
    if (known)
        sqlite3_bind_int64(statement, place, value);
    else
        sqlite3_bind_null(statement, place);
}

static bool put_origins(struct transaction *transaction, const struct batch *batch,
                        struct failure *failure)
{
    sqlite3_stmt *put = transaction->statements[PUT_ORIGIN];
    sqlite3_bind_int64(put, 1, transaction->first_id);
    sqlite3_bind_int64(put, 2, transaction->last_id);
    for (size_t i = 0; i < batch->origin_count; i++) {
        const struct job_origin *origin = &batch->origins[i];
        bind_text(put, 3, origin->tenant);
        sqlite3_bind_int64(put, 4, clamp(origin->client));
        sqlite3_bind_int64(put, 5, origin->pid);
        bind_text(put, 6, origin->program);
        sqlite3_bind_int64(put, 7, origin->device);
        bind_text(put, 8, origin->device_uuid);
        bind_text(put, 9, origin->device_name);
        if (!sql_run(transaction->sql, put, &transaction->origin_ids[i], failure))
            return false;
    }
    return true;
}

static bool put_kernels(struct transaction *transaction, const struct batch *batch,
                        struct failure *failure)
{
    sqlite3_stmt *put = transaction->statements[PUT_KERNEL];
    sqlite3_bind_int64(put, 1, transaction->first_id);
    sqlite3_bind_int64(put, 2, transaction->last_id);
    for (size_t i = 0; i < batch->kernel_count; i++) {
        bind_text(put, 3, batch->kernels[i]);
        if (!sql_run(transaction->sql, put, &transaction->kernel_ids[i], failure))
            return false;
    }
    return true;
}

/* Kinds and statuses are stored by name, so the file does not depend on the order of an enum. */
static bool put_word(struct transaction *transaction, const char *constant, int64_t *id,
                     struct failure *failure)
{
    for (size_t i = 0; i < transaction->word_count; i++) {
        if (transaction->words[i].name == constant) {
            *id = transaction->words[i].id;
            return true;
        }
    }
    bind_text(transaction->statements[PUT_WORD], 1, constant);
    if (!sql_run(transaction->sql, transaction->statements[PUT_WORD], id, failure))
        return false;
    if (transaction->word_count < CACHED_WORDS) {
        transaction->words[transaction->word_count].name = constant;
        transaction->words[transaction->word_count++].id = *id;
    }
    return true;
}

/* Clients and workers supply the times, so they are brought to where no sum overflows. */
static void bind_times(sqlite3_stmt *put, const struct job_record *record)
{
    int64_t submitted_ns = MAX(record->submitted_ns, 0);
    int64_t started_ns = MAX(record->started_ns, 0);
    sqlite3_bind_int64(put, 7, submitted_ns);
    bind_if(put, 8, record->measured, started_ns - submitted_ns);
    bind_if(put, 9, record->measured, MIN(clamp(record->duration_ns), INT64_MAX - started_ns));
}

static void bind_extent(sqlite3_stmt *put, const struct job_record *record)
{
    bool is_launch = record->kind == JOB_KIND_KERNEL;
    bool has_bytes = record->kind == JOB_KIND_COPY || record->kind == JOB_KIND_FILL;
    bool has_global = is_launch && (record->global[0] || record->global[1] || record->global[2]);
    bool has_local = is_launch && record->local[0];
    bind_if(put, 10, has_bytes, clamp(record->bytes));
    for (int i = 0; i < 3; i++) {
        bind_if(put, 11 + i, has_global, clamp(record->global[i]));
        bind_if(put, 14 + i, has_local, record->local[i]);
    }
}

static bool put_row(struct transaction *transaction, int64_t id, const struct batch_row *row,
                    struct failure *failure)
{
    const struct job_record *record = &row->record;
    int64_t kind = 0;
    int64_t status = 0;
    if (!put_word(transaction, job_kind_name(record->kind), &kind, failure) ||
        !put_word(transaction, code_name(record->status), &status, failure))
        return false;

    sqlite3_stmt *put = transaction->statements[PUT_ROW];
    sqlite3_bind_int64(put, 1, id);
    sqlite3_bind_int64(put, 2, transaction->origin_ids[row->origin]);
    sqlite3_bind_int64(put, 3, clamp(record->queue));
    sqlite3_bind_int64(put, 4, kind);
    bind_if(put, 5, record->kernel, record->kernel ? transaction->kernel_ids[row->kernel] : 0);
    sqlite3_bind_int64(put, 6, status);
    bind_text(put, 17, record->label);
    bind_times(put, record);
    bind_extent(put, record);
    return sql_run(transaction->sql, put, NULL, failure);
}

static bool put_batch(struct transaction *transaction, const struct batch *batch,
                      struct failure *failure)
{
    for (size_t i = 0; i < STATEMENT_COUNT; i++) {
        if (!sql_prepare(transaction->sql, statement_texts[i], &transaction->statements[i],
                         failure))
            return false;
    }
    int64_t previous_id = 0;
    if (!sql_get(transaction->sql, last_id_text, &previous_id, failure))
        return false;
    if (__builtin_add_overflow(previous_id, batch->row_count + 1, &transaction->last_id))
        return fail(failure, LIMIT, "its job ids are used up");
    transaction->last_id--;
    transaction->first_id = previous_id + 1;

    if (!put_origins(transaction, batch, failure) || !put_kernels(transaction, batch, failure))
        return false;
    for (size_t i = 0; i < batch->row_count; i++) {
        if (!put_row(transaction, transaction->first_id + (int64_t)i, &batch->rows[i], failure))
            return false;
    }
    return true;
}

static bool get_used_bytes(struct sql *sql, uint64_t *bytes, struct failure *failure)
{
    int64_t pages = 0;
    int64_t free_pages = 0;
    int64_t page_bytes = 0;
    if (!sql_get(sql, "PRAGMA page_count", &pages, failure) ||
        !sql_get(sql, "PRAGMA freelist_count", &free_pages, failure) ||
        !sql_get(sql, "PRAGMA page_size", &page_bytes, failure))
        return false;
    *bytes = (uint64_t)((pages - free_pages) * page_bytes);
    return true;
}

static bool remove_before(struct sql *sql, int64_t id, struct failure *failure)
{
    char text[256];
    snprintf(text, sizeof text,
             "DELETE FROM job_rows WHERE id < %" PRId64 ";"
             "DELETE FROM origins WHERE last_job < %" PRId64 ";"
             "DELETE FROM kernels WHERE last_job < %" PRId64,
             id, id, id);
    return sql_execute(sql, text, failure);
}

/* Later rows take the pages that this frees, so the file stops growing. */
static bool trim(struct database *database, int64_t first_kept_id, struct failure *failure)
{
    for (int step = 0; step < TRIM_STEPS; step++) {
        uint64_t used_bytes;
        int64_t oldest = 0;
        if (!get_used_bytes(&database->sql, &used_bytes, failure))
            return false;
        if (used_bytes <= database->most_bytes)
            break;
        if (!sql_get(&database->sql, "SELECT min(id) FROM job_rows", &oldest, failure))
            return false;
        int64_t end = MIN(oldest, first_kept_id - TRIM_STEP_ROWS) + TRIM_STEP_ROWS;
        if (!remove_before(&database->sql, end, failure))
            return false;
        if (end == first_kept_id)
            break;
    }
    return true;
}

bool append_batch(struct database *database, const struct batch *batch, struct failure *failure)
{
    struct transaction transaction = {.sql = &database->sql};
    if (!database_bound_log(database, failure) ||
        !sql_execute(&database->sql, "BEGIN IMMEDIATE", failure))
        return false;
    bool done =
        put_batch(&transaction, batch, failure) && trim(database, transaction.first_id, failure);
    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(transaction.statements[i]);
    return sql_end(&database->sql, done, failure);
}
