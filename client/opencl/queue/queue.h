/* An OpenCL command queue: a queue of the runtime's, and what the program said when it made it. */
#pragma once

#include "client/opencl/context/context.h"

struct _cl_command_queue {
    struct object object;
    cl_context context;
    cl_device_id device;
    cl_uint device_index;         /* in the context */
    xpud_context *device_context; /* the context's `backing` for that device */
    struct runtime_queue *runtime;
    _Atomic cl_command_queue_properties properties;
    cl_queue_properties property_list[3]; /* as the program gave it */
    size_t property_list_length;
};
