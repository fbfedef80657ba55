/* What only NVIDIA's GPUs answer, such as the queries of cl_nv_device_attribute_query. */
#pragma once

#include "client/opencl/platform/object.h"

/*
 * The local memory to report for any device. Programs size their kernels' own variables by it, and
 * NVIDIA's GPUs give those 48 KiB. Arguments may still take all that the device has.
 */
cl_ulong nvidia_limit_local_bytes(cl_device_id device);

/* False for any other query, and for another vendor's device. */
bool nvidia_get_attribute(cl_device_id device, cl_device_info name, cl_uint *value);
