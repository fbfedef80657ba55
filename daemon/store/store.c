/*
 * Queries, and the thread that answers them. It has a connection of its own, so a slow query
 * delays other queries but never the writer.
 */
#include "daemon/store/store.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/store/listing.h"
#include "daemon/store/thread.h"
#include "daemon/store/writer.h"
#include "proto/list.h"

#define DATABASE_BYTES (1ULL << 30)
#define DEFAULT_LISTED_JOBS 20
#define MAX_OPEN_QUERIES 1024

/* How long open queries may still take once the store is closing. */
#define CLOSING_NS (2 * NS_PER_S)

struct query {
    struct list link;
    struct listing listing;
    struct writer_mark mark;
    store_jobs_fn *done;
    void *data;
    bool succeeded;
    Xpud__JobList jobs;
    struct failure failure;
    char tenant[];
};

struct store {
    struct writer *writer;
    pthread_t reader;
    uv_async_t answered; /* keeps the loop alive only while queries are open */
    size_t open_queries;

    /* Guards all that follows. */
    pthread_mutex_t lock;
    pthread_cond_t work;
    struct list questions;
    struct list answers;
    bool closing; /* only the loop writes it, so the loop reads it without the lock */
    uint64_t closing_deadline_ns;
};

/* ---- The reader thread ---- */

static bool is_out_of_time(void *data)
{
    struct store *store = data;
    pthread_mutex_lock(&store->lock);
    bool late = store->closing && monotonic_ns() > store->closing_deadline_ns;
    pthread_mutex_unlock(&store->lock);
    return late;
}

static bool answer(struct store *store, struct query *query)
{
    if (is_out_of_time(store))
        return fail(&query->failure, SHUTTING_DOWN, "the daemon is shutting down");
    writer_wait(store->writer, query->mark);

    struct sql sql;
    bool done = writer_begin_read(store->writer, &sql, &query->failure) &&
                listing_read(&sql, &query->listing, &query->jobs, &query->failure);
    writer_end_read(store->writer, &sql);
    if (!done)
        failure_prefix(&query->failure, "cannot read the history of jobs");
    return done;
}

static void *run_reader(void *data)
{
    struct store *store = data;
    pthread_mutex_lock(&store->lock);
    for (;;) {
        while (list_is_empty(&store->questions) && !store->closing)
            pthread_cond_wait(&store->work, &store->lock);
        if (list_is_empty(&store->questions))
            break;
        struct query *query = CONTAINER_OF(list_shift(&store->questions), struct query, link);
        pthread_mutex_unlock(&store->lock);
        query->succeeded = answer(store, query);
        pthread_mutex_lock(&store->lock);
        list_append(&store->answers, &query->link);
        uv_async_send(&store->answered);
    }
    pthread_mutex_unlock(&store->lock);
    return NULL;
}

/* ---- The loop ---- */

static struct query *take_answer(struct store *store)
{
    struct query *query = NULL;
    pthread_mutex_lock(&store->lock);
    if (!list_is_empty(&store->answers))
        query = CONTAINER_OF(list_shift(&store->answers), struct query, link);
    pthread_mutex_unlock(&store->lock);
    return query;
}

static void deliver_answers(uv_async_t *answered)
{
    struct store *store = answered->data;
    for (struct query *query; (query = take_answer(store));) {
        if (--store->open_queries == 0)
            uv_unref((uv_handle_t *)answered);
        if (query->succeeded)
            query->done(&query->jobs, NULL, query->data);
        else
            query->done(NULL, &query->failure, query->data);
        listing_free_jobs(&query->jobs);
        free(query);
    }
}

static void stop_reader(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    store->closing = true;
    store->closing_deadline_ns = monotonic_ns() + CLOSING_NS;
    pthread_cond_signal(&store->work);
    pthread_mutex_unlock(&store->lock);
    pthread_join(store->reader, NULL);
}

/* The handle comes last, because undoing it would take a turn of the loop. */
static bool start(struct store *store, uv_loop_t *loop, struct failure *failure)
{
    if (!store_thread_start(&store->reader, "history-reader", run_reader, store, failure))
        return false;
    int error = uv_async_init(loop, &store->answered, deliver_answers);
    if (error) {
        stop_reader(store);
        return fail(failure, SYSTEM, "cannot watch the history: %s", uv_strerror(error));
    }
    store->answered.data = store;
    uv_unref((uv_handle_t *)&store->answered);
    return true;
}

struct store *store_open(uv_loop_t *loop, const char *state_dir, struct failure *failure)
{
    struct store *store = malloc(sizeof *store);
    if (!store) {
        (void)fail_no_memory(failure);
        return NULL;
    }
    *store = (struct store){.lock = PTHREAD_MUTEX_INITIALIZER, .work = PTHREAD_COND_INITIALIZER};
    list_init(&store->questions);
    list_init(&store->answers);
    store->writer = writer_new(state_dir, DATABASE_BYTES, failure);
    if (!store->writer || !start(store, loop, failure)) {
        writer_free(store->writer);
        free(store);
        return NULL;
    }
    return store;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    stop_reader(store);
    deliver_answers(&store->answered);
    writer_free(store->writer);
    uv_close((uv_handle_t *)&store->answered, on_closed);
}

uint64_t store_last_client(const struct store *store)
{
    return writer_last_client(store->writer);
}

void store_add(struct store *store, const struct job_record *record)
{
    writer_add(store->writer, record);
}

void store_get_stats(struct store *store, struct store_stats *stats)
{
    writer_get_stats(store->writer, stats);
}

bool store_list_jobs(struct store *store, const Xpud__ListJobs *query, const char *tenant,
                     store_jobs_fn *done, void *data, struct failure *failure)
{
    if (store->closing)
        return fail(failure, SHUTTING_DOWN, "the daemon is shutting down");
    if (query->limit > LIMIT_LISTED_JOBS)
        return fail(failure, LIMIT, "at most %d jobs can be listed at once, not %u",
                    LIMIT_LISTED_JOBS, query->limit);
    if (store->open_queries == MAX_OPEN_QUERIES)
        return fail(failure, LIMIT, "%d queries of the history are already waiting",
                    MAX_OPEN_QUERIES);

    size_t tenant_bytes = tenant ? strlen(tenant) + 1 : 0;
    struct query *asked = calloc(1, sizeof *asked + tenant_bytes);
    if (!asked)
        return fail_no_memory(failure);
    asked->listing = (struct listing){
        .tenant = tenant ? memcpy(asked->tenant, tenant, tenant_bytes) : NULL,
        .before_id = query->before_id,
        .limit = query->limit ? query->limit : DEFAULT_LISTED_JOBS,
        .must_stop = is_out_of_time,
        .data = store,
    };
    asked->mark = writer_flush(store->writer);
    asked->done = done;
    asked->data = data;
    store->open_queries++;
    uv_ref((uv_handle_t *)&store->answered);

    pthread_mutex_lock(&store->lock);
    list_append(&store->questions, &asked->link);
    pthread_cond_signal(&store->work);
    pthread_mutex_unlock(&store->lock);
    return true;
}
