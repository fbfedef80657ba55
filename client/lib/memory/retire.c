#include "client/lib/memory/retire.h"

void retire_init(struct retire_list *list, struct pool *pool)
{
    *list = (struct retire_list){.pool = pool};
    list_init(&list->queues);
    list_init(&list->runaway_rings);
    list_init(&list->retired);
    list_init(&list->batch);
}

void retire_add_queue(struct retire_list *list, xpud_queue *queue)
{
    queue->clock = pool_clock(list->pool);
    list_append(&list->queues, &queue->retire.node);
}

void retire_remove_queue(struct retire_list *list, xpud_queue *queue)
{
    if (ring_connection_has_runaway(queue->ring))
        list_append(&list->runaway_rings, &ring_connection_ref(queue->ring)->runaway_node);
    list_remove(&queue->retire.node);
    stalls_reset(&list->stalls);
    retire_collect(list);
}

static void forget_runaway_ring(struct ring_connection *ring)
{
    list_remove(&ring->runaway_node);
    ring_connection_unref(ring);
}

void retire_fini(struct retire_list *list)
{
    list_for_each (ring, &list->runaway_rings, struct ring_connection, runaway_node)
        forget_runaway_ring(ring);
    retire_collect(list);
}

static bool has_runaway(struct retire_list *list)
{
    list_for_each (ring, &list->runaway_rings, struct ring_connection, runaway_node) {
        if (ring_connection_has_runaway(ring))
            return true;
        forget_runaway_ring(ring);
    }
    return false;
}

/* As queue_is_done_with, but this takes the queue's lock only if there is something to learn. */
static bool is_done_with(xpud_queue *queue, uint64_t sequence)
{
    if (sequence > queue->retire.known_done && queue_is_done_with(queue, sequence))
        queue->retire.known_done = sequence;
    return sequence <= queue->retire.known_done;
}

static bool batch_is_unused(struct retire_list *list)
{
    list_for_each (queue, &list->queues, xpud_queue, retire.node) {
        if (!is_done_with(queue, queue->retire.last_user))
            return false;
    }
    return true;
}

/* Adds what has been retired to the batch, which may still hold what a stalled queue keeps. */
static void seal_batch(struct retire_list *list)
{
    list->batch_has_counters |= list->has_retired_counters;
    list_for_each (queue, &list->queues, xpud_queue, retire.node) {
        struct queue_retire_state *state = &queue->retire;
        state->last_job = atomic_load(&queue->submitted);
        state->last_user =
            list->batch_has_counters ? state->last_job : atomic_load(&queue->last_memory_job);
    }
    list->sealed_tick = lifetime_clock_read(pool_clock(list->pool));
    pool_seal_batch(list->pool);
    list_move_all(&list->batch, &list->retired);
    stalls_reset(&list->stalls);
    list->has_retired = list->has_retired_counters = false;
    list->has_batch = true;
}

static void release_batch(struct retire_list *list)
{
    pool_release_batch(list->pool);
    while (!list_is_empty(&list->batch)) {
        struct retired_object *retired =
            CONTAINER_OF(list_shift(&list->batch), struct retired_object, node);
        retired->release(retired);
    }
    list->has_batch = list->batch_has_counters = false;
    list->release_count++;
}

/* If only stalled queues hold the batch back, releases what their jobs cannot use. */
static void release_despite_stalls(struct retire_list *list)
{
    if (stalls_confirm(&list->stalls, &list->queues, list->sealed_tick)) {
        list->release_count += pool_release_unused(list->pool, stalls_allow_release, &list->queues);
        list_for_each (retired, &list->batch, struct retired_object, node) {
            if (!stalls_allow_release(&retired->lifetime, &list->queues))
                continue;
            list_remove(&retired->node);
            retired->release(retired);
            list->release_count++;
        }
    }
    if (list->stalls.is_answered && list->has_retired)
        seal_batch(list);
}

bool retire_collect(struct retire_list *list)
{
    while (list->has_batch || list->has_retired) {
        if (!list->has_batch)
            seal_batch(list);
        if (has_runaway(list))
            return false;
        if (!batch_is_unused(list)) {
            release_despite_stalls(list);
            return false;
        }
        release_batch(list);
    }
    return true;
}

void retire_note_made(const struct retire_list *list, struct retired_object *object)
{
    object->lifetime.made_tick = lifetime_clock_advance(pool_clock(list->pool));
}

static void note_retired(struct retire_list *list)
{
    list->has_retired = true;
    retire_collect(list);
}

/* Whether nothing waits for release, and no submitted job may still use a block. */
static bool is_quiet(struct retire_list *list)
{
    if (list->has_batch || list->has_retired || !list_is_empty(&list->runaway_rings))
        return false;
    list_for_each (queue, &list->queues, xpud_queue, retire.node) {
        if (!is_done_with(queue, atomic_load(&queue->last_memory_job)))
            return false;
    }
    return true;
}

bool retire_block(struct retire_list *list, uint64_t address)
{
    if (is_quiet(list)) {
        bool released = pool_release_now(list->pool, address);
        list->release_count += released;
        return released;
    }
    if (!pool_retire(list->pool, address))
        return false;
    note_retired(list);
    return true;
}

void retire_object(struct retire_list *list, struct retired_object *retired,
                   void (*release)(struct retired_object *retired))
{
    retired->release = release;
    retired->lifetime.freed_tick = lifetime_clock_advance(pool_clock(list->pool));
    list_append(&list->retired, &retired->node);
    note_retired(list);
}
