/*
 * Each context has a connection of its own, and finds its devices there by UUID. So a new context
 * works after the daemon has restarted, and in a forked child.
 */
#include "client/opencl/context/context.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/opencl/context/inherited.h"
#include "client/opencl/platform/debug.h"
#include "client/opencl/platform/device.h"
#include "client/opencl/platform/features.h"
#include "client/opencl/platform/platform.h"
#include "proto/base/refusals.h"
#include "proto/base/util.h"

struct context_destructor {
    struct context_destructor *next;
    void (*function)(cl_context context, void *data);
    void *data;
};

bool context_find_device(cl_context context, cl_device_id device, cl_uint *index)
{
    for (cl_uint i = 0; i < context->device_count; i++) {
        if (context->devices[i] == device) {
            *index = i;
            return true;
        }
    }
    return false;
}

bool context_has_images(cl_context context)
{
    for (cl_uint i = 0; i < context->device_count; i++) {
        if (device_has_images(context->devices[i]))
            return true;
    }
    return false;
}

xpud_status context_alloc(cl_context context, cl_uint device, xpud_memory_kind kind, size_t size,
                          size_t alignment, void **pointer)
{
    const xpud_alloc_options options = {.struct_size = sizeof options, .alignment = alignment};
    xpud_context_reserve_staging(context->backing[device]);
    return xpud_alloc_with(context->backing[device], kind, size, &options, pointer);
}

bool context_is_shortage(xpud_status status)
{
    return status == XPUD_ERROR_OUT_OF_MEMORY || status == XPUD_ERROR_LIMIT;
}

static cl_int nearest_error(xpud_status status)
{
    switch (status) {
    case XPUD_ERROR_INVALID_ARGUMENT:
    case XPUD_ERROR_BAD_POINTER:
        return CL_INVALID_VALUE;
    case XPUD_ERROR_OUT_OF_MEMORY:
        return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    case XPUD_ERROR_BAD_MODULE:
        return CL_INVALID_BINARY;
    case XPUD_ERROR_BUILD_FAILED:
        return CL_BUILD_PROGRAM_FAILURE;
    case XPUD_ERROR_BAD_GEOMETRY:
        return CL_INVALID_WORK_GROUP_SIZE;
    case XPUD_ERROR_UNSUPPORTED:
        return CL_INVALID_OPERATION;
    default:
        return CL_OUT_OF_RESOURCES;
    }
}

static void tell_program(cl_context context, const char *message)
{
    debug_print(message);
    if (context && context->notify)
        context->notify(message, NULL, 0, context->notify_data);
}

