#include "client/runtime/event.h"

#include <stdlib.h>

#include "client/runtime/dependency.h"
#include "client/runtime/event_state.h"
#include "client/runtime/queue_thread.h"

static void init_event(struct runtime_event *event, struct runtime_context *context,
                       struct runtime_queue *queue, void (*destroy)(struct runtime_event *event))
{
    *event = (struct runtime_event){.refs = 1,
                                    .destroy = destroy,
                                    .context = context,
                                    .queue = queue,
                                    .state = queue ? RUNTIME_HELD : RUNTIME_SUBMITTED};
    list_init(&event->node);
    list_init(&event->callbacks);
    list_init(&event->dependents);
}

void runtime_event_init(struct runtime_event *event, struct runtime_queue *queue,
                        void (*destroy)(struct runtime_event *event))
{
    init_event(event, queue->context, queue_ref(queue), destroy);
}

void runtime_event_init_host(struct runtime_event *event, struct runtime_context *context,
                             void (*destroy)(struct runtime_event *event))
{
    init_event(event, context_ref(context), NULL, destroy);
}

static void free_event(struct runtime_event *event)
{
    free(event);
}

struct runtime_event *runtime_event_new(struct runtime_queue *queue)
{
    struct runtime_event *event = malloc(sizeof *event);
    if (event)
        runtime_event_init(event, queue, free_event);
    return event;
}

struct runtime_event *runtime_event_ref(struct runtime_event *event)
{
    if (event)
        event->refs++;
    return event;
}

void runtime_event_unref(struct runtime_event *event)
{
    if (!event || --event->refs > 0)
        return;
    while (!list_is_empty(&event->callbacks))
        free(CONTAINER_OF(list_shift(&event->callbacks), struct runtime_callback, node));
    dependencies_drop(event);
    if (event->queue)
        queue_unref(event->queue);
    else
        runtime_context_unref(event->context);
    event->destroy(event);
}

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
