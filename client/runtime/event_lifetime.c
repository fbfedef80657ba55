/* Makes events, counts their references, and frees them. */
#include <stdlib.h>

#include "client/runtime/dependency.h"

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
