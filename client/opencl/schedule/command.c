#include "client/opencl/schedule/command.h"

#include <stdalign.h>
#include <stdlib.h>

#include "client/opencl/context/context.h"
#include "client/opencl/memory/buffer.h"
#include "client/opencl/schedule/queue_list.h"
#include "client/opencl/schedule/schedule.h"

cl_int request_check(const struct request *request)
{
    if (!object_is(request->queue, OBJECT_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    if ((request->wait_count > 0) != (request->waits != NULL))
        return CL_INVALID_EVENT_WAIT_LIST;
    for (cl_uint i = 0; i < request->wait_count; i++) {
        if (!object_is(request->waits[i], OBJECT_EVENT))
            return CL_INVALID_EVENT_WAIT_LIST;
        if (request->waits[i]->context != request->queue->context)
            return CL_INVALID_CONTEXT;
    }
    return CL_SUCCESS;
}

cl_int request_check_buffer(const struct request *request, cl_mem buffer)
{
    cl_int error = request_check(request);
    if (error)
        return error;
    if (!object_is(buffer, OBJECT_BUFFER))
        return CL_INVALID_MEM_OBJECT;
    if (buffer->context != request->queue->context)
        return CL_INVALID_CONTEXT;
    return buffer_is_aligned_for(buffer, request->queue->device) ? CL_SUCCESS
                                                                 : CL_MISALIGNED_SUB_BUFFER_OFFSET;
}

bool request_is_plain(const struct request *request, const void *pointer)
{
    xpud_context *context = xpud_queue_context(request->queue->backing);
    return xpud_pointer_query(context, pointer).kind == XPUD_MEMORY_UNKNOWN;
}

void *command_new(size_t size, cl_command_type type, size_t max_uses)
{
    size = round_up(size, alignof(struct use));
    struct command *command = calloc(1, size + max_uses * sizeof(struct use));
    if (command) {
        command->type = type;
        command->uses = (struct use *)((char *)command + size);
    }
    return command;
}

void command_free(struct command *command)
{
    if (command->release)
        command->release(command);
    for (size_t i = 0; i < command->use_count; i++)
        object_unref(command->uses[i].buffer);
    for (cl_uint i = 0; i < command->wait_count; i++)
        object_unref(command->waits[i]);
    free(command->waits);
    free(command);
}

bool command_is_launch(const struct command *command)
{
    return command->type == CL_COMMAND_NDRANGE_KERNEL || command->type == CL_COMMAND_TASK;
}

struct use *command_use(struct command *command, cl_mem buffer, size_t offset, size_t size,
                        bool writes)
{
    struct use *use = &command->uses[command->use_count++];
    *use = (struct use){object_ref(buffer), offset, size, writes, NULL};
    return use;
}

/* ---- Enqueueing ---- */

static cl_int prepare(const struct request *request, struct command *command)
{
    for (size_t i = 0; i < command->use_count; i++) {
        struct use *use = &command->uses[i];
        cl_int error = buffer_reserve(use->buffer, request->queue->device_index, &use->address);
        if (error)
            return error;
        use->address += use->offset;
    }
    if (request->wait_count == 0)
        return CL_SUCCESS;
    command->waits = calloc(request->wait_count, sizeof(cl_event));
    if (!command->waits)
        return CL_OUT_OF_HOST_MEMORY;
    for (cl_uint i = 0; i < request->wait_count; i++)
        command->waits[command->wait_count++] = object_ref(request->waits[i]);
    return CL_SUCCESS;
}

static cl_int wait_for_outcome(cl_event event)
{
    schedule_wait(event);
    return queue_list_find_loss(event->context) ? CL_OUT_OF_RESOURCES : event->status;
}

cl_int command_enqueue(const struct request *request, struct command *command)
{
    if (!command)
        return CL_OUT_OF_HOST_MEMORY;
    cl_command_queue queue = request->queue;
    cl_int error = queue->context->lost ? CL_OUT_OF_RESOURCES : prepare(request, command);
    cl_event event = error ? NULL : event_new(queue->context, queue, command->type);
    if (!event) {
        command_free(command);
        return error ? error : CL_OUT_OF_HOST_MEMORY;
    }
    event->profiled = queue->properties & CL_QUEUE_PROFILING_ENABLE;
    if (event->profiled)
        event->times.queued_ns = monotonic_ns();

    error = schedule_enqueue(event, command, request->blocking);
    if (!error && request->blocking)
        error = wait_for_outcome(event);
    if (!error && request->event) {
        event->object.user_refs = 1;
        *request->event = event;
    } else {
        object_unref(event);
    }
    return error;
}

cl_int command_enqueue_marker(const struct request *request, cl_command_type type)
{
    return command_enqueue(request, command_new(sizeof(struct command), type, 0));
}

/* ---- Submitting ---- */

static cl_int explain(struct command *command, cl_context context, xpud_status status)
{
    /* The job that has stopped the queue gives the reason. */
    cl_int nearest = status == XPUD_ERROR_CANCELLED ? CL_SUCCESS : context_report(context, status);
    switch (status) {
    case XPUD_ERROR_CANCELLED:
    case XPUD_ERROR_DEVICE_FAULT:
    case XPUD_ERROR_JOB_TIMEOUT:
        command->interrupted = true;
        return CL_OUT_OF_RESOURCES;
    case XPUD_ERROR_BAD_POINTER:
        return command_is_launch(command) ? CL_INVALID_KERNEL_ARGS : CL_INVALID_VALUE;
    case XPUD_ERROR_OUT_OF_MEMORY:
    case XPUD_ERROR_LIMIT:
        return CL_OUT_OF_RESOURCES;
    default:
        return nearest;
    }
}

/* Makes the device wait for what the command needs of its other queues. */
static cl_int join_queues(struct command *command, cl_command_queue queue)
{
    for (cl_uint i = 0; i < command->wait_count; i++) {
        cl_event other = command->waits[i];
        schedule_lock();
        bool pending = other->status != CL_COMPLETE && other->queue != queue && other->job.queue;
        schedule_unlock();
        if (!pending)
            continue;
        xpud_status status = xpud_queue_wait_for_event(queue->backing, other->job);
        if (status && xpud_event_test(other->job) == status)
            return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
        if (status)
            return explain(command, queue->context, status);
        command->joined = true;
    }
    return CL_SUCCESS;
}

cl_int command_submit(struct command *command, cl_command_queue queue, xpud_event *job)
{
    cl_int error = join_queues(command, queue);
    for (size_t i = 0; i < command->use_count && !error; i++) {
        const struct use *use = &command->uses[i];
        error = storage_claim(use->buffer->storage, queue->device_index,
                              use->buffer->origin + use->offset, use->size, use->writes);
    }
    xpud_status status = XPUD_OK;
    if (!error && command->run)
        status = command->run(command, queue->backing, job);
    if (status)
        error = explain(command, queue->context, status);
    /* A wait has no event of its own, so an empty copy stands for it. */
    if (command->joined && !job->queue) {
        status = xpud_copy(queue->backing, NULL, NULL, 0, job);
        if (status && !error)
            error = explain(command, queue->context, status);
    }
    return error;
}

/* ---- Markers and barriers, which are the same in a queue that runs in order ---- */

static cl_int check_and_mark(const struct request *request, cl_command_type type)
{
    cl_int error = request_check(request);
    return error ? error : command_enqueue_marker(request, type);
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue command_queue, cl_uint num_events_in_wait_list,
                                   const cl_event *event_wait_list, cl_event *event)
{
    struct request request = {command_queue, num_events_in_wait_list, event_wait_list, event,
                              false};
    return check_and_mark(&request, CL_COMMAND_MARKER);
}

cl_int clEnqueueBarrierWithWaitList(cl_command_queue command_queue, cl_uint num_events_in_wait_list,
                                    const cl_event *event_wait_list, cl_event *event)
{
    struct request request = {command_queue, num_events_in_wait_list, event_wait_list, event,
                              false};
    return check_and_mark(&request, CL_COMMAND_BARRIER);
}

cl_int clEnqueueMarker(cl_command_queue command_queue, cl_event *event)
{
    if (object_is(command_queue, OBJECT_QUEUE) && !event)
        return CL_INVALID_VALUE;
    return clEnqueueMarkerWithWaitList(command_queue, 0, NULL, event);
}

cl_int clEnqueueBarrier(cl_command_queue command_queue)
{
    return object_is(command_queue, OBJECT_QUEUE) ? CL_SUCCESS : CL_INVALID_COMMAND_QUEUE;
}

cl_int clEnqueueWaitForEvents(cl_command_queue command_queue, cl_uint num_events,
                              const cl_event *event_list)
{
    if (object_is(command_queue, OBJECT_QUEUE) && (num_events == 0 || !event_list))
        return CL_INVALID_VALUE;
    cl_int error = clEnqueueBarrierWithWaitList(command_queue, num_events, event_list, NULL);
    return error == CL_INVALID_EVENT_WAIT_LIST ? CL_INVALID_EVENT : error;
}
