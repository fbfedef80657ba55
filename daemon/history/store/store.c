/*
 * Queries of the history, and the reader threads that answer them. Each query has a connection of
 * its own, so it never delays the writer. A tenant has one query answered at a time, and tenants
 * take turns. So a slow query delays only its own tenant's, unless every reader has one.
 */
#include "daemon/history/store/store.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/history/store/writer.h"
#include "proto/base/file.h"
#include "proto/base/list.h"
#include "proto/base/text.h"
#include "proto/base/thread.h"

#define MAX_OPEN_QUERIES 4096
#define MAX_TENANT_QUERIES 64

/*
 * Processor time, so that a busy host or a slow disk refuses nothing. It is over twice what any
 * question needs on a history of the default size; make bench-history shows that.
 */
#define QUERY_NS (30 * NS_PER_S)

/* How long open queries may still take once the store is closing. */
#define CLOSING_NS (2 * NS_PER_S)

/* How many instructions SQLite runs between checks of the time limit. */
#define WATCH_INTERVAL 1000

struct store_query {
    struct list link;
    struct list open_link;
    ProtobufCMessage *question;
    struct writer_mark mark;
    store_answer_fn *done;
    void *data;
    void *answer; /* NULL after a failure */
    struct failure failure;
    bool sees_all;
    uint32_t owner;
    char tenant[];
};

struct store_reader {
    struct store *store;
    pthread_t thread;
    const struct store_query *query; /* the one being answered, or NULL; guarded by store->lock */
    uint64_t start_ns;
    uint64_t start_processor_ns;
};

struct store {
    struct store_writer *writer;
    struct store_reader readers[STORE_READERS];
    size_t reader_count; /* how many have started */
    uv_async_t answered; /* keeps the loop alive only while queries are open */
    struct list open_queries;

    /* Guards the rest of this struct. */
    pthread_mutex_t lock;
    pthread_cond_t work;
    struct list questions;
    struct list answers;
    bool closing; /* only the loop writes it, so the loop reads it without the lock */
    uint64_t closing_deadline_ns;
};

/* ---- The reader threads ---- */

static bool is_same_tenant(const struct store_query *a, const struct store_query *b)
{
    return a->sees_all == b->sees_all && strcmp(a->tenant, b->tenant) == 0;
}

static bool is_past_closing_deadline(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    bool late = store->closing && monotonic_ns() > store->closing_deadline_ns;
    pthread_mutex_unlock(&store->lock);
    return late;
}

static int is_out_of_time(void *data)
{
    const struct store_reader *reader = data;
    /* The thread's own clock takes a system call, and is never ahead of the other. */
    return (monotonic_ns() - reader->start_ns > QUERY_NS &&
            clock_ns(CLOCK_THREAD_CPUTIME_ID) - reader->start_processor_ns > QUERY_NS) ||
           is_past_closing_deadline(reader->store);
}

/*
 * Limits a query to its tenant's jobs. A tenant that filters by its own name means those jobs,
 * whatever name they are stored under, so that filter is dropped.
 */
static bool restrict_to_tenant(struct history *history, struct store_query *query)
{
    bool is_listing = query->question->descriptor == &xpud__list_jobs__descriptor;
    Xpud__JobFilter *filter = is_listing ? ((Xpud__ListJobs *)query->question)->filter
                                         : ((Xpud__GetProfile *)query->question)->filter;
    if (filter && filter->tenant[0] && strcmp(filter->tenant, query->tenant) == 0)
        filter->tenant[0] = '\0';
    struct tenant_key key = {query->tenant, query->owner};
    return history_restrict(history, &key, &query->failure);
}

static void *run_query(struct store_reader *reader, struct history *history,
                       struct store_query *query)
{
    if (!query->sees_all && !restrict_to_tenant(history, query))
        return NULL;
    reader->start_ns = monotonic_ns();
    reader->start_processor_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    sqlite3_progress_handler(history->sql.handle, WATCH_INTERVAL, is_out_of_time, reader);
    if (query->question->descriptor == &xpud__list_jobs__descriptor)
        return history_list_jobs(history, (Xpud__ListJobs *)query->question, &query->failure);
    return history_get_profile(history, (Xpud__GetProfile *)query->question, &query->failure);
}

