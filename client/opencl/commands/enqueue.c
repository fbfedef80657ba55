#include "client/opencl/commands/enqueue.h"

#include "client/opencl/context/context.h"
#include "client/opencl/memory/buffer.h"
#include "client/opencl/platform/features.h"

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

cl_int request_check_memory(const struct enqueue_request *request, cl_mem memory)
{
    cl_int error = request_check(request);
    if (error)
        return error;
    if (!object_is(memory, OBJECT_BUFFER))
        return CL_INVALID_MEM_OBJECT;
    if (memory->context != request->queue->context)
        return CL_INVALID_CONTEXT;
    return buffer_is_aligned_for(memory, request->queue->device) ? CL_SUCCESS
                                                                 : CL_MISALIGNED_SUB_BUFFER_OFFSET;
}

cl_int request_check_buffer(const struct enqueue_request *request, cl_mem buffer)
{
    cl_int error = request_check_memory(request, buffer);
    if (error || !buffer->image)
        return error;
    return context_refuse(buffer->context, CL_INVALID_MEM_OBJECT,
                          "the call takes a buffer, not an image");
}

cl_int request_check_image(const struct enqueue_request *request, cl_mem image)
{
    if (object_is(request->queue, OBJECT_QUEUE) && !device_has_images(request->queue->device))
        return context_refuse(request->queue->context, CL_INVALID_OPERATION,
                              "the queue's device has no images");
    cl_int error = request_check_memory(request, image);
    if (error || image->image)
        return error;
    return context_refuse(image->context, CL_INVALID_MEM_OBJECT,
                          "the call takes an image, not a buffer");
}

bool request_pointer_is_plain(const struct enqueue_request *request, const void *pointer)
{
    return xpud_pointer_query(request->queue->device_context, pointer).kind == XPUD_MEMORY_UNKNOWN;
}

struct buffer_use *command_use_buffer(struct opencl_command *command, cl_mem buffer, size_t offset,
                                      size_t size, bool writes)
{
    struct buffer_use *use = &command->uses[command->use_count++];
    *use = (struct buffer_use){
        object_ref(buffer), buffer->storage, buffer->origin + offset, size, writes, NULL};
    return use;
}

void command_use_pointer(struct opencl_command *command, const void *start, size_t size,
                         bool writes)
{
    command->runtime.access.ranges[writes] = (struct migration_range){start, size, writes};
}

/* Gives the command its buffers' addresses on the device. */
static cl_int reserve_buffers(const struct enqueue_request *request, struct opencl_command *command)
{
    for (size_t i = 0; i < command->use_count; i++) {
        struct buffer_use *use = &command->uses[i];
        cl_int error = buffer_reserve(use->buffer, request->queue->device_index, &use->address);
        if (error)
            return error;
        use->address += use->storage_offset - use->buffer->origin;
        if (!command->runs_kernel && migration_manages(use->address))
            command_use_pointer(command, use->address, use->size, use->writes);
    }
    return CL_SUCCESS;
}

/* A marker or a barrier with no wait list stands for all earlier commands. */
static enum runtime_order order_of(const struct enqueue_request *request, cl_command_type type)
{
    if (!(request->queue->properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE))
        return RUNTIME_IN_ORDER;
    if (type == CL_COMMAND_BARRIER)
        return request->wait_count > 0 ? RUNTIME_BEFORE_LATER : RUNTIME_IN_ORDER;
    return type == CL_COMMAND_MARKER && request->wait_count == 0 ? RUNTIME_AFTER_EARLIER
                                                                 : RUNTIME_ANY_ORDER;
}

/* Gives the command to the runtime, with the request's wait list. */
static cl_int start_command(const struct enqueue_request *request, struct opencl_command *command,
                            cl_event event)
{
    struct runtime_context *context = event->context->runtime;
    cl_int error =
        runtime_context_loss(context) ? CL_OUT_OF_RESOURCES : reserve_buffers(request, command);
    if (error)
        return error;
    if (!runtime_event_reserve_dependencies(&event->runtime, request->wait_count))
        return CL_OUT_OF_HOST_MEMORY;
    for (cl_uint i = 0; i < request->wait_count; i++)
        runtime_event_depend_on(&event->runtime, &request->waits[i]->runtime);
    event->runtime.profiled = request->queue->properties & CL_QUEUE_PROFILING_ENABLE;
    command->event = event;
    command->runtime.order = order_of(request, command->type);

    xpud_status status =
        runtime_enqueue_event(&event->runtime, &command->runtime, request->blocking);
    if (!status)
        return CL_SUCCESS;
    runtime_context_poll(context); /* so that a refused command releases its buffers */
    if (event->own_error)
        return event->own_error;
    return status == XPUD_ERROR_OUT_OF_MEMORY && !runtime_context_loss(context)
               ? CL_OUT_OF_HOST_MEMORY
               : CL_OUT_OF_RESOURCES;
}

static cl_int wait_for_outcome(cl_event event)
{
    runtime_event_wait(&event->runtime, XPUD_FOREVER);
    return runtime_context_poll(event->context->runtime) ? CL_OUT_OF_RESOURCES
                                                         : event_status(event);
}

cl_int command_enqueue(const struct enqueue_request *request, struct opencl_command *command)
{
    if (!command)
        return CL_OUT_OF_HOST_MEMORY;
    cl_event event = event_new(request->queue->context, request->queue, command->type);
    cl_int error = event ? start_command(request, command, event) : CL_OUT_OF_HOST_MEMORY;
    runtime_command_unref(&command->runtime);
    if (!error && request->blocking)
        error = wait_for_outcome(event);
    if (!error && request->event) {
        event->object.user_refs = 1;
        *request->event = event;
    } else if (event) {
        runtime_event_unref(&event->runtime);
    }
    return error;
}

cl_int command_enqueue_marker(const struct enqueue_request *request, cl_command_type type)
{
    return command_enqueue(request, command_new(sizeof(struct opencl_command), type, 0));
}
