/* One OpenCL device for each of the daemon's. They last as long as the process. */
#pragma once

#include "client/opencl/platform/object.h"

struct _cl_device_id {
    struct object object;
    const xpud_device_info *info; /* a copy that needs no connection, without its lists */
    cl_device_type type;
    uint32_t group_multiple; /* its widest sub-group */
};

/* NULL if memory is short. */
cl_device_id device_new(const xpud_device_info *info);

/* For one that the program has never seen. */
void device_free(cl_device_id device);

bool device_has_doubles(cl_device_id device);
