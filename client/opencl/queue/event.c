/* The entry points on events. They check their arguments, and the runtime does the work. */
#include "client/opencl/queue/event.h"

#include <stdlib.h>

#include "client/opencl/platform/answer.h"

static void event_destroy(struct runtime_event *runtime)
{
    cl_event event = CONTAINER_OF(runtime, struct _cl_event, runtime);
    event->object.kind = 0;
    object_unref(event->queue ? (void *)event->queue : event->context);
    free(event);
}

cl_event event_new(cl_context context, cl_command_queue queue, cl_command_type type)
{
    cl_event event = calloc(1, sizeof *event);
    if (!event)
        return NULL;
    object_init(&event->object, OBJECT_EVENT, NULL);
    atomic_init(&event->object.user_refs, 0);
    if (queue)
        runtime_event_init(&event->runtime, queue->runtime, event_destroy);
    else
        runtime_event_init_host(&event->runtime, context->runtime, event_destroy);
    event->context = queue ? context : object_ref(context); /* a queue keeps its context */
    event->queue = object_ref(queue);
    event->type = type;
    return event;
}

static const cl_int status_of_state[] = {
    [RUNTIME_HELD] = CL_QUEUED,
    [RUNTIME_SUBMITTED] = CL_SUBMITTED,
    [RUNTIME_RUNNING] = CL_RUNNING,
    [RUNTIME_ENDED] = CL_COMPLETE,
};

cl_int event_status(cl_event event)
{
    enum runtime_state state = event->runtime.state;
    if (state != RUNTIME_ENDED || !event->runtime.error)
        return status_of_state[state];
    if (event->runtime.error == RUNTIME_ERROR_DEPENDENCY)
        return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    return event->own_error ? event->own_error : CL_OUT_OF_RESOURCES;
}

/* Returns the event's status, after retiring the commands of its queue that have ended. */
static cl_int poll_status(cl_event event)
{
    runtime_event_wait(&event->runtime, 0);
    return event_status(event);
}

/* ---- Callbacks ---- */

struct event_callback {
    struct runtime_callback runtime;
    void(CL_CALLBACK *function)(cl_event event, cl_int status, void *data);
    void *data;
};

static void run_callback(struct runtime_callback *runtime, struct runtime_event *of, bool failed)
{
    const struct event_callback *callback = (struct event_callback *)runtime;
    cl_event event = CONTAINER_OF(of, struct _cl_event, runtime);
    callback->function(event, failed ? event_status(event) : status_of_state[runtime->state],
                       callback->data);
}

cl_int clSetEventCallback(cl_event event, cl_int command_exec_callback_type,
                          void(CL_CALLBACK *pfn_notify)(cl_event, cl_int, void *), void *user_data)
{
    cl_int status = command_exec_callback_type;
    if (!object_is(event, OBJECT_EVENT))
        return CL_INVALID_EVENT;
    if (!pfn_notify || status < CL_COMPLETE || status > CL_SUBMITTED)
        return CL_INVALID_VALUE;
    struct event_callback *callback = malloc(sizeof *callback);
    if (!callback)
        return CL_OUT_OF_HOST_MEMORY;
    enum runtime_state state = RUNTIME_SUBMITTED;
    while (status_of_state[state] != status)
        state++;
    *callback =
        (struct event_callback){{.state = state, .run = run_callback}, pfn_notify, user_data};
    return runtime_event_add_callback(&event->runtime, &callback->runtime) ? CL_SUCCESS
                                                                           : CL_OUT_OF_HOST_MEMORY;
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
    if (atomic_exchange(&event->was_set, true))
        return CL_INVALID_OPERATION;
    event->own_error = execution_status;
    runtime_event_end(&event->runtime, execution_status ? XPUD_ERROR_CANCELLED : XPUD_OK);
    return CL_SUCCESS;
}

/* ---- Waiting and queries ---- */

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
        runtime_event_ref(&event_list[i]->runtime);
    cl_int error = CL_SUCCESS;
    for (cl_uint i = 0; i < num_events; i++) {
        if (runtime_event_wait(&event_list[i]->runtime, XPUD_FOREVER))
            error = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    }
    if (!error && runtime_context_poll(event_list[0]->context->runtime))
        error = CL_OUT_OF_RESOURCES;
    for (cl_uint i = 0; i < num_events; i++)
        runtime_event_unref(&event_list[i]->runtime);
    return error;
}

cl_int clGetEventInfo(cl_event event, cl_event_info param_name, size_t param_value_size,
                      void *param_value, size_t *param_value_size_ret)
{
    struct info_answer answer = {param_value_size, param_value, param_value_size_ret};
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
        return answer_uint(answer, (cl_uint)poll_status(event));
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
    struct info_answer answer = {param_value_size, param_value, param_value_size_ret};
    if (!object_is(event, OBJECT_EVENT))
        return CL_INVALID_EVENT;
    if (!event->runtime.profiled || poll_status(event) != CL_COMPLETE)
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    switch (param_name) {
    case CL_PROFILING_COMMAND_QUEUED:
        return answer_ulong(answer, event->runtime.times.queued_ns);
    case CL_PROFILING_COMMAND_SUBMIT:
        return answer_ulong(answer, event->runtime.times.submitted_ns);
    case CL_PROFILING_COMMAND_START:
        return answer_ulong(answer, event->runtime.times.started_ns);
    case CL_PROFILING_COMMAND_END:
    case CL_PROFILING_COMMAND_COMPLETE:
        return answer_ulong(answer, event->runtime.times.ended_ns);
    default:
        return CL_INVALID_VALUE;
    }
}

cl_int clRetainEvent(cl_event event)
{
    if (!object_is(event, OBJECT_EVENT))
        return CL_INVALID_EVENT;
    runtime_event_ref(&event->runtime);
    event->object.user_refs++;
    return CL_SUCCESS;
}

cl_int clReleaseEvent(cl_event event)
{
    if (!object_is(event, OBJECT_EVENT) || event->object.user_refs == 0)
        return CL_INVALID_EVENT;
    event->object.user_refs--;
    runtime_event_unref(&event->runtime);
    return CL_SUCCESS;
}
