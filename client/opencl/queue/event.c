/* The entry points on events. They check their arguments, and schedule/ does the work. */
#include "client/opencl/platform/answer.h"
#include "client/opencl/schedule/queue_list.h"
#include "client/opencl/schedule/schedule.h"

cl_int clSetEventCallback(cl_event event, cl_int command_exec_callback_type,
                          void(CL_CALLBACK *pfn_notify)(cl_event, cl_int, void *), void *user_data)
{
    cl_int status = command_exec_callback_type;
    if (!object_is(event, OBJECT_EVENT))
        return CL_INVALID_EVENT;
    if (!pfn_notify || status < CL_COMPLETE || status > CL_SUBMITTED)
        return CL_INVALID_VALUE;
    return schedule_add_callback(event, status, pfn_notify, user_data);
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
    return schedule_end_user_event(event, execution_status) ? CL_SUCCESS : CL_INVALID_OPERATION;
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
        object_ref(event_list[i]);
    cl_int error = CL_SUCCESS;
    for (cl_uint i = 0; i < num_events; i++) {
        schedule_wait(event_list[i]);
        if (schedule_poll_status(event_list[i]) < 0)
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
        return answer_uint(answer, (cl_uint)schedule_poll_status(event));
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
    if (!event->profiled || schedule_poll_status(event) != CL_COMPLETE)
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
