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
    list_append(&list->queues, &queue->retire_node);
}

void retire_remove_queue(struct retire_list *list, xpud_queue *queue)
{
    if (ring_connection_has_runaway(queue->ring))
        list_append(&list->runaway_rings, &ring_connection_ref(queue->ring)->runaway_node);
    list_remove(&queue->retire_node);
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

static bool batch_is_unused(struct retire_list *list)
{
    list_for_each (ring, &list->runaway_rings, struct ring_connection, runaway_node) {
        if (ring_connection_has_runaway(ring))
            return false;
        forget_runaway_ring(ring);
    }
    list_for_each (queue, &list->queues, xpud_queue, retire_node) {
        if (!queue_is_done_with(queue, queue->batch_sequence))
            return false;
    }
    return true;
}

static void seal_batch(struct retire_list *list)
{
    list_for_each (queue, &list->queues, xpud_queue, retire_node)
        queue->batch_sequence = list->has_retired_counters ? atomic_load(&queue->submitted)
                                                           : atomic_load(&queue->last_memory_job);
    pool_seal_batch(list->pool);
    list_move_all(&list->batch, &list->retired);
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
    list->has_batch = false;
    list->released_batches++;
}

bool retire_collect(struct retire_list *list)
{
    while (list->has_batch || list->has_retired) {
        if (!list->has_batch)
            seal_batch(list);
        if (!batch_is_unused(list))
            return false;
        release_batch(list);
    }
    return true;
}

static void note_retired(struct retire_list *list)
{
    list->has_retired = true;
    retire_collect(list);
}

bool retire_block(struct retire_list *list, uint64_t address)
{
    if (!pool_retire(list->pool, address))
        return false;
    note_retired(list);
    return true;
}

void retire_object(struct retire_list *list, struct retired_object *retired,
                   void (*release)(struct retired_object *retired))
{
    retired->release = release;
    list_append(&list->retired, &retired->node);
    note_retired(list);
}
