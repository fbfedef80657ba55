#include "daemon/history/store/append.h"

#include <string.h>

#include "daemon/history/store/holdings.h"
#include "proto/base/util.h"

#define CACHED_WORDS 64

/* How many rows one INSERT adds. Starting a statement costs about as much as inserting a row. */
#define BULK_ROWS 32
#define ROW_COLUMNS 17

enum statement {
    GET_TENANT,
    PUT_JOB_BYTES,
    PUT_ORIGIN,
    GET_ORIGIN,
    PUT_KERNEL,
    GET_KERNEL,
    PUT_WORD,
    PUT_SUMMARY,
    PUT_MINUTE,
    PUT_GAP,
    PUT_COUNTERS,
    STATEMENT_COUNT,
};

/*
 * SQL for a saturating sum: on overflow SQLite gives a real, and min() picks the largest integer.
 */
#define ADD(column) column " = min(9223372036854775807, " column " + excluded." column "), "
#define WIDEN_IDS "first_job = min(first_job, ?1), last_job = max(last_job, ?2)"
#define ORIGIN_KEY \
    "tenant, client, pid, program, device, device_uuid, device_name, uid, counted, label"

/* RETURNING would make the GET statements unnecessary, but is slower than they are. */
static const char *const statement_texts[STATEMENT_COUNT] = {
    [GET_TENANT] = "SELECT name FROM tenants WHERE given_name = ? AND owner = ?",
    [PUT_JOB_BYTES] = "UPDATE holdings SET oldest = iif(bytes > 0, oldest, ?1), bytes = bytes + ?2 "
                      "WHERE tenant = ?3 AND tier = 0",
    [PUT_ORIGIN] = "INSERT INTO origins (first_job, last_job, " ORIGIN_KEY ", counted_since_ns, "
                   "counted_until_ns) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) "
                   "ON CONFLICT DO UPDATE SET counted_since_ns = min(counted_since_ns, ?13), "
                   "counted_until_ns = max(counted_until_ns, ?14), " WIDEN_IDS,
    [GET_ORIGIN] = "SELECT id FROM origins WHERE (" ORIGIN_KEY ") = "
                   "(?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)",
    [PUT_KERNEL] = "INSERT INTO kernels (first_job, last_job, name, tenant) VALUES (?, ?, ?, ?) "
                   "ON CONFLICT DO UPDATE SET " WIDEN_IDS,
    [GET_KERNEL] = "SELECT id FROM kernels WHERE name = ?3 AND tenant = ?4",
    [PUT_WORD] = "INSERT INTO words (name) VALUES (?) "
                 "ON CONFLICT DO UPDATE SET name = ?1 RETURNING id",
    /* clang-format off */
    [PUT_SUMMARY] = "INSERT INTO summaries (tier, start_ns, origin, kernel, kind, status, count, "
                    "measured, total_ns, max_ns, wait_total_ns, bytes, run_histogram, "
                    "wait_histogram) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) "
                    "ON CONFLICT DO UPDATE SET "
                    ADD("count") ADD("measured") ADD("total_ns") ADD("wait_total_ns") ADD("bytes")
                    "max_ns = max(max_ns, excluded.max_ns), "
                    "run_histogram = add_histograms(run_histogram, excluded.run_histogram), "
                    "wait_histogram = add_histograms(wait_histogram, excluded.wait_histogram)",
    [PUT_GAP] = "INSERT INTO gaps (since_ns, until_ns, unnamed, uncounted, tenant) "
                "VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
                ADD("unnamed") ADD("uncounted") "until_ns = max(until_ns, ?2)",
    /* clang-format on */
    [PUT_MINUTE] =
        "INSERT INTO minutes (first_job, last_job, start_ns, dropped, tenant) "
        "VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET dropped = dropped + ?4, " WIDEN_IDS,
    [PUT_COUNTERS] = "UPDATE counters SET last_job = ?, last_client = max(last_client, ?)",
};

static const char last_id_text[] =
    "SELECT max(last_job, ifnull((SELECT max(id) FROM job_rows), 0)) FROM counters";

struct append_transaction {
    struct sql *sql;
    sqlite3_stmt *statements[STATEMENT_COUNT];
    int64_t first_id;
    int64_t last_id;
    struct {
        const char *name;
        int64_t id;
    } words[CACHED_WORDS];
    size_t word_count;
};

/* ---- Values ---- */

/* Caps a value at INT64_MAX, because SQLite's integers are signed. */
static int64_t clamp_to_int64(uint64_t value)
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

static bool run_with(struct append_transaction *transaction, enum statement which,
                     const int64_t *values, size_t count, struct failure *failure)
{
    sqlite3_stmt *statement = transaction->statements[which];
    for (size_t i = 0; i < count; i++)
        sqlite3_bind_int64(statement, (int)i + 1, values[i]);
    return sql_run(transaction->sql, statement, NULL, failure);
}

