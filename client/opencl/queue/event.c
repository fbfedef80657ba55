#include "client/opencl/queue/event.h"

#include <stdlib.h>

#include "client/opencl/platform/answer.h"
#include "client/opencl/schedule/queue_list.h"
#include "client/opencl/schedule/retire.h"
#include "client/opencl/schedule/schedule.h"

struct callback {
    struct list node;
    cl_event event; /* a reference, once it is due */
    cl_int status;
    void(CL_CALLBACK *function)(cl_event, cl_int, void *);
    void *data;
};

static void event_destroy(struct object *object)
{
    cl_event event = (cl_event)object;
    while (!list_is_empty(&event->callbacks))
        free(CONTAINER_OF(list_shift(&event->callbacks), struct callback, node));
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

/* ---- Callbacks ---- */

static void make_due(cl_event event, struct callback *callback, struct list *due)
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
        list_for_each (callback, &event->callbacks, struct callback, node) {
            if (callback->status == reached)
                make_due(event, callback, due);
        }
    }
}

void event_run_callbacks(struct list *due)
{
    while (!list_is_empty(due)) {
        struct callback *callback = CONTAINER_OF(list_shift(due), struct callback, node);
        callback->function(callback->event, callback->status, callback->data);
        object_unref(callback->event);
        free(callback);
    }
}

cl_int clSetEventCallback(cl_event event, cl_int command_exec_callback_type,
                          void(CL_CALLBACK *pfn_notify)(cl_event, cl_int, void *), void *user_data)
{
    cl_int status = command_exec_callback_type;
    if (!object_is(event, OBJECT_EVENT))
        return CL_INVALID_EVENT;
    if (!pfn_notify || status < CL_COMPLETE || status > CL_SUBMITTED)
        return CL_INVALID_VALUE;
    struct callback *callback = malloc(sizeof *callback);
    if (!callback)
        return CL_OUT_OF_HOST_MEMORY;
    *callback = (struct callback){.status = status, .function = pfn_notify, .data = user_data};
    list_init(&callback->node);

    struct list due;
    list_init(&due);
    cl_int error = CL_SUCCESS;
    schedule_lock();
    if (event->status <= status)
        make_due(event, callback, &due);
    else if (!event->queue || schedule_watch(event))
        list_append(&event->callbacks, &callback->node);
    else
        error = CL_OUT_OF_HOST_MEMORY;
    schedule_unlock();
    if (error)
        free(callback);
    event_run_callbacks(&due);
    return error;
}

/* ---- User events ---- */

cl_event clCreateUserEvent(cl_context context, cl_int *errcode_ret)
{
    if (!object_is(context, OBJECT_CONTEXT))
        return object_or_error(NULL, CL_INVALID_CONTEXT, errcode_ret);
    cl_event event = event_new(context, NULL, CL_COMMAND_USER);
    if (event)
        event->object.user_refs = 1;
    return object_or_error(event, event ? CL_SUCCESS : CL_OUT_OF_HOST_MEMORY, errcode_ret);
}

cl_int clSetUserEventStatus(cl_event event, cl_int execution_status)
{
    if (!object_is(event, OBJECT_EVENT) || event->queue)
        return CL_INVALID_EVENT;
    if (execution_status > CL_COMPLETE)
        return CL_INVALID_VALUE;
    struct list due;
    list_init(&due);
    schedule_lock();
    bool is_first = event->status > CL_COMPLETE;
    if (is_first) {
        event->error = execution_status;
        event_set_status(event, execution_status, &due);
        schedule_announce();
    }
    schedule_unlock();
    event_run_callbacks(&due);
    return is_first ? CL_SUCCESS : CL_INVALID_OPERATION;
}

/* ---- Waiting and asking ---- */

static cl_int read_status(cl_event event)
{
    schedule_lock();
    cl_int status = event->status;
    schedule_unlock();
    return status;
}

static cl_int current_status(cl_event event)
{
    cl_int status = read_status(event);
    if (!event->queue || status <= CL_COMPLETE)
        return status;
    retire_ended(event->queue);
    return read_status(event);
}

cl_int clWaitForEvents(cl_uint num_events, const cl_event *event_list)
{
    if (num_events == 0 || !event_list)
        return CL_INVALID_VALUE;
    for (cl_uint i = 0; i < num_events; i++) {
        if (!object_is(event_list[i], OBJECT_EVENT))
            return CL_INVALID_EVENT;
        if (event_list[i]->context != event_list[0]->context)
            return CL_INVALID_CONTEXT;
    }
    /* A callback may release the program's references meanwhile. */
    for (cl_uint i = 0; i < num_events; i++)
        object_ref(event_list[i]);
    cl_int error = CL_SUCCESS;
    for (cl_uint i = 0; i < num_events; i++) {
        schedule_wait(event_list[i]);
        if (read_status(event_list[i]) < 0)
            error = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    }
    if (!error && queue_list_find_loss(event_list[0]->context))
        error = CL_OUT_OF_RESOURCES;
    for (cl_uint i = 0; i < num_events; i++)
        object_unref(event_list[i]);
    return error;
}

cl_int clGetEventInfo(cl_event event, cl_event_info param_name, size_t param_value_size,
                      void *param_value, size_t *param_value_size_ret)
{
    struct answer answer = {param_value_size, param_value, param_value_size_ret};
    if (!object_is(event, OBJECT_EVENT))
        return CL_INVALID_EVENT;
    switch (param_name) {
    case CL_EVENT_COMMAND_QUEUE:
        return answer_pointer(answer, event->queue);
    case CL_EVENT_CONTEXT:
        return answer_pointer(answer, event->context);
    case CL_EVENT_COMMAND_TYPE:
        return answer_uint(answer, event->type);
    case CL_EVENT_COMMAND_EXECUTION_STATUS:
        return answer_uint(answer, (cl_uint)current_status(event));
    case CL_EVENT_REFERENCE_COUNT:
        return answer_uint(answer, event->object.user_refs);
    default:
        return CL_INVALID_VALUE;
    }
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info param_name,
                               size_t param_value_size, void *param_value,
                               size_t *param_value_size_ret)
{
    struct answer answer = {param_value_size, param_value, param_value_size_ret};
    if (!object_is(event, OBJECT_EVENT))
        return CL_INVALID_EVENT;
    if (!event->profiled || current_status(event) != CL_COMPLETE)
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    switch (param_name) {
    case CL_PROFILING_COMMAND_QUEUED:
        return answer_ulong(answer, event->times.queued_ns);
    case CL_PROFILING_COMMAND_SUBMIT:
        return answer_ulong(answer, event->times.submitted_ns);
    case CL_PROFILING_COMMAND_START:
        return answer_ulong(answer, event->times.started_ns);
    case CL_PROFILING_COMMAND_END:
    case CL_PROFILING_COMMAND_COMPLETE:
        return answer_ulong(answer, event->times.ended_ns);
    default:
        return CL_INVALID_VALUE;
    }
}

cl_int clRetainEvent(cl_event event)
{
    return object_retain(event, OBJECT_EVENT);
}

cl_int clReleaseEvent(cl_event event)
{
    return object_release(event, OBJECT_EVENT);
}
