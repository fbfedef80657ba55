#include "daemon/history/store/writer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/history/store/database.h"
#include "daemon/history/store/tally.h"
#include "daemon/log/log.h"
#include "proto/base/text.h"
#include "proto/base/thread.h"
#include "proto/base/util.h"

#define GATHER_NS (100 * NS_PER_MS)
#define RETRY_NS (500 * NS_PER_MS)
#define EXPIRY_INTERVAL_NS (60 * NS_PER_S)

/* With this much in a batch, the thread does not wait for more. */
#define WORTHWHILE_ROWS (BATCH_ROWS / 8)
#define WORTHWHILE_SERIES_BYTES (BATCH_SERIES_BYTES / 16)

/* Trouble that comes and goes is logged no more often than this. */
#define WARNING_INTERVAL_NS (60 * NS_PER_S)

struct writer {
    pthread_t thread;
    uint64_t last_client;

    /* The thread's own, once it runs. */
    struct database database;
    struct batch *writing; /* empty, unless its last try failed */
    bool failing;
    bool warned; /* of the present trouble */
    uint64_t next_warning_ns;

    /* Held while the files may be renamed, and while they are read. It comes before `lock`. */
    pthread_mutex_t file_lock;

    /* Guards all that follows, and is never held during I/O. */
    pthread_mutex_t lock;
    pthread_cond_t work;
    pthread_cond_t progress;
    struct batch *filling;
    struct retention retention;
    uint64_t jobs_added;
    uint64_t jobs_written;
    struct writer_mark wanted;
    uint64_t failed_serial; /* marks up to this one have had their try */
    bool reader_met_damage;
    bool upkeep_is_due; /* there is work even with no jobs */
    bool closing;
    struct store_stats stats;
    struct tallies tallies;

    struct batch batches[2];
};

/* ---- The thread ---- */

static void log_outcome(struct writer *writer, const struct failure *problem)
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

static bool reopen(struct writer *writer, struct failure *failure)
{
    pthread_mutex_lock(&writer->file_lock);
    pthread_mutex_lock(&writer->lock);
    writer->database.sql.damaged |= writer->reader_met_damage;
    writer->reader_met_damage = false;
    pthread_mutex_unlock(&writer->lock);

    database_close(&writer->database);
    bool opened = database_open(&writer->database, failure);
    pthread_mutex_unlock(&writer->file_lock);
    return opened;
}

static bool write_batch(struct writer *writer, const struct retention *retention, bool must_reopen,
                        bool *more, struct failure *failure)
{
    struct database *database = &writer->database;
    if ((must_reopen || !database->sql.handle || database_has_moved(database)) &&
        !reopen(writer, failure))
        return false;
    if (database_write(database, writer->writing, retention, more, failure))
        return true;
    return database->sql.damaged && reopen(writer, failure) &&
           database_write(database, writer->writing, retention, more, failure);
}

static bool take_size(sqlite3_stmt *select, void *data, struct failure *failure)
{
    struct writer *writer = data;
    struct tenant_key key = {sql_text(select, 0), (uint32_t)sqlite3_column_int64(select, 1)};
    pthread_mutex_lock(&writer->lock);
    struct tally *tally = key.name ? tallies_get(&writer->tallies, &key) : NULL;
    if (tally)
        tally->size_bytes = (uint64_t)sqlite3_column_int64(select, 2);
    pthread_mutex_unlock(&writer->lock);
    return tally || fail_no_memory(failure);
}

/* After a commit. Sizes that cannot be read now are read after the next. */
static void update_tallies(struct writer *writer)
{
    static const char sizes[] = "SELECT given_name, owner, sum(bytes) FROM tenants "
                                "CROSS JOIN holdings ON tenant = name GROUP BY name";
    struct failure ignored;
    sql_for_each(&writer->database.sql, sizes, take_size, writer, &ignored);
    pthread_mutex_lock(&writer->lock);
    for (const struct batch_tenant *tenant = writer->writing->first_tenant; tenant;
         tenant = tenant->next) {
        struct tally *tally = tallies_get(&writer->tallies, &tenant->key);
        if (tally)
            tally->rows_written += tenant->row_count;
    }
    pthread_mutex_unlock(&writer->lock);
}

