/* The entry points that create, query and finish command queues. */
#include "client/opencl/queue/queue.h"

#include <stdlib.h>
#include <string.h>

#include "client/opencl/platform/answer.h"

#define HOST_PROPERTIES (CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE)
#define ALL_PROPERTIES (HOST_PROPERTIES | CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT)

static void queue_destroy(struct object *object)
{
    cl_command_queue queue = (cl_command_queue)object;
    runtime_queue_close(queue->runtime);
    object_unref(queue->context);
    free(queue);
}

static cl_int open_runtime_queue(cl_context context, cl_uint index, struct runtime_queue **queue)
{
    /* Jobs are timed whatever the program asks for, so that the history has each kernel. */
    xpud_queue_options options = {
        .struct_size = sizeof options, .profiling = XPUD_PROFILING_JOBS, .keep_output = 1};
    xpud_status status =
        runtime_queue_open(context->runtime, context->backing[index], &options, queue);
    /* Released queues close once their commands have ended. */
    if (context_is_shortage(status)) {
        runtime_context_drain(context->runtime);
        status = runtime_queue_open(context->runtime, context->backing[index], &options, queue);
    }
    if (!context_report(context, status))
        return CL_SUCCESS;
    return status == XPUD_ERROR_OUT_OF_MEMORY ? CL_OUT_OF_HOST_MEMORY : CL_OUT_OF_RESOURCES;
}

/* `error` is the result of checking the properties. An invalid handle is reported before it. */
static cl_command_queue queue_new(cl_context context, cl_device_id device,
                                  cl_command_queue_properties properties, cl_int error,
                                  cl_int *errcode_ret)
{
    cl_uint index;
    if (!object_is(context, OBJECT_CONTEXT))
        return object_or_error(NULL, CL_INVALID_CONTEXT, errcode_ret);
    if (!context_find_device(context, device, &index))
        return object_or_error(NULL, CL_INVALID_DEVICE, errcode_ret);
    if (error)
        return object_or_error(NULL, error, errcode_ret);

    cl_command_queue queue = calloc(1, sizeof *queue);
    error = queue ? open_runtime_queue(context, index, &queue->runtime) : CL_OUT_OF_HOST_MEMORY;
    if (error) {
        free(queue);
        return object_or_error(NULL, error, errcode_ret);
    }
    object_init(&queue->object, OBJECT_QUEUE, queue_destroy);
    queue->context = object_ref(context);
    queue->device = device;
    queue->device_index = index;
    queue->properties = properties;
    queue->device_context = context->backing[index];
    return object_or_error(queue, CL_SUCCESS, errcode_ret);
}

static cl_int check_properties(cl_context context, cl_command_queue_properties properties,
                               cl_command_queue_properties known)
{
    bool on_device = properties & CL_QUEUE_ON_DEVICE;
    if ((properties & ~known) ||
        (on_device && !(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)) ||
        (!on_device && (properties & CL_QUEUE_ON_DEVICE_DEFAULT)))
        return CL_INVALID_VALUE;
    if (!on_device)
        return CL_SUCCESS;
    return context_refuse(object_is(context, OBJECT_CONTEXT) ? context : NULL,
                          CL_INVALID_QUEUE_PROPERTIES, "queues on the device are not supported");
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int *errcode_ret)
{
    return queue_new(context, device, properties,
                     check_properties(context, properties, HOST_PROPERTIES), errcode_ret);
}

/* `*length` includes the final zero. */
static cl_int read_property_list(cl_context context, const cl_queue_properties *list,
                                 cl_command_queue_properties *bits, size_t *length)
{
    bool has_bits = false;
    bool has_size = false;
    size_t i = 0;
    for (; list[i]; i += 2) {
        if (list[i] == CL_QUEUE_PROPERTIES && !has_bits) {
            has_bits = true;
            *bits = list[i + 1];
        } else if (list[i] == CL_QUEUE_SIZE && !has_size) {
            has_size = true;
        } else {
            return CL_INVALID_VALUE;
        }
    }
    *length = i + 1;
    if (has_size && !(*bits & CL_QUEUE_ON_DEVICE))
        return CL_INVALID_VALUE;
    return check_properties(context, *bits, ALL_PROPERTIES);
}

cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                    const cl_queue_properties *properties,
                                                    cl_int *errcode_ret)
{
    cl_command_queue_properties bits = 0;
    size_t length = 0;
    cl_int error =
        properties ? read_property_list(context, properties, &bits, &length) : CL_SUCCESS;
    cl_command_queue queue = queue_new(context, device, bits, error, errcode_ret);
    if (queue && properties) {
        memcpy(queue->property_list, properties, length * sizeof *properties);
        queue->property_list_length = length;
    }
    return queue;
}

cl_int clSetCommandQueueProperty(cl_command_queue command_queue,
                                 cl_command_queue_properties properties, cl_bool enable,
                                 cl_command_queue_properties *old_properties)
{
    if (!object_is(command_queue, OBJECT_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    cl_int error = check_properties(command_queue->context, properties, HOST_PROPERTIES);
    if (error == CL_INVALID_VALUE || (error && enable))
        return error;
    cl_command_queue_properties old =
        enable ? atomic_fetch_or(&command_queue->properties, properties)
               : atomic_fetch_and(&command_queue->properties, ~properties);
    if (old_properties)
        *old_properties = old;
    return CL_SUCCESS;
}

cl_int clGetCommandQueueInfo(cl_command_queue command_queue, cl_command_queue_info param_name,
                             size_t param_value_size, void *param_value,
                             size_t *param_value_size_ret)
{
    struct info_answer answer = {param_value_size, param_value, param_value_size_ret};
    if (!object_is(command_queue, OBJECT_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    switch (param_name) {
    case CL_QUEUE_CONTEXT:
        return answer_pointer(answer, command_queue->context);
    case CL_QUEUE_DEVICE:
        return answer_pointer(answer, command_queue->device);
    case CL_QUEUE_REFERENCE_COUNT:
        return answer_uint(answer, command_queue->object.user_refs);
    case CL_QUEUE_PROPERTIES:
        return answer_ulong(answer, command_queue->properties);
    case CL_QUEUE_PROPERTIES_ARRAY:
        return answer_bytes(answer, command_queue->property_list,
                            command_queue->property_list_length * sizeof(cl_queue_properties));
    case CL_QUEUE_DEVICE_DEFAULT:
        return answer_pointer(answer, NULL);
    case CL_QUEUE_SIZE:
        return CL_INVALID_COMMAND_QUEUE; /* only a queue on the device has one */
    default:
        return CL_INVALID_VALUE;
    }
}

cl_int clRetainCommandQueue(cl_command_queue command_queue)
{
    cl_int error = object_retain(command_queue, OBJECT_QUEUE);
    /* A program can get a queue that it has released back from one of its events. */
    if (!error && command_queue->object.user_refs == 1)
        runtime_queue_set_dormant(command_queue->runtime, false);
    return error;
}

cl_int clReleaseCommandQueue(cl_command_queue command_queue)
{
    if (!object_is(command_queue, OBJECT_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    object_ref(command_queue);
    cl_int error = object_release(command_queue, OBJECT_QUEUE);
    /* Events keep the queue alive, but should not use up the context's limit of queues. */
    if (command_queue->object.user_refs == 0)
        runtime_queue_set_dormant(command_queue->runtime, true);
    object_unref(command_queue);
    return error;
}

/* There is nothing to flush, since every command is submitted as soon as it can be. */
cl_int clFlush(cl_command_queue command_queue)
{
    return object_is(command_queue, OBJECT_QUEUE) ? CL_SUCCESS : CL_INVALID_COMMAND_QUEUE;
}

cl_int clFinish(cl_command_queue command_queue)
{
    if (!object_is(command_queue, OBJECT_QUEUE))
        return CL_INVALID_COMMAND_QUEUE;
    object_ref(command_queue);
    xpud_status loss = runtime_queue_wait(command_queue->runtime, XPUD_FOREVER);
    object_unref(command_queue);
    return loss ? CL_OUT_OF_RESOURCES : CL_SUCCESS;
}
