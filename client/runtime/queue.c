#include "client/runtime/queue.h"

#include <stdlib.h>

#include "client/runtime/event_state.h"

xpud_status runtime_queue_open(struct runtime_context *context, xpud_context *device,
                               const xpud_queue_options *options, struct runtime_queue **queue)
{
    *queue = NULL;
    struct runtime_queue *made = malloc(sizeof *made);
    if (!made)
        return XPUD_ERROR_OUT_OF_MEMORY;
    *made = (struct runtime_queue){.refs = 1, .device = device, .options = *options};
    xpud_status status = xpud_queue_open(device, options, &made->backing);
    if (status) {
        free(made);
        return status;
    }
    made->context = context_ref(context);
    pthread_mutex_init(&made->retire_lock, NULL);
    pthread_mutex_init(&made->lock, NULL);
    list_init(&made->aside);
    list_init(&made->held);
    list_init(&made->in_flight);
    list_init(&made->due_callbacks);
    pthread_mutex_lock(&context->lock);
    list_append(&context->queues, &made->node);
    pthread_mutex_unlock(&context->lock);
    *queue = made;
    return XPUD_OK;
}

/* ---- References ---- */

struct runtime_queue *queue_ref(struct runtime_queue *queue)
{
    queue->refs++;
    return queue;
}

/* The queue is dormant by now, and its thread held a reference, so only memory is left. */
void queue_unref(struct runtime_queue *queue)
{
    if (!queue || --queue->refs > 0)
        return;
    pthread_mutex_lock(&queue->context->lock);
    list_remove(&queue->node);
    pthread_mutex_unlock(&queue->context->lock);
    pthread_mutex_destroy(&queue->lock);
    pthread_mutex_destroy(&queue->retire_lock);
    runtime_context_unref(queue->context);
    free(queue);
}

/* False for a queue that has lost its last reference, and is about to leave its context's list. */
static bool ref_if_alive(struct runtime_queue *queue)
{
    unsigned refs = queue->refs;
    while (refs > 0 && !atomic_compare_exchange_weak(&queue->refs, &refs, refs + 1))
        ;
    return refs > 0;
}

struct runtime_queue *queue_next_busy(struct runtime_context *context,
                                      struct runtime_queue *previous)
{
    struct runtime_queue *found = NULL;
    pthread_mutex_lock(&context->lock);
    for (struct list *node = previous ? previous->node.next : context->queues.next;
         node != &context->queues && !found; node = node->next) {
        struct runtime_queue *queue = CONTAINER_OF(node, struct runtime_queue, node);
        if (queue->pending_count > 0 && ref_if_alive(queue))
            found = queue;
    }
    pthread_mutex_unlock(&context->lock);
    queue_unref(previous);
    return found;
}

/* ---- The backing ---- */

bool queue_is_finished(const struct runtime_queue *queue)
{
    return queue->dormant && queue->pending_count == 0 && list_is_empty(&queue->due_callbacks);
}

void queue_pin(struct runtime_queue *queue)
{
    queue->backing_users++;
}

bool queue_pin_for_event(const struct runtime_event *event)
{
    if (event->state == RUNTIME_ENDED)
        return false;
    pthread_mutex_lock(&event->queue->lock);
    bool pending = event->state != RUNTIME_ENDED;
    if (pending)
        queue_pin(event->queue);
    pthread_mutex_unlock(&event->queue->lock);
    return pending;
}

/*
 * An idle thread is joined here, so that it has gone when a queue has been closed. A busy one may
 * be in the program's code, and ends by itself.
 */
void queue_unpin(struct runtime_queue *queue)
{
    xpud_queue *closing = NULL;
    pthread_mutex_lock(&queue->lock);
    if (--queue->backing_users == 0 && queue->dormant && queue->pending_count == 0) {
        closing = queue->backing;
        queue->backing = NULL;
        queue->last_wait = queue->last_dependent = (xpud_event){0};
    }
    pthread_t thread = queue->thread;
    bool joins = queue->has_thread && queue->thread_is_idle && queue_is_finished(queue);
    if (joins) {
        queue->has_thread = false;
        wakeup_all(&queue->work);
    }
    pthread_mutex_unlock(&queue->lock);
    if (joins)
        pthread_join(thread, NULL);
    migration_forget_queue(closing);
    xpud_queue_close(closing);
}

/* ---- Events ---- */

void queue_hold_event(struct runtime_event *event)
{
    struct runtime_queue *queue = event->queue;
    event->serial = ++queue->context->last_serial;
    queue->counter_waiters += event->waits_for_counters;
    event->behind_counter = queue->counter_waiters > 0;
    list_append(&queue->held, &event->node);
    queue->held_count++;
}

struct runtime_event *queue_first_of(const struct list *events)
{
    return list_is_empty(events) ? NULL : CONTAINER_OF(events->next, struct runtime_event, node);
}

struct runtime_event *queue_last_pending(const struct runtime_queue *queue)
{
    const struct list *events = list_is_empty(&queue->held) ? &queue->in_flight : &queue->held;
    return list_is_empty(events) ? NULL
                                 : CONTAINER_OF(events->previous, struct runtime_event, node);
}

struct runtime_event *runtime_queue_last_event(struct runtime_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    struct runtime_event *last = runtime_event_ref(queue_last_pending(queue));
    pthread_mutex_unlock(&queue->lock);
    return last;
}

void queue_set_event_state(struct runtime_event *event, enum runtime_state state)
{
    struct runtime_queue *queue = event->queue;
    event_set_state(event, state, &queue->due_callbacks);
    if (!list_is_empty(&queue->due_callbacks))
        wakeup_all(&queue->work);
}

void queue_mark_first_running(struct runtime_queue *queue)
{
    struct runtime_event *first = queue_first_of(&queue->in_flight);
    if (first && first->state == RUNTIME_SUBMITTED && !first->error && !first->device_waits)
        queue_set_event_state(first, RUNTIME_RUNNING);
}
