/*
 * The entry points of optional features that we lack, other than sharing. Each refuses
 * as the specification says that a device without the feature must.
 */
#include "client/opencl/absent_features.h"

#include "client/opencl/context/context.h"
#include "client/opencl/memory/buffer.h"
#include "client/opencl/program/program.h"
#include "client/opencl/queue/queue.h"
#include "proto/base/util.h"

static cl_context context_of(void *handle, enum object_kind kind)
{
    switch (kind) {
    case OBJECT_CONTEXT:
        return handle;
    case OBJECT_QUEUE:
        return ((cl_command_queue)handle)->context;
    case OBJECT_BUFFER:
        return ((cl_mem)handle)->context;
    case OBJECT_PROGRAM:
        return ((cl_program)handle)->context;
    default:
        return NULL;
    }
}

cl_int absent_refuse_call(const char *call, void *handle, enum object_kind kind, cl_int error)
{
    bool is_valid = object_is(handle, kind);
    context_explain(is_valid ? context_of(handle, kind) : NULL, "%s is not supported", call);
    return is_valid ? error : object_error_for_invalid(kind);
}

cl_mem clCreatePipe(cl_context context, UNUSED cl_mem_flags flags, UNUSED cl_uint pipe_packet_size,
                    UNUSED cl_uint pipe_max_packets, UNUSED const cl_pipe_properties *properties,
                    cl_int *errcode_ret)
{
    return object_or_error(NULL, absent_refuse(context, OBJECT_CONTEXT, CL_INVALID_OPERATION),
                           errcode_ret);
}

cl_int clGetPipeInfo(UNUSED cl_mem pipe, UNUSED cl_pipe_info param_name,
                     UNUSED size_t param_value_size, UNUSED void *param_value,
                     UNUSED size_t *param_value_size_ret)
{
    return CL_INVALID_MEM_OBJECT;
}

cl_int clSetDefaultDeviceCommandQueue(cl_context context, UNUSED cl_device_id device,
                                      UNUSED cl_command_queue command_queue)
{
    return absent_refuse(context, OBJECT_CONTEXT, CL_INVALID_OPERATION);
}

cl_int clEnqueueNativeKernel(cl_command_queue command_queue, UNUSED void (*user_func)(void *),
                             UNUSED void *args, UNUSED size_t cb_args,
                             UNUSED cl_uint num_mem_objects, UNUSED const cl_mem *mem_list,
                             UNUSED const void **args_mem_loc,
                             UNUSED cl_uint num_events_in_wait_list,
                             UNUSED const cl_event *event_wait_list, UNUSED cl_event *event)
{
    return absent_refuse(command_queue, OBJECT_QUEUE, CL_INVALID_OPERATION);
}

cl_int clCreateSubDevices(cl_device_id in_device,
                          UNUSED const cl_device_partition_property *properties,
                          UNUSED cl_uint num_devices, UNUSED cl_device_id *out_devices,
                          UNUSED cl_uint *num_devices_ret)
{
    return absent_refuse(in_device, OBJECT_DEVICE, CL_INVALID_VALUE);
}

cl_int clCreateSubDevicesEXT(cl_device_id in_device,
                             UNUSED const cl_device_partition_property_ext *properties,
                             UNUSED cl_uint num_entries, UNUSED cl_device_id *out_devices,
                             UNUSED cl_uint *num_devices)
{
    return absent_refuse(in_device, OBJECT_DEVICE, CL_INVALID_VALUE);
}

cl_int clSetProgramReleaseCallback(cl_program program,
                                   UNUSED void (*pfn_notify)(cl_program program, void *user_data),
                                   UNUSED void *user_data)
{
    return absent_refuse(program, OBJECT_PROGRAM, CL_INVALID_OPERATION);
}

cl_program clCreateProgramWithBuiltInKernels(cl_context context, cl_uint num_devices,
                                             const cl_device_id *device_list,
                                             UNUSED const char *kernel_names, cl_int *errcode_ret)
{
    if (!object_is(context, OBJECT_CONTEXT))
        return object_or_error(NULL, CL_INVALID_CONTEXT, errcode_ret);
    for (cl_uint i = 0; device_list && i < num_devices; i++) {
        cl_uint index;
        if (!context_find_device(context, device_list[i], &index))
            return object_or_error(NULL, CL_INVALID_DEVICE, errcode_ret);
    }
    return object_or_error(NULL, absent_refuse(context, OBJECT_CONTEXT, CL_INVALID_VALUE),
                           errcode_ret);
}
