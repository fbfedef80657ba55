/*
 * Finds the platform's devices. Each call asks the daemon until it has listed at least one device.
 * From then on the list stays as it is, and neither a connection nor a thread is kept.
 */
#pragma once

#include "client/opencl/platform/object.h"

struct device_list {
    cl_device_id preferred; /* CL_DEVICE_TYPE_DEFAULT */
    cl_uint count;
    cl_device_id devices[];
};

/* Returns NULL if there are no devices now. */
const struct device_list *discovery_get_devices(void);