static void add_histograms(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct sketch sum = {0};
    uint8_t encoded[SKETCH_MAX_ENCODED_BYTES];
    bool done = true;
    for (int i = 0; done && i < count; i++) {
        const uint8_t *data = sqlite3_value_blob(values[i]);
        size_t size = (size_t)sqlite3_value_bytes(values[i]);
        done = (data || size == 0) && sketch_add_encoded(&sum, data, size);
    }
    if (done)
        sqlite3_result_blob(context, encoded, (int)sketch_encode(&sum, encoded), SQLITE_TRANSIENT);
    else
        sqlite3_result_error_nomem(context);
    sketch_fini(&sum);
}

bool append_prepare_connection(struct sql *sql, struct failure *failure)
{
    return sql_define(sql, "add_histograms", add_histograms, NULL, failure);
}

/* ---- Tenants ---- */

/*
 * Adds a tenant under the first of "alice", "alice#2" and so on that is free. A name migrated from
 * format 1 has rows in `holdings` but no owner, and goes to the first tenant that is really so
 * named.
 */
static bool add_tenant(struct sql *sql, const struct tenant_key *key, struct failure *failure)
{
    static const char claim_name[] =
        "WITH RECURSIVE tries (name, number) AS (SELECT ?1, 1 UNION ALL "
        "  SELECT ?1 || '#' || (number + 1), number + 1 FROM tries "
        "  WHERE name IN (SELECT name FROM tenants) OR "
        "    (number > 1 AND name IN (SELECT tenant FROM holdings))) "
        "INSERT INTO tenants SELECT name, ?1, ?2 FROM tries ORDER BY number DESC LIMIT 1";
    static const char add_holdings[] =
        "INSERT OR IGNORE INTO holdings (tenant, tier) SELECT name, tier FROM tenants, tiers "
        "WHERE given_name = ?1 AND owner = ?2";
    const int64_t owner = key->owner;
    return sql_run_with(sql, claim_name, key->name, &owner, 1, NULL, failure) &&
           sql_run_with(sql, add_holdings, key->name, &owner, 1, NULL, failure);
}

/* Looks up `tenant->stored_name`, which is left empty if the database does not know the tenant. */
static bool get_stored_name(struct append_transaction *transaction, struct batch_tenant *tenant,
                            struct failure *failure)
{
    sqlite3_stmt *get = transaction->statements[GET_TENANT];
    tenant->stored_name[0] = '\0';
    bind_text(get, 1, tenant->key.name);
    sqlite3_bind_int64(get, 2, tenant->key.owner);
    return sql_take_rows(transaction->sql, get, format_copy_name, tenant->stored_name, failure);
}

static bool put_gap(struct append_transaction *transaction, const char *tenant,
                    const struct batch_gap *gap, struct failure *failure)
{
    const int64_t values[] = {gap->since_ns, gap->until_ns, gap->unnamed, gap->uncounted};
    bind_text(transaction->statements[PUT_GAP], 5, tenant);
    return gap->until_ns == 0 || run_with(transaction, PUT_GAP, values, LENGTH(values), failure);
}

static bool put_tenant(struct append_transaction *transaction, struct batch_tenant *tenant,
                       struct failure *failure)
{
    if (!get_stored_name(transaction, tenant, failure))
        return false;
    if (!tenant->stored_name[0] && !(add_tenant(transaction->sql, &tenant->key, failure) &&
                                     get_stored_name(transaction, tenant, failure)))
        return false;
    const int64_t values[] = {transaction->first_id,
                              (int64_t)tenant->row_count * HOLDING_JOB_BYTES + tenant->label_bytes};
    bind_text(transaction->statements[PUT_JOB_BYTES], 3, tenant->stored_name);
    return run_with(transaction, PUT_JOB_BYTES, values, LENGTH(values), failure) &&
           put_gap(transaction, tenant->stored_name, &tenant->gap, failure);
}

/* ---- Names ---- */

/*
 * An empty range of job ids, for a name that no row uses. Merging it into a range changes nothing.
 */
static const int64_t no_ids[2] = {INT64_MAX, 0};

