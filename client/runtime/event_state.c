#include "client/runtime/event_state.h"

#include <stdlib.h>

#include "client/runtime/queue.h"

pthread_mutex_t *event_lock_of(const struct runtime_event *event)
{
    return event->queue ? &event->queue->lock : &event->context->lock;
}

void event_make_callback_due(struct runtime_event *event, struct runtime_callback *callback,
                             struct list *due)
{
    callback->event = runtime_event_ref(event);
    callback->failed = event->state == RUNTIME_ENDED && event->error;
    list_remove(&callback->node);
    list_append(due, &callback->node);
}

void event_set_state(struct runtime_event *event, enum runtime_state state, struct list *due)
{
    atomic_store_explicit(&event->state, state, memory_order_release);
    list_for_each (dependent, &event->dependents, struct runtime_dependency, node) {
        dependent->waiting_queue->dependency_changes++;
        wakeup_all(&dependent->waiting_queue->changed);
        wakeup_all(&dependent->waiting_queue->work);
    }
    if (event->error && state != RUNTIME_ENDED)
        return;
    for (enum runtime_state reached = RUNTIME_SUBMITTED; reached <= state; reached++) {
        list_for_each (callback, &event->callbacks, struct runtime_callback, node) {
            if (callback->state == reached)
                event_make_callback_due(event, callback, due);
        }
    }
}

void event_run_callbacks(struct list *due)
{
    while (!list_is_empty(due)) {
        struct runtime_callback *callback =
            CONTAINER_OF(list_shift(due), struct runtime_callback, node);
        callback->run(callback, callback->event, callback->failed);
        runtime_event_unref(callback->event);
        free(callback);
    }
}