static void answer_query(struct store_reader *reader, struct store_query *query)
{
    struct store *store = reader->store;
    struct failure *failure = &query->failure;
    if (!is_past_closing_deadline(store)) {
        struct history history;
        bool is_behind = !writer_wait(store->writer, query->mark);
        if (writer_begin_read(store->writer, &history, failure)) {
            history.is_behind = is_behind;
            query->answer = run_query(reader, &history, query);
        }
        writer_end_read(store->writer, &history);
    }
    if (query->answer)
        return;
    if (is_past_closing_deadline(store))
        (void)fail(failure, SHUTTING_DOWN, "the daemon is shutting down");
    else if (failure->code == XPUD__CODE__CANCELLED)
        (void)fail(failure, LIMIT,
                   "a query of the history may take at most %s of processor time; ask for a "
                   "shorter period",
                   text_duration(QUERY_NS).text);
    else
        failure_prefix(failure, "cannot read the history of jobs");
}

/*
 * Moves the answered tenant's other queries behind everyone else's. The caller holds store->lock.
 */
static void end_turn(struct store *store, const struct store_query *answered)
{
    struct list later;
    list_init(&later);
    list_for_each (query, &store->questions, struct store_query, link) {
        if (is_same_tenant(query, answered)) {
            list_remove(&query->link);
            list_append(&later, &query->link);
        }
    }
    list_move_all(&store->questions, &later);
}

/* Takes the first query whose tenant has none being answered. The caller holds store->lock. */
static struct store_query *take_question(struct store *store)
{
    list_for_each (query, &store->questions, struct store_query, link) {
        bool must_wait = false;
        for (size_t i = 0; i < STORE_READERS; i++)
            must_wait |= store->readers[i].query && is_same_tenant(store->readers[i].query, query);
        if (!must_wait) {
            list_remove(&query->link);
            return query;
        }
    }
    return NULL;
}

static void *run_reader(void *data)
{
    struct store_reader *reader = data;
    struct store *store = reader->store;
    pthread_mutex_lock(&store->lock);
    for (;;) {
        struct store_query *query = take_question(store);
        if (!query && store->closing)
            break;
        if (!query) {
            pthread_cond_wait(&store->work, &store->lock);
            continue;
        }
        reader->query = query;
        pthread_mutex_unlock(&store->lock);
        answer_query(reader, query);
        pthread_mutex_lock(&store->lock);
        reader->query = NULL;
        end_turn(store, query);
        if (!list_is_empty(&store->questions))
            pthread_cond_signal(&store->work);
        list_append(&store->answers, &query->link);
        uv_async_send(&store->answered);
    }
    pthread_mutex_unlock(&store->lock);
    return NULL;
}

/* ---- The loop ---- */

static struct store_query *take_answer(struct store *store)
{
    struct store_query *query = NULL;
    pthread_mutex_lock(&store->lock);
    if (!list_is_empty(&store->answers))
        query = CONTAINER_OF(list_shift(&store->answers), struct store_query, link);
    pthread_mutex_unlock(&store->lock);
    return query;
}

static void deliver_answers(uv_async_t *answered)
{
    struct store *store = answered->data;
    for (struct store_query *query; (query = take_answer(store));) {
        list_remove(&query->open_link);
        if (list_is_empty(&store->open_queries))
            uv_unref((uv_handle_t *)answered);
        query->done(query->answer, query->answer ? NULL : &query->failure, query->data);
        message_free(query->answer);
        message_free(query->question);
        free(query);
    }
}

static void stop_readers(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    store->closing = true;
    store->closing_deadline_ns = monotonic_ns() + CLOSING_NS;
    pthread_cond_broadcast(&store->work);
    pthread_mutex_unlock(&store->lock);
    for (size_t i = 0; i < store->reader_count; i++)
        pthread_join(store->readers[i].thread, NULL);
}

