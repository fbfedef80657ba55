#include "daemon/history/store/writer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/history/store/database.h"
#include "daemon/history/store/tenant_stats.h"
#include "daemon/log/log.h"
#include "proto/base/text.h"
#include "proto/base/thread.h"
#include "proto/base/util.h"

#define GATHER_NS (100 * NS_PER_MS)
#define RETRY_NS (500 * NS_PER_MS)
#define EXPIRY_INTERVAL_NS (60 * NS_PER_S)

/* Once a batch has this many rows or bytes of series, it is written without waiting for more. */
#define ENOUGH_ROWS (BATCH_ROWS / 8)
#define ENOUGH_SERIES_BYTES (BATCH_SERIES_BYTES / 16)

/* Trouble that comes and goes is logged no more often than this. */
#define WARNING_INTERVAL_NS (60 * NS_PER_S)

struct store_writer {
    pthread_t thread;
    uint64_t last_client;

    /* Once the writer thread runs, only it uses this group of fields. */
    struct database database;
    struct store_batch *writing; /* empty between writes, unless the last one failed */
    bool failing;
    bool warned; /* the current trouble has been logged */
    uint64_t next_warning_ns;

    /*
     * Held alone while the database's files may be renamed, and shared while queries read them. A
     * thread that needs both locks takes this one before `lock`.
     */
    pthread_rwlock_t file_lock;

    /* Guards the rest of this struct, and is never held during I/O. */
    pthread_mutex_t lock;
    pthread_cond_t work;
    pthread_cond_t progress;
    struct store_batch *filling;
    struct retention retention;
    uint64_t jobs_added;
    uint64_t jobs_written;
    struct writer_mark wanted;
    uint64_t failed_serial; /* a write has failed for every mark up to this serial */
    bool reader_met_damage;
    bool upkeep_is_due; /* old entries must be removed, even with no new jobs */
    bool closing;
    struct store_stats stats;
    struct tenant_stats_table tenant_stats;

    struct store_batch batches[2];
};

/* ---- The thread ---- */

static void log_outcome(struct store_writer *writer, const struct failure *problem)
{
    if (problem && !writer->warned && monotonic_ns() >= writer->next_warning_ns) {
        log_warning("%s; jobs still run, but their rows may be dropped", problem->message);
        writer->warned = true;
        writer->next_warning_ns = monotonic_ns() + WARNING_INTERVAL_NS;
    } else if (!problem && writer->warned) {
        log_info("%s can be written again", writer->database.path);
        writer->warned = false;
    }
}

static bool reopen_database(struct store_writer *writer, struct failure *failure)
{
    pthread_rwlock_wrlock(&writer->file_lock);
    pthread_mutex_lock(&writer->lock);
    writer->database.sql.damaged |= writer->reader_met_damage;
    writer->reader_met_damage = false;
    pthread_mutex_unlock(&writer->lock);

    database_close(&writer->database);
    bool opened = database_open(&writer->database, failure);
    pthread_rwlock_unlock(&writer->file_lock);
    return opened;
}

static bool write_batch(struct store_writer *writer, const struct retention *retention,
                        bool must_reopen, bool *more, struct failure *failure)
{
    struct database *database = &writer->database;
    if ((must_reopen || !database->sql.handle || database_has_moved(database)) &&
        !reopen_database(writer, failure))
        return false;
    if (database_write(database, writer->writing, retention, more, failure))
        return true;
    return database->sql.damaged && reopen_database(writer, failure) &&
           database_write(database, writer->writing, retention, more, failure);
}

static bool take_size(sqlite3_stmt *select, void *data, struct failure *failure)
{
    struct store_writer *writer = data;
    struct tenant_key key = {sql_text(select, 0), (uint32_t)sqlite3_column_int64(select, 1)};
    pthread_mutex_lock(&writer->lock);
    struct tenant_stats *own = key.name ? tenant_stats_get(&writer->tenant_stats, &key) : NULL;
    if (own)
        own->size_bytes = (uint64_t)sqlite3_column_int64(select, 2);
    pthread_mutex_unlock(&writer->lock);
    return own || fail_no_memory(failure);
}

/* Updates each tenant's statistics after a commit. Sizes that cannot be read wait for the next. */
static void update_tenant_stats(struct store_writer *writer)
{
    static const char sizes[] = "SELECT given_name, owner, sum(bytes) FROM tenants "
                                "CROSS JOIN holdings ON tenant = name GROUP BY name";
    struct failure ignored;
    sql_for_each(&writer->database.sql, sizes, take_size, writer, &ignored);
    pthread_mutex_lock(&writer->lock);
    for (const struct batch_tenant *tenant = writer->writing->first_tenant; tenant;
         tenant = tenant->next) {
        struct tenant_stats *own = tenant_stats_get(&writer->tenant_stats, &tenant->key);
        if (own)
            own->rows_written += tenant->row_count;
    }
    pthread_mutex_unlock(&writer->lock);
}

