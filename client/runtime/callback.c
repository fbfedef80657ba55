/* Adds callbacks to events, and ends host events, which runs theirs. */
#include <stdlib.h>

#include "client/runtime/event_state.h"
#include "client/runtime/queue_thread.h"

bool runtime_event_add_callback(struct runtime_event *event, struct runtime_callback *callback)
{
    struct list due;
    list_init(&due);
    list_init(&callback->node);
    bool added = true;
    pthread_mutex_lock(event_lock_of(event));
    if (event->state >= callback->state)
        event_make_callback_due(event, callback, &due);
    else if (!event->queue || queue_thread_watch(event))
        list_append(&event->callbacks, &callback->node);
    else
        added = false;
    pthread_mutex_unlock(event_lock_of(event));
    if (!added)
        free(callback);
    event_run_callbacks(&due);
    return added;
}

bool runtime_event_end(struct runtime_event *event, xpud_status error)
{
    struct list due;
    list_init(&due);
    pthread_mutex_lock(&event->context->lock);
    bool was_pending = event->state != RUNTIME_ENDED;
    if (was_pending) {
        event->error = error;
        event_set_state(event, RUNTIME_ENDED, &due);
        wakeup_all(&event->context->changed);
    }
    pthread_mutex_unlock(&event->context->lock);
    event_run_callbacks(&due);
    return was_pending;
}