/*
 * The async handle is made last, because closing it after a failure would take a turn of the loop.
 */
static bool start_readers(struct store *store, uv_loop_t *loop, struct failure *failure)
{
    for (; store->reader_count < STORE_READERS; store->reader_count++) {
        struct store_reader *reader = &store->readers[store->reader_count];
        reader->store = store;
        if (!thread_start(&reader->thread, "history-reader", run_reader, reader, failure)) {
            stop_readers(store);
            return false;
        }
    }
    int error = uv_async_init(loop, &store->answered, deliver_answers);
    if (error) {
        stop_readers(store);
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
    list_init(&store->open_queries);
    list_init(&store->questions);
    list_init(&store->answers);
    store->writer = writer_new(state_dir, failure);
    if (!store->writer || !start_readers(store, loop, failure)) {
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
    stop_readers(store);
    deliver_answers(&store->answered);
    writer_free(store->writer);
    uv_close((uv_handle_t *)&store->answered, on_closed);
}

uint64_t store_last_client(const struct store *store)
{
    return writer_last_client(store->writer);
}

void store_set_retention(struct store *store, const struct retention *retention)
{
    writer_set_retention(store->writer, retention);
}

void store_add(struct store *store, const struct job_record *record)
{
    writer_add(store->writer, record);
}

void store_get_stats(struct store *store, const struct tenant_key *tenant,
                     struct store_stats *stats)
{
    writer_get_stats(store->writer, tenant, stats);
}

static bool check_room(struct store *store, const struct store_query *query,
                       struct failure *failure)
{
    if (store->closing)
        return fail(failure, SHUTTING_DOWN, "the daemon is shutting down");
    size_t all = 0;
    size_t own = 0;
    list_for_each (other, &store->open_queries, struct store_query, open_link) {
        all++;
        own += is_same_tenant(other, query);
    }
    if (own >= MAX_TENANT_QUERIES)
        return fail(failure, LIMIT, "%d of your queries of the history are already waiting",
                    MAX_TENANT_QUERIES);
    return all < MAX_OPEN_QUERIES ||
           fail(failure, LIMIT, "%d queries of the history are already waiting", MAX_OPEN_QUERIES);
}

static bool queue_query(struct store *store, const ProtobufCMessage *question,
                        const struct tenant_key *tenant, store_answer_fn *done, void *data,
                        struct failure *failure)
{
    size_t tenant_bytes = tenant ? strlen(tenant->name) + 1 : 1;
    struct store_query *query = calloc(1, sizeof *query + tenant_bytes);
    if (!query)
        return fail_no_memory(failure);
    query->sees_all = !tenant;
    if (tenant) {
        memcpy(query->tenant, tenant->name, tenant_bytes);
        query->owner = tenant->owner;
    }
    if (check_room(store, query, failure) && !(query->question = message_copy(question)))
        (void)fail_no_memory(failure);
    if (!query->question) {
        free(query);
        return false;
    }
    query->mark = writer_flush(store->writer);
    query->done = done;
    query->data = data;
    list_append(&store->open_queries, &query->open_link);
    uv_ref((uv_handle_t *)&store->answered);

    pthread_mutex_lock(&store->lock);
    list_append(&store->questions, &query->link);
    pthread_cond_signal(&store->work);
    pthread_mutex_unlock(&store->lock);
    return true;
}

bool store_list_jobs(struct store *store, const Xpud__ListJobs *query,
                     const struct tenant_key *tenant, store_answer_fn *done, void *data,
                     struct failure *failure)
{
    return history_check_listing(query, failure) &&
           queue_query(store, &query->base, tenant, done, data, failure);
}

bool store_get_profile(struct store *store, const Xpud__GetProfile *query,
                       const struct tenant_key *tenant, store_answer_fn *done, void *data,
                       struct failure *failure)
{
    return history_check_profile(query, failure) &&
           queue_query(store, &query->base, tenant, done, data, failure);
}
