#include "client/level_zero/context/queue_pool.h"

#include <string.h>

/* With this many queues lent, a borrower gets another's idle queue rather than a new one. */
#define PLENTY_OF_QUEUES 32

void queue_pool_init(struct queue_pool *pool)
{
    *pool = (struct queue_pool){.lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&pool->leases);
}

bool queue_pool_close(struct queue_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    struct pooled_queue spares[QUEUE_POOL_SPARES];
    memcpy(spares, pool->spares, sizeof spares);
    size_t count = pool->spare_count;
    bool none_lent = pool->lease_count == 0;
    pool->spare_count = 0;
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < count; i++)
        runtime_queue_close(spares[i].runtime);
    return none_lent;
}

static bool is_idle(struct runtime_queue *queue)
{
    struct runtime_event *last = runtime_queue_last_event(queue);
    runtime_event_unref(last);
    return !last;
}

/* Both the pool's lock and the lease's are held. */
static struct pooled_queue end_lease(struct queue_pool *pool, struct queue_lease *lease)
{
    struct pooled_queue queue = lease->queue;
    lease->queue.runtime = NULL;
    list_remove(&lease->node);
    pool->lease_count--;
    return queue;
}

/*
 * Takes a spare of that priority. Failing that, if queues are scarce, it takes an idle queue of
 * any priority. The result's `runtime` is NULL if there is none. The pool's lock is held.
 */
static struct pooled_queue take_idle(struct queue_pool *pool, xpud_priority priority, bool scarce)
{
    struct pooled_queue found = {0};
    for (size_t i = pool->spare_count; i-- > 0;) {
        if (pool->spares[i].priority == priority || (scarce && i == 0)) {
            found = pool->spares[i];
            pool->spares[i] = pool->spares[--pool->spare_count];
            return found;
        }
    }
    list_for_each (lease, &pool->leases, struct queue_lease, node) {
        if (!scarce || found.runtime)
            break;
        if (pthread_mutex_trylock(&lease->lock) != 0)
            continue;
        if (is_idle(lease->queue.runtime))
            found = end_lease(pool, lease);
        pthread_mutex_unlock(&lease->lock);
    }
    return found;
}

static xpud_status find_or_open(struct queue_pool *pool, struct runtime_context *context,
                                xpud_context *device, struct pooled_queue *wanted, bool at_limit)
{
    runtime_context_poll(context); /* A queue is idle only once its commands are retired. */
    pthread_mutex_lock(&pool->lock);
    struct pooled_queue found =
        take_idle(pool, wanted->priority, at_limit || pool->lease_count >= PLENTY_OF_QUEUES);
    pthread_mutex_unlock(&pool->lock);
    if (found.runtime && found.priority == wanted->priority) {
        *wanted = found;
        return XPUD_OK;
    }
    runtime_queue_close(found.runtime);
    /* Each job is timed, so that it ends by itself and not with a batch of later ones. */
    xpud_queue_options options = {
        .struct_size = sizeof options,
        .priority = wanted->priority,
        .profiling = XPUD_PROFILING_JOBS,
        .keep_output = true,
    };
    return runtime_queue_open(context, device, &options, &wanted->runtime);
}

xpud_status queue_pool_borrow(struct queue_pool *pool, struct runtime_context *context,
                              xpud_context *device, struct queue_lease *lease)
{
    xpud_status status = find_or_open(pool, context, device, &lease->queue, false);
    if (status == XPUD_ERROR_LIMIT) {
        runtime_context_drain(context);
        status = find_or_open(pool, context, device, &lease->queue, true);
    }
    if (status != XPUD_OK)
        return status;
    pthread_mutex_lock(&pool->lock);
    list_append(&pool->leases, &lease->node);
    pool->lease_count++;
    pthread_mutex_unlock(&pool->lock);
    return XPUD_OK;
}

void queue_pool_give_back(struct queue_pool *pool, struct queue_lease *lease)
{
    if (!lease->queue.runtime)
        return;
    pthread_mutex_lock(&pool->lock);
    struct pooled_queue queue = end_lease(pool, lease);
    bool kept = pool->spare_count < QUEUE_POOL_SPARES && is_idle(queue.runtime);
    if (kept)
        pool->spares[pool->spare_count++] = queue;
    pthread_mutex_unlock(&pool->lock);
    if (!kept)
        runtime_queue_close(queue.runtime);
}
