#include "client/opencl/schedule/event.h"

#include <stdlib.h>

static void event_destroy(struct object *object)
{
    cl_event event = (cl_event)object;
    while (!list_is_empty(&event->callbacks))
        free(CONTAINER_OF(list_shift(&event->callbacks), struct event_callback, node));
    object_unref(event->queue);
    object_unref(event->context);
    free(event);
}

cl_event event_new(cl_context context, cl_command_queue queue, cl_command_type type)
{
    cl_event event = calloc(1, sizeof *event);
    if (!event)
        return NULL;
    object_init(&event->object, OBJECT_EVENT, event_destroy);
    atomic_init(&event->object.user_refs, 0);
    event->context = object_ref(context);
    event->queue = object_ref(queue);
    event->type = type;
    event->status = queue ? CL_QUEUED : CL_SUBMITTED;
    list_init(&event->node);
    list_init(&event->callbacks);
    return event;
}

cl_event event_first_of(const struct list *events)
{
    return list_is_empty(events) ? NULL : CONTAINER_OF(events->next, struct _cl_event, node);
}

void event_make_callback_due(cl_event event, struct event_callback *callback, struct list *due)
{
    callback->event = object_ref(event);
    if (event->status < 0)
        callback->status = event->status;
    list_remove(&callback->node);
    list_append(due, &callback->node);
}

void event_set_status(cl_event event, cl_int status, struct list *due)
{
    event->status = status;
    for (cl_int reached = CL_SUBMITTED; reached >= MAX(status, CL_COMPLETE); reached--) {
        list_for_each (callback, &event->callbacks, struct event_callback, node) {
            if (callback->status == reached)
                event_make_callback_due(event, callback, due);
        }
    }
}

void event_run_callbacks(struct list *due)
{
    while (!list_is_empty(due)) {
        struct event_callback *callback =
            CONTAINER_OF(list_shift(due), struct event_callback, node);
        callback->function(callback->event, callback->status, callback->data);
        object_unref(callback->event);
        free(callback);
    }
}