/* From here to the end of the section, each is called with the lock held. */
static void write_next(struct writer *writer)
{
    if (writer->writing->job_count == 0) {
        struct batch *empty = writer->writing;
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
        update_tallies(writer);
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

static bool sleep_until(struct writer *writer, uint64_t deadline_ns)
{
    struct timespec deadline = timespec_from_ns(deadline_ns);
    return pthread_cond_clockwait(&writer->work, &writer->lock, CLOCK_MONOTONIC, &deadline) == 0;
}

static bool is_settled(const struct writer *writer, struct writer_mark mark)
{
    return writer->jobs_written >= mark.jobs || writer->failed_serial >= mark.serial;
}

static bool is_worthwhile(const struct batch *batch)
{
    return batch->row_count >= WORTHWHILE_ROWS || batch->series_bytes >= WORTHWHILE_SERIES_BYTES;
}

static bool is_idle(const struct writer *writer)
{
    return writer->jobs_written == writer->jobs_added && !writer->failing &&
           !writer->upkeep_is_due && !writer->reader_met_damage && !writer->closing;
}

static bool is_urgent(const struct writer *writer)
{
    return writer->closing || writer->reader_met_damage || !is_settled(writer, writer->wanted) ||
           (!writer->failing && (writer->upkeep_is_due || is_worthwhile(writer->filling)));
}

/* Lets jobs gather, or trouble pass, unless somebody is waiting. */
static void wait_for_work(struct writer *writer)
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

static void *run(void *data)
{
    struct writer *writer = data;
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

/* Only a file from a newer xpud stops the start. Any other trouble may be mended later. */
static bool open_first(struct writer *writer, struct failure *failure)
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

struct writer *writer_new(const char *folder, struct failure *failure)
{
    struct writer *writer = calloc(1, sizeof *writer);
    if (!writer) {
        (void)fail_no_memory(failure);
        return NULL;
    }
    pthread_mutex_init(&writer->file_lock, NULL);
    pthread_mutex_init(&writer->lock, NULL);
    pthread_cond_init(&writer->work, NULL);
    pthread_cond_init(&writer->progress, NULL);
    writer->filling = &writer->batches[0];
    writer->writing = &writer->batches[1];
    writer->retention = RETENTION_UNLIMITED;
    if (!database_init(&writer->database, folder, failure) || !open_first(writer, failure) ||
        !thread_start(&writer->thread, "history-writer", run, writer, failure)) {
        database_close(&writer->database);
        free(writer);
        return NULL;
    }
    return writer;
}

void writer_free(struct writer *writer)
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
    tallies_fini(&writer->tallies);
    database_close(&writer->database);
    free(writer);
}

uint64_t writer_last_client(const struct writer *writer)
{
    return writer->last_client;
}

void writer_set_retention(struct writer *writer, const struct retention *retention)
{
    pthread_mutex_lock(&writer->lock);
    writer->retention = *retention;
    writer->stats.limit_bytes = retention->size_bytes == UINT64_MAX ? 0 : retention->size_bytes;
    writer->upkeep_is_due = true;
    pthread_cond_signal(&writer->work);
    pthread_mutex_unlock(&writer->lock);
}

static void count_dropped_row(struct writer *writer, const struct job_origin *origin)
{
    struct tenant_key key = {origin->tenant, origin->tenant_owner};
    struct tally *tally = tallies_get(&writer->tallies, &key);
    if (tally)
        tally->rows_dropped++;
    writer->stats.rows_dropped++;
}

void writer_add(struct writer *writer, const struct job_record *record)
{
    pthread_mutex_lock(&writer->lock);
    struct batch *batch = writer->filling;
    bool was_worthwhile = is_worthwhile(batch);
    writer->jobs_added++;
    if (!batch_add(batch, record))
        count_dropped_row(writer, record->origin);
    if (batch->job_count == 1 || is_worthwhile(batch) != was_worthwhile)
        pthread_cond_signal(&writer->work);
    pthread_mutex_unlock(&writer->lock);
}

void writer_get_stats(struct writer *writer, const struct tenant_key *tenant,
                      struct store_stats *stats)
{
    pthread_mutex_lock(&writer->lock);
    *stats = writer->stats;
    if (tenant) {
        const struct tally *tally = tallies_get(&writer->tallies, tenant);
        stats->rows_written = tally ? tally->rows_written : 0;
        stats->rows_dropped = tally ? tally->rows_dropped : 0;
        stats->size_bytes = tally ? tally->size_bytes : 0;
    }
    pthread_mutex_unlock(&writer->lock);
}

struct writer_mark writer_flush(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    struct writer_mark mark = {writer->jobs_added, writer->wanted.serial + 1};
    writer->wanted = mark;
    pthread_cond_signal(&writer->work);
    pthread_mutex_unlock(&writer->lock);
    return mark;
}

bool writer_wait(struct writer *writer, struct writer_mark mark)
{
    pthread_mutex_lock(&writer->lock);
    while (!is_settled(writer, mark))
        pthread_cond_wait(&writer->progress, &writer->lock);
    bool written = writer->jobs_written >= mark.jobs;
    pthread_mutex_unlock(&writer->lock);
    return written;
}

bool writer_begin_read(struct writer *writer, struct history *history, struct failure *failure)
{
    pthread_mutex_lock(&writer->file_lock);
    return history_init(history, writer->database.path, failure);
}

void writer_end_read(struct writer *writer, struct history *history)
{
    sql_close(&history->sql);
    if (history->sql.damaged) {
        pthread_mutex_lock(&writer->lock);
        writer->reader_met_damage = true;
        pthread_cond_signal(&writer->work);
        pthread_mutex_unlock(&writer->lock);
    }
    pthread_mutex_unlock(&writer->file_lock);
}
