/* An OpenCL device. There is one for each of the daemon's, and it lasts as long as the process. */
#pragma once

#include "client/opencl/platform/object.h"

struct _cl_device_id {
    struct object object;
    const xpud_device_info *info; /* our own copy, without sub_group_sizes and defaults */
    cl_device_type type;
    uint32_t group_multiple; /* the size of the device's widest sub-group */
    size_t sub_group_sizes[8];
    size_t sub_group_size_count;
};

/* Copies `info`, so that the device needs no connection. NULL if malloc fails. */
cl_device_id device_new(const xpud_device_info *info);

/* Only for a device whose handle the program has never been given. */
void device_free(cl_device_id device);

/* Whether its kernels run on the host's cores, in the host's memory. */
bool device_is_host(cl_device_id device);

bool device_is_nvidia(cl_device_id device);
bool device_has_halves(cl_device_id device);
bool device_has_doubles(cl_device_id device);