/* Finds or adds the series' origin. That of a day has no client and no label, so days stay few. */
static bool put_origin(struct append_transaction *transaction, const struct batch_series *series,
                       bool of_day, const int64_t job_ids[2], int64_t *id, struct failure *failure)
{
    const struct job_origin *origin = &series->origin;
    bool counted = series->counted && !of_day;
    for (enum statement which = PUT_ORIGIN; which <= GET_ORIGIN; which++) {
        sqlite3_stmt *statement = transaction->statements[which];
        bind_text(statement, 3, series->tenant->stored_name);
        sqlite3_bind_int64(statement, 4, of_day ? 0 : clamp_to_int64(origin->client));
        sqlite3_bind_int64(statement, 5, of_day ? 0 : origin->pid);
        bind_text(statement, 6, origin->program);
        sqlite3_bind_int64(statement, 7, origin->device);
        bind_text(statement, 8, origin->device_uuid);
        bind_text(statement, 9, origin->device_name);
        sqlite3_bind_int64(statement, 10, origin->uid);
        sqlite3_bind_int64(statement, 11, counted);
        bind_text(statement, 12, counted ? series->label : "");
    }
    bind_if(transaction->statements[PUT_ORIGIN], 13, counted, series->minute_ns);
    bind_if(transaction->statements[PUT_ORIGIN], 14, counted, series->minute_ns + MINUTE_NS);
    return run_with(transaction, PUT_ORIGIN, job_ids, 2, failure) &&
           sql_run(transaction->sql, transaction->statements[GET_ORIGIN], id, failure);
}

static bool put_kernel(struct append_transaction *transaction, const char *tenant, const char *name,
                       const int64_t job_ids[2], int64_t *id, struct failure *failure)
{
    *id = 0;
    if (!name)
        return true;
    for (enum statement which = PUT_KERNEL; which <= GET_KERNEL; which++) {
        bind_text(transaction->statements[which], 3, name);
        bind_text(transaction->statements[which], 4, tenant);
    }
    return run_with(transaction, PUT_KERNEL, job_ids, 2, failure) &&
           sql_run(transaction->sql, transaction->statements[GET_KERNEL], id, failure);
}

/*
 * Finds or adds the id of a kind's or status's name. They are stored by name so that the file does
 * not depend on the order of an enum.
 */
