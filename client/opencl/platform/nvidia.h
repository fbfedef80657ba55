/* The queries of cl_nv_device_attribute_query. */
#pragma once

#include "client/opencl/platform/object.h"

/* False for any other query, and for another vendor's device. */
bool nvidia_get_attribute(cl_device_id device, cl_device_info name, cl_uint *value);