/*
 * Writes one batch. This function and the others up to run_writer are called with writer->lock
 * held; this one releases the lock while it writes.
 */
static void write_next(struct store_writer *writer)
{
    if (writer->writing->job_count == 0) {
        struct store_batch *empty = writer->writing;
        writer->writing = writer->filling;
        writer->filling = empty;
    }
    struct retention retention = writer->retention;
    uint64_t serial = writer->wanted.serial;
    bool must_reopen = writer->reader_met_damage;
    writer->upkeep_is_due = false;
    pthread_mutex_unlock(&writer->lock);

    struct failure failure;
    uint64_t jobs = writer->writing->job_count;
    uint64_t rows = writer->writing->row_count;
    bool more = false;
    bool written = write_batch(writer, &retention, must_reopen, &more, &failure);
    if (written) {
        update_tenant_stats(writer);
        batch_clear(writer->writing);
    } else {
        failure_prefix(&failure, "cannot write %s", writer->database.path);
    }
    log_outcome(writer, written ? NULL : &failure);
    writer->failing = !written;
    uint64_t size_bytes = database_size_bytes(&writer->database);

    pthread_mutex_lock(&writer->lock);
    text_copy(writer->stats.problem, sizeof writer->stats.problem, written ? "" : failure.message);
    writer->stats.size_bytes = size_bytes;
    writer->upkeep_is_due |= more;
    if (written) {
        writer->jobs_written += jobs;
        writer->stats.rows_written += rows;
    } else {
        writer->failed_serial = serial;
    }
    pthread_cond_broadcast(&writer->progress);
}

static bool sleep_until(struct store_writer *writer, uint64_t deadline_ns)
{
    struct timespec deadline = timespec_from_ns(deadline_ns);
    return pthread_cond_clockwait(&writer->work, &writer->lock, CLOCK_MONOTONIC, &deadline) == 0;
}

static bool is_mark_written_or_failed(const struct store_writer *writer, struct writer_mark mark)
{
    return writer->jobs_written >= mark.jobs || writer->failed_serial >= mark.serial;
}

static bool is_large_enough(const struct store_batch *batch)
{
    return batch->row_count >= ENOUGH_ROWS || batch->series_bytes >= ENOUGH_SERIES_BYTES;
}

static bool is_idle(const struct store_writer *writer)
{
    return writer->jobs_written == writer->jobs_added && !writer->failing &&
           !writer->upkeep_is_due && !writer->reader_met_damage && !writer->closing;
}

static bool is_urgent(const struct store_writer *writer)
{
    return writer->closing || writer->reader_met_damage ||
           !is_mark_written_or_failed(writer, writer->wanted) ||
           (!writer->failing && (writer->upkeep_is_due || is_large_enough(writer->filling)));
}

/*
 * Sleeps until there is work. Then sleeps a little longer, so that jobs can gather or trouble can
 * pass, unless a query or the shutdown is waiting for the write.
 */
static void wait_for_work(struct store_writer *writer)
{
    uint64_t deadline_ns = monotonic_ns() + EXPIRY_INTERVAL_NS;
    while (is_idle(writer)) {
        if (!sleep_until(writer, deadline_ns))
            return;
    }
    deadline_ns = monotonic_ns() + (writer->failing ? RETRY_NS : GATHER_NS);
    while (!is_urgent(writer)) {
        if (!sleep_until(writer, deadline_ns))
            return;
    }
}

static void *run_writer(void *data)
{
    struct store_writer *writer = data;
    pthread_mutex_lock(&writer->lock);
    for (;;) {
        wait_for_work(writer);
        bool last_try = writer->closing;
        if (last_try && writer->jobs_written == writer->jobs_added && !writer->reader_met_damage)
            break;
        write_next(writer);
        if (last_try && writer->failing)
            break;
    }
    pthread_mutex_unlock(&writer->lock);
    return NULL;
}

/* ---- Other threads ---- */

/*
 * Opens the database at start-up. Only a file from a newer xpud fails the start; after any other
 * trouble the thread keeps trying.
 */
static bool open_first(struct store_writer *writer, struct failure *failure)
{
    bool opened = database_open(&writer->database, failure);
    writer->last_client = database_last_client(&writer->database);
    writer->stats.size_bytes = database_size_bytes(&writer->database);
    if (opened)
        return true;
    failure_prefix(failure, "cannot open %s", writer->database.path);
    if (failure->code == XPUD__CODE__UNSUPPORTED)
        return false;
    text_copy(writer->stats.problem, sizeof writer->stats.problem, failure->message);
    log_outcome(writer, failure);
    writer->failing = true;
    return true;
}

