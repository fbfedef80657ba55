/*
 * Which devices the platform has. The daemon is asked until it has named one; the list then stays
 * as it is, and neither a connection nor a thread is kept.
 */
#pragma once

#include "client/opencl/platform/object.h"

struct device_list {
    cl_device_id preferred; /* CL_DEVICE_TYPE_DEFAULT */
    cl_uint count;
    cl_device_id devices[];
};

/* NULL if there are none now. */
const struct device_list *discovery_get_devices(void);