void context_explain(cl_context context, const char *format, ...)
{
    char message[REFUSAL_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    tell_program(context, message);
}

cl_int context_report(cl_context context, xpud_status status)
{
    if (status == XPUD_OK)
        return CL_SUCCESS;
    tell_program(context, xpud_last_error());
    return nearest_error(status);
}

static void report_for_runtime(void *context, xpud_status status)
{
    context_report(context, status);
}

static void context_destroy(struct object *object)
{
    cl_context context = CONTAINER_OF(object, struct _cl_context, object);
    inherited_remove_context(context);
    runtime_context_unref(context->runtime);
    copy_queues_free(context->copy_queues);
    for (cl_uint i = 0; i < context->device_count; i++) {
        migration_forget_context(context->backing[i]);
        xpud_context_close(context->backing[i]);
    }
    while (!list_is_empty(&context->usm_notes))
        free(list_shift(&context->usm_notes));
    pthread_mutex_destroy(&context->usm_lock);
    for (struct context_destructor *next, *entry = context->destructors; entry; entry = next) {
        next = entry->next;
        entry->function(context, entry->data);
        free(entry);
    }
    free(context->properties);
    free(context->backing);
    free(context->devices);
    free(context);
}

/* Checks the list, and gives its size in bytes with the zero that ends it. `context` may be NULL.
 */
static cl_int check_properties(cl_context context, const cl_context_properties *properties,
                               size_t *size)
{
    size_t count = 0;
    for (; properties && properties[count]; count += 2) {
        cl_context_properties name = properties[count];
        cl_context_properties value = properties[count + 1];
        for (size_t earlier = 0; earlier < count; earlier += 2) {
            if (properties[earlier] == name)
                return CL_INVALID_PROPERTY;
        }
        if (name == CL_CONTEXT_PLATFORM) {
            if (value != (cl_context_properties)&the_platform)
                return CL_INVALID_PLATFORM;
        } else if (name != CL_CONTEXT_INTEROP_USER_SYNC ||
                   (value != CL_TRUE && value != CL_FALSE)) {
            return context_refuse(context, CL_INVALID_PROPERTY,
                                  "the context property %#lx is not supported",
                                  (unsigned long)name);
        }
    }
    *size = properties ? (count + 1) * sizeof *properties : 0;
    return CL_SUCCESS;
}

static cl_int copy_properties(cl_context context, const cl_context_properties *properties)
{
    cl_int error = check_properties(context, properties, &context->properties_size);
    if (error != CL_SUCCESS || !properties)
        return error;
    context->properties = malloc(context->properties_size);
    if (!context->properties)
        return CL_OUT_OF_HOST_MEMORY;
    memcpy(context->properties, properties, context->properties_size);
    return CL_SUCCESS;
}

/* A device that is listed twice counts once. */
static cl_int copy_devices(cl_context context, cl_uint count, const cl_device_id *devices)
{
    context->device_count = 0;
    context->devices = calloc(count, sizeof *context->devices);
    context->backing = calloc(count, sizeof *context->backing);
    if (!context->devices || !context->backing)
        return CL_OUT_OF_HOST_MEMORY;
    for (cl_uint i = 0; i < count; i++) {
        cl_uint earlier;
        if (!object_is(devices[i], OBJECT_DEVICE))
            return CL_INVALID_DEVICE;
        if (!context_find_device(context, devices[i], &earlier))
            context->devices[context->device_count++] = devices[i];
    }
    return CL_SUCCESS;
}

static cl_int open_backing(cl_context context)
{
    xpud_connection *connection;
    xpud_status status = xpud_connect(NULL, &connection);
    for (cl_uint i = 0; i < context->device_count && status == XPUD_OK; i++) {
        uint32_t index;
        status = xpud_device_find_uuid(connection, &context->devices[i]->info->uuid, &index);
        if (status == XPUD_OK)
            status = xpud_context_open(connection, index, NULL, &context->backing[i]);
    }
    cl_int error = context_report(context, status);
    xpud_disconnect(connection);
    if (error == CL_SUCCESS)
        return CL_SUCCESS;
    return context_is_shortage(status) ? CL_OUT_OF_RESOURCES : CL_DEVICE_NOT_AVAILABLE;
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint num_devices,
                           const cl_device_id *devices, context_notify_fn *pfn_notify,
                           void *user_data, cl_int *errcode_ret)
{
    if (!devices || num_devices == 0 || (user_data && !pfn_notify))
        return object_or_error(NULL, CL_INVALID_VALUE, errcode_ret);
    cl_context context = calloc(1, sizeof *context);
    if (!context)
        return object_or_error(NULL, CL_OUT_OF_HOST_MEMORY, errcode_ret);
    object_init(&context->object, OBJECT_CONTEXT, context_destroy);
    pthread_mutex_init(&context->usm_lock, NULL);
    list_init(&context->usm_notes);
    context->notify = pfn_notify;
    context->notify_data = user_data;
    cl_int error = copy_properties(context, properties);
    if (error == CL_SUCCESS)
        error = copy_devices(context, num_devices, devices);
    if (error == CL_SUCCESS &&
        !(context->copy_queues = copy_queues_new(context->backing, context->device_count)))
        error = CL_OUT_OF_HOST_MEMORY;
    if (error == CL_SUCCESS &&
        !(context->runtime = runtime_context_new(report_for_runtime, context)))
        error = CL_OUT_OF_HOST_MEMORY;
    if (error == CL_SUCCESS)
        error = open_backing(context);
    if (error != CL_SUCCESS)
        object_unref(context);
    return object_or_error(context, error, errcode_ret);
}

cl_context clCreateContextFromType(const cl_context_properties *properties,
                                   cl_device_type device_type, context_notify_fn *pfn_notify,
                                   void *user_data, cl_int *errcode_ret)
{
    size_t size;
    cl_uint count = 0;
    cl_int error =
        user_data && !pfn_notify ? CL_INVALID_VALUE : check_properties(NULL, properties, &size);
    if (error == CL_SUCCESS)
        error = clGetDeviceIDs(&the_platform, device_type, 0, NULL, &count);
    if (error != CL_SUCCESS)
        return object_or_error(NULL, error, errcode_ret);
    cl_device_id *devices = calloc(count, sizeof *devices);
    if (!devices)
        return object_or_error(NULL, CL_OUT_OF_HOST_MEMORY, errcode_ret);
    clGetDeviceIDs(&the_platform, device_type, count, devices, NULL);
    cl_context context =
        clCreateContext(properties, count, devices, pfn_notify, user_data, errcode_ret);
    free(devices);
    return context;
}

cl_int clRetainContext(cl_context context)
{
    return object_retain(context, OBJECT_CONTEXT);
}

cl_int clReleaseContext(cl_context context)
{
    return object_release(context, OBJECT_CONTEXT);
}

cl_int clSetContextDestructorCallback(cl_context context, void (*pfn_notify)(cl_context, void *),
                                      void *user_data)
{
    if (!object_is(context, OBJECT_CONTEXT))
        return CL_INVALID_CONTEXT;
    if (!pfn_notify)
        return CL_INVALID_VALUE;
    struct context_destructor *entry = malloc(sizeof *entry);
    if (!entry)
        return CL_OUT_OF_HOST_MEMORY;
    *entry = (struct context_destructor){.function = pfn_notify, .data = user_data};
    /* Nothing walks the list while the caller holds its reference. */
    entry->next = atomic_exchange(&context->destructors, entry);
    return CL_SUCCESS;
}

cl_int clGetContextInfo(cl_context context, cl_context_info param_name, size_t param_value_size,
                        void *param_value, size_t *param_value_size_ret)
{
    struct info_answer answer = {param_value_size, param_value, param_value_size_ret};
    if (!object_is(context, OBJECT_CONTEXT))
        return CL_INVALID_CONTEXT;
    switch (param_name) {
    case CL_CONTEXT_REFERENCE_COUNT:
        return answer_uint(answer, context->object.user_refs);
    case CL_CONTEXT_NUM_DEVICES:
        return answer_uint(answer, context->device_count);
    case CL_CONTEXT_DEVICES:
        return answer_bytes(answer, context->devices,
                            context->device_count * sizeof *context->devices);
    case CL_CONTEXT_PROPERTIES:
        return answer_bytes(answer, context->properties, context->properties_size);
    default:
        return CL_INVALID_VALUE;
    }
}