static bool put_word(struct append_transaction *transaction, const char *constant, int64_t *id,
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

/* ---- Summaries ---- */

static bool put_summaries(struct append_transaction *transaction, const struct batch_series *series,
                          struct failure *failure)
{
    int64_t any_client_id = 0;
    if (!put_origin(transaction, series, true, no_ids, &any_client_id, failure))
        return false;

    uint8_t run[SKETCH_MAX_ENCODED_BYTES];
    uint8_t wait[SKETCH_MAX_ENCODED_BYTES];
    sqlite3_stmt *put = transaction->statements[PUT_SUMMARY];
    sqlite3_bind_blob(put, 13, run, (int)sketch_encode(&series->totals.run, run), SQLITE_STATIC);
    sqlite3_bind_blob(put, 14, wait, (int)sketch_encode(&series->totals.wait, wait), SQLITE_STATIC);
    for (enum tier tier = TIER_MINUTES; tier < TIER_COUNT; tier++) {
        const int64_t values[] = {
            tier,
            tier_round_down(tier, series->minute_ns),
            tier == TIER_DAYS ? any_client_id : series->ids.origin,
            series->ids.kernel,
            series->ids.kind,
            series->ids.status,
            series->totals.count,
            series->totals.measured,
            series->totals.total_ns,
            series->totals.max_ns,
            series->totals.wait_total_ns,
            series->totals.bytes,
        };
        if (!run_with(transaction, PUT_SUMMARY, values, LENGTH(values), failure))
            return false;
    }
    return true;
}

static bool put_series(struct append_transaction *transaction, struct batch_series *series,
                       struct failure *failure)
{
    /*
     * A minute whose jobs got no rows takes the last id, so that it is removed with the rows around
     * it.
     */
    int64_t minute[] = {transaction->last_id, transaction->last_id, series->minute_ns,
                        series->totals.count - series->row_count};
    const int64_t *job_ids = no_ids;
    if (series->row_count > 0) {
        minute[0] = transaction->first_id + series->first_row;
        minute[1] = transaction->first_id + series->last_row;
        job_ids = minute;
    }
    const char *tenant = series->tenant->stored_name;
    bind_text(transaction->statements[PUT_MINUTE], 5, tenant);
    return put_origin(transaction, series, false, job_ids, &series->ids.origin, failure) &&
           put_kernel(transaction, tenant, series->kernel, job_ids, &series->ids.kernel, failure) &&
           put_word(transaction, job_kind_name(series->kind), &series->ids.kind, failure) &&
           put_word(transaction, code_name(series->status), &series->ids.status, failure) &&
           (series->counted ||
            run_with(transaction, PUT_MINUTE, minute, LENGTH(minute), failure)) &&
           put_summaries(transaction, series, failure);
}

/* ---- Rows ---- */

static bool prepare_rows(struct sql *sql, uint32_t count, sqlite3_stmt **put,
                         struct failure *failure)
{
    /* OR FAIL spares SQLite a journal for the statement; a failure ends the transaction anyway. */
    sqlite3_str *builder = sqlite3_str_new(NULL);
    sqlite3_str_appendall(builder,
                          "INSERT OR FAIL INTO job_rows (id, origin, queue, kind, kernel, status, "
                          "submitted_ns, wait_ns, duration_ns, bytes, global_x, global_y, "
                          "global_z, local_x, local_y, local_z, label) VALUES (?");
    for (uint32_t i = 1; i < count * ROW_COLUMNS; i++)
        sqlite3_str_appendall(builder, i % ROW_COLUMNS ? ",?" : "),(?");
    sqlite3_str_appendall(builder, ")");
    char *text = sqlite3_str_finish(builder);
    bool done = text ? sql_prepare(sql, text, put, failure) : fail_no_memory(failure);
    sqlite3_free(text);
    return done;
}

/* Binds one row's columns, after the `before` parameters of the statement's earlier rows. */
static void bind_row(sqlite3_stmt *put, int before, int64_t id, const struct batch_row *row)
{
    const struct batch_series *series = row->series;
    bool is_launch = series->kind == JOB_KIND_KERNEL;
    bool has_global = is_launch && (row->global[0] || row->global[1] || row->global[2]);
    bool has_local = is_launch && row->local[0];

    sqlite3_bind_int64(put, before + 1, id);
    sqlite3_bind_int64(put, before + 2, series->ids.origin);
    sqlite3_bind_int64(put, before + 3, clamp_to_int64(row->queue));
    sqlite3_bind_int64(put, before + 4, series->ids.kind);
    bind_if(put, before + 5, series->kernel, series->ids.kernel);
    sqlite3_bind_int64(put, before + 6, series->ids.status);
    sqlite3_bind_int64(put, before + 7, row->submitted_ns);
    bind_if(put, before + 8, row->measured, row->started_ns - row->submitted_ns);
    bind_if(put, before + 9, row->measured, row->duration_ns);
    bind_if(put, before + 10, batch_kind_has_bytes(series->kind), row->bytes);
    for (int i = 0; i < 3; i++) {
        bind_if(put, before + 11 + i, has_global, clamp_to_int64(row->global[i]));
        bind_if(put, before + 14 + i, has_local, row->local[i]);
    }
    bind_text(put, before + 17, row->label[0] ? row->label : NULL);
}

/* Inserts rows from index `*next` on, `at_once` in each statement, while that many are left. */
static bool put_rows(struct append_transaction *transaction, const struct store_batch *batch,
                     uint32_t at_once, uint32_t *next, struct failure *failure)
{
    if (batch->row_count - *next < at_once)
        return true;
    sqlite3_stmt *put = NULL;
    bool done = prepare_rows(transaction->sql, at_once, &put, failure);
    while (done && batch->row_count - *next >= at_once) {
        for (uint32_t i = 0; i < at_once; i++, ++*next)
            bind_row(put, (int)i * ROW_COLUMNS, transaction->first_id + *next, &batch->rows[*next]);
        done = sql_run(transaction->sql, put, NULL, failure);
    }
    sqlite3_finalize(put);
    return done;
}

/* ---- The batch ---- */

static bool begin_append(struct append_transaction *transaction, const struct store_batch *batch,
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
    if (previous_id > INT64_MAX / 2)
        return fail(failure, LIMIT, "its job ids are used up");
    transaction->first_id = previous_id + 1;
    transaction->last_id = previous_id + batch->row_count;
    return true;
}

static bool put_batch(struct append_transaction *transaction, struct store_batch *batch,
                      struct failure *failure)
{
    for (struct batch_tenant *tenant = batch->first_tenant; tenant; tenant = tenant->next) {
        if (!put_tenant(transaction, tenant, failure))
            return false;
    }
    uint64_t last_client = 0;
    for (struct batch_series *series = batch->first_series; series; series = series->next) {
        bool is_empty = series->totals.count == 0 && series->totals.total_ns == 0;
        if (!is_empty && !put_series(transaction, series, failure))
            return false;
        last_client = MAX(last_client, series->origin.client);
    }
    uint32_t next_row = 0;
    const int64_t counters[] = {transaction->last_id, clamp_to_int64(last_client)};
    return put_rows(transaction, batch, BULK_ROWS, &next_row, failure) &&
           put_rows(transaction, batch, 1, &next_row, failure) &&
           put_gap(transaction, "", &batch->gap, failure) &&
           run_with(transaction, PUT_COUNTERS, counters, LENGTH(counters), failure);
}

bool append_batch(struct sql *sql, struct store_batch *batch, struct failure *failure)
{
    if (batch->job_count == 0)
        return true;
    struct append_transaction transaction = {.sql = sql};
    bool done =
        begin_append(&transaction, batch, failure) && put_batch(&transaction, batch, failure);
    for (size_t i = 0; i < STATEMENT_COUNT; i++)
        sqlite3_finalize(transaction.statements[i]);
    return done;
}
