#include "client/opencl/commands/enqueue.h"

#include <stdlib.h>

#include "client/opencl/context/context.h"
#include "client/opencl/memory/buffer.h"
#include "client/opencl/schedule/queue_list.h"
#include "client/opencl/schedule/schedule.h"

cl_int request_check(const struct enqueue_request *request)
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

cl_int request_check_buffer(const struct enqueue_request *request, cl_mem buffer)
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

bool request_pointer_is_plain(const struct enqueue_request *request, const void *pointer)
{
    xpud_context *context = xpud_queue_context(request->queue->backing);
    return xpud_pointer_query(context, pointer).kind == XPUD_MEMORY_UNKNOWN;
}

struct buffer_use *command_use_buffer(struct opencl_command *command, cl_mem buffer, size_t offset,
                                      size_t size, bool writes)
{
    struct buffer_use *use = &command->uses[command->use_count++];
    *use = (struct buffer_use){
        object_ref(buffer), buffer->storage, buffer->origin + offset, size, writes, NULL};
    return use;
}

/* Gives the command its buffers' addresses on the device, and references to its wait list. */
static cl_int prepare_command(const struct enqueue_request *request, struct opencl_command *command)
{
    for (size_t i = 0; i < command->use_count; i++) {
        struct buffer_use *use = &command->uses[i];
        cl_int error = buffer_reserve(use->buffer, request->queue->device_index, &use->address);
        if (error)
            return error;
        use->address += use->storage_offset - use->buffer->origin;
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

cl_int command_enqueue(const struct enqueue_request *request, struct opencl_command *command)
{
    if (!command)
        return CL_OUT_OF_HOST_MEMORY;
    cl_command_queue queue = request->queue;
    cl_int error = queue->context->lost ? CL_OUT_OF_RESOURCES : prepare_command(request, command);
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

cl_int command_enqueue_marker(const struct enqueue_request *request, cl_command_type type)
{
    return command_enqueue(request, command_new(sizeof(struct opencl_command), type, 0));
}
