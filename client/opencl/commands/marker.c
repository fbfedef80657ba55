/* Enqueues markers and barriers. They differ only in an out-of-order queue. */
#include "client/opencl/commands/enqueue.h"

static cl_int check_and_enqueue_marker(const struct enqueue_request *request, cl_command_type type)
{
    cl_int error = request_check(request);
    return error ? error : command_enqueue_marker(request, type);
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue command_queue, cl_uint num_events_in_wait_list,
                                   const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    return check_and_enqueue_marker(&request, CL_COMMAND_MARKER);
}

cl_int clEnqueueBarrierWithWaitList(cl_command_queue command_queue, cl_uint num_events_in_wait_list,
                                    const cl_event *event_wait_list, cl_event *event)
{
    struct enqueue_request request = {command_queue, num_events_in_wait_list, event_wait_list,
                                      event, false};
    return check_and_enqueue_marker(&request, CL_COMMAND_BARRIER);
}

cl_int clEnqueueMarker(cl_command_queue command_queue, cl_event *event)
{
    if (object_is(command_queue, OBJECT_QUEUE) && !event)
        return CL_INVALID_VALUE;
    return clEnqueueMarkerWithWaitList(command_queue, 0, NULL, event);
}

cl_int clEnqueueBarrier(cl_command_queue command_queue)
{
    if (object_is(command_queue, OBJECT_QUEUE) &&
        !(command_queue->properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE))
        return CL_SUCCESS;
    return clEnqueueBarrierWithWaitList(command_queue, 0, NULL, NULL);
}

cl_int clEnqueueWaitForEvents(cl_command_queue command_queue, cl_uint num_events,
                              const cl_event *event_list)
{
    if (object_is(command_queue, OBJECT_QUEUE) && (num_events == 0 || !event_list))
        return CL_INVALID_VALUE;
    cl_int error = clEnqueueBarrierWithWaitList(command_queue, num_events, event_list, NULL);
    return error == CL_INVALID_EVENT_WAIT_LIST ? CL_INVALID_EVENT : error;
}