struct store_writer *writer_new(const char *folder, struct failure *failure)
{
    struct store_writer *writer = calloc(1, sizeof *writer);
    if (!writer) {
        (void)fail_no_memory(failure);
        return NULL;
    }
    /* Queries that overlap must not keep the writer out. */
    writer->file_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    pthread_mutex_init(&writer->lock, NULL);
    pthread_cond_init(&writer->work, NULL);
    pthread_cond_init(&writer->progress, NULL);
    writer->filling = &writer->batches[0];
    writer->writing = &writer->batches[1];
    writer->retention = RETENTION_UNLIMITED;
    if (!database_init(&writer->database, folder, failure) || !open_first(writer, failure) ||
        !thread_start(&writer->thread, "history-writer", run_writer, writer, failure)) {
        database_close(&writer->database);
        free(writer);
        return NULL;
    }
    return writer;
}

void writer_free(struct store_writer *writer)
{
    if (!writer)
        return;
    pthread_mutex_lock(&writer->lock);
    writer->closing = true;
    pthread_cond_signal(&writer->work);
    pthread_mutex_unlock(&writer->lock);
    pthread_join(writer->thread, NULL);

    if (writer->jobs_written < writer->jobs_added)
        log_warning("the last %" PRIu64 " jobs were not written",
                    writer->jobs_added - writer->jobs_written);
    batch_clear(writer->filling);
    batch_clear(writer->writing);
    tenant_stats_fini(&writer->tenant_stats);
    database_close(&writer->database);
    free(writer);
}

uint64_t writer_last_client(const struct store_writer *writer)
{
    return writer->last_client;
}

void writer_set_retention(struct store_writer *writer, const struct retention *retention)
{
    pthread_mutex_lock(&writer->lock);
    writer->retention = *retention;
    writer->stats.limit_bytes = retention->size_bytes == UINT64_MAX ? 0 : retention->size_bytes;
    writer->upkeep_is_due = true;
    pthread_cond_signal(&writer->work);
    pthread_mutex_unlock(&writer->lock);
}

static void count_dropped_row(struct store_writer *writer, const struct job_origin *origin)
{
    struct tenant_key key = {origin->tenant, origin->tenant_owner};
    struct tenant_stats *own = tenant_stats_get(&writer->tenant_stats, &key);
    if (own)
        own->rows_dropped++;
    writer->stats.rows_dropped++;
}

void writer_add(struct store_writer *writer, const struct job_record *record)
{
    pthread_mutex_lock(&writer->lock);
    struct store_batch *batch = writer->filling;
    bool was_large_enough = is_large_enough(batch);
    writer->jobs_added++;
    if (!batch_add(batch, record))
        count_dropped_row(writer, record->origin);
    if (batch->job_count == 1 || is_large_enough(batch) != was_large_enough)
        pthread_cond_signal(&writer->work);
    pthread_mutex_unlock(&writer->lock);
}

void writer_get_stats(struct store_writer *writer, const struct tenant_key *tenant,
                      struct store_stats *stats)
{
    pthread_mutex_lock(&writer->lock);
    *stats = writer->stats;
    if (tenant) {
        const struct tenant_stats *own = tenant_stats_get(&writer->tenant_stats, tenant);
        stats->rows_written = own ? own->rows_written : 0;
        stats->rows_dropped = own ? own->rows_dropped : 0;
        stats->size_bytes = own ? own->size_bytes : 0;
    }
    pthread_mutex_unlock(&writer->lock);
}

struct writer_mark writer_flush(struct store_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    struct writer_mark mark = {writer->jobs_added, writer->wanted.serial + 1};
    writer->wanted = mark;
    pthread_cond_signal(&writer->work);
    pthread_mutex_unlock(&writer->lock);
    return mark;
}

bool writer_wait(struct store_writer *writer, struct writer_mark mark)
{
    pthread_mutex_lock(&writer->lock);
    while (!is_mark_written_or_failed(writer, mark))
        pthread_cond_wait(&writer->progress, &writer->lock);
    bool written = writer->jobs_written >= mark.jobs;
    pthread_mutex_unlock(&writer->lock);
    return written;
}

bool writer_begin_read(struct store_writer *writer, struct history *history,
                       struct failure *failure)
{
    pthread_rwlock_rdlock(&writer->file_lock);
    return history_init(history, writer->database.path, failure);
}

void writer_end_read(struct store_writer *writer, struct history *history)
{
    sql_close(&history->sql);
    if (history->sql.damaged) {
        pthread_mutex_lock(&writer->lock);
        writer->reader_met_damage = true;
        pthread_cond_signal(&writer->work);
        pthread_mutex_unlock(&writer->lock);
    }
    pthread_rwlock_unlock(&writer->file_lock);
}
