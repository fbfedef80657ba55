#include "daemon/store/writer.h"

#include <stdlib.h>

#include "daemon/common/log.h"
#include "daemon/store/append.h"
#include "daemon/store/thread.h"
#include "proto/text.h"

#define MAX_BATCHES 64
#define GATHER_NS (100 * NS_PER_MS)
#define RETRY_NS (500 * NS_PER_MS)

/* Trouble that comes and goes is logged no more often than this. */
#define WARNING_INTERVAL_NS (60 * NS_PER_S)

struct writer {
    pthread_t thread;
    uint64_t last_client;

    /* The thread's own, once it runs. */
    struct database database;
    bool warned; /* of the present trouble */
    uint64_t next_warning_ns;

    /* Held while the files may be renamed, and while they are read. It comes before `lock`. */
    pthread_mutex_t file_lock;

    /* Guards all that follows, and is never held during I/O. */
    pthread_mutex_t lock;
    pthread_cond_t work;
    pthread_cond_t progress;
    struct list batches; /* the loop fills the last */
    size_t batch_count;  /* with the one that is being written */
    uint64_t rows_accepted;
    struct writer_mark wanted;
    uint64_t failed_serial; /* marks up to this one have had their try */
    bool reader_met_damage;
    bool closing;
    struct store_stats stats;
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

/* `batch` may be NULL. */
static bool write_batch(struct writer *writer, const struct batch *batch, bool must_reopen,
                        struct failure *failure)
{
    struct database *database = &writer->database;
    if ((must_reopen || !database->sql.handle) && !reopen(writer, failure))
        return false;
    if (!batch || append_batch(database, batch, failure))
        return true;
    return database->sql.damaged && reopen(writer, failure) &&
           append_batch(database, batch, failure);
}

/* The next four are called with the lock held. */
static bool write_next(struct writer *writer)
{
    struct batch *batch = NULL;
    if (!list_is_empty(&writer->batches))
        batch = CONTAINER_OF(list_shift(&writer->batches), struct batch, link);
    uint64_t serial = writer->wanted.serial;
    bool must_reopen = writer->reader_met_damage;
    pthread_mutex_unlock(&writer->lock);

    struct failure failure;
    size_t rows = batch ? batch->row_count : 0;
    bool written = write_batch(writer, batch, must_reopen, &failure);
    if (written)
        free(batch);
    else
        failure_prefix(&failure, "cannot write %s", writer->database.path);
    log_outcome(writer, written ? NULL : &failure);

    pthread_mutex_lock(&writer->lock);
    text_copy(writer->stats.problem, sizeof writer->stats.problem, written ? "" : failure.message);
    if (!written)
        writer->failed_serial = serial;
    if (batch && written) {
        writer->stats.rows_written += rows;
        writer->batch_count--;
    } else if (batch) {
        list_append(writer->batches.next, &batch->link); /* back to the front */
    }
    pthread_cond_broadcast(&writer->progress);
    return written;
}

static bool sleep_until(struct writer *writer, uint64_t deadline_ns)
{
    struct timespec deadline = timespec_from_ns(deadline_ns);
    return pthread_cond_clockwait(&writer->work, &writer->lock, CLOCK_MONOTONIC, &deadline) == 0;
}

static bool is_settled(const struct writer *writer, struct writer_mark mark)
{
    return writer->stats.rows_written >= mark.rows || writer->failed_serial >= mark.serial;
}

/* Lets rows gather, or trouble pass, unless somebody is waiting. False when all is done. */
static bool wait_for_work(struct writer *writer, bool failing)
{
    while (list_is_empty(&writer->batches) && !writer->reader_met_damage) {
        if (writer->closing)
            return false;
        pthread_cond_wait(&writer->work, &writer->lock);
    }
    uint64_t deadline_ns = monotonic_ns() + (failing ? RETRY_NS : GATHER_NS);
    while (!writer->closing && !writer->reader_met_damage && is_settled(writer, writer->wanted) &&
           (failing || writer->batch_count == 1)) {
        if (!sleep_until(writer, deadline_ns))
            break;
    }
    return true;
}

static void *run(void *data)
{
    struct writer *writer = data;
    bool failing = false;
    pthread_mutex_lock(&writer->lock);
    while (wait_for_work(writer, failing)) {
        bool last_try = writer->closing;
        failing = !write_next(writer);
        if (failing && last_try)
            break;
    }
    pthread_mutex_unlock(&writer->lock);
    return NULL;
}

/* ---- Other threads ---- */

static bool open_first(struct writer *writer, struct failure *failure)
{
    if (database_open(&writer->database, failure)) {
        writer->last_client = writer->database.last_client;
        return true;
    }
    failure_prefix(failure, "cannot open %s", writer->database.path);
    if (failure->code != XPUD__CODE__NOT_READY)
        return false;
    text_copy(writer->stats.problem, sizeof writer->stats.problem, failure->message);
    log_outcome(writer, failure);
    return true;
}

struct writer *writer_new(const char *folder, uint64_t most_bytes, struct failure *failure)
{
    struct writer *writer = malloc(sizeof *writer);
    if (!writer) {
        (void)fail_no_memory(failure);
        return NULL;
    }
    *writer = (struct writer){
        .file_lock = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .work = PTHREAD_COND_INITIALIZER,
        .progress = PTHREAD_COND_INITIALIZER,
    };
    list_init(&writer->batches);
    if (!database_init(&writer->database, folder, most_bytes, failure) ||
        !open_first(writer, failure) ||
        !store_thread_start(&writer->thread, "history-writer", run, writer, failure)) {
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

    size_t lost = 0;
    list_for_each (batch, &writer->batches, struct batch, link) {
        lost += batch->row_count;
        free(batch);
    }
    if (lost)
        log_warning("the rows of the last %zu jobs were not written", lost);
    database_close(&writer->database);
    free(writer);
}

uint64_t writer_last_client(const struct writer *writer)
{
    return writer->last_client;
}

static bool enqueue(struct writer *writer, const struct job_record *record)
{
    if (!list_is_empty(&writer->batches) &&
        batch_add(CONTAINER_OF(writer->batches.previous, struct batch, link), record))
        return true;
    struct batch *batch = writer->batch_count < MAX_BATCHES ? batch_new() : NULL;
    if (!batch || !batch_add(batch, record)) {
        free(batch);
        return false;
    }
    list_append(&writer->batches, &batch->link);
    writer->batch_count++;
    pthread_cond_signal(&writer->work);
    return true;
}

void writer_add(struct writer *writer, const struct job_record *record)
{
    pthread_mutex_lock(&writer->lock);
    if (enqueue(writer, record))
        writer->rows_accepted++;
    else
        writer->stats.rows_dropped++;
    pthread_mutex_unlock(&writer->lock);
}

void writer_get_stats(struct writer *writer, struct store_stats *stats)
{
    pthread_mutex_lock(&writer->lock);
    *stats = writer->stats;
    pthread_mutex_unlock(&writer->lock);
}

struct writer_mark writer_flush(struct writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    struct writer_mark mark = {writer->rows_accepted, writer->wanted.serial + 1};
    writer->wanted = mark;
    pthread_cond_signal(&writer->work);
    pthread_mutex_unlock(&writer->lock);
    return mark;
}

void writer_wait(struct writer *writer, struct writer_mark mark)
{
    pthread_mutex_lock(&writer->lock);
    while (!is_settled(writer, mark))
        pthread_cond_wait(&writer->progress, &writer->lock);
    pthread_mutex_unlock(&writer->lock);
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
