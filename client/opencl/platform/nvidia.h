/* The queries of cl_nv_device_attribute_query. */
#pragma once

#include "client/opencl/platform/answer.h"

/* Returns CL_INVALID_VALUE for any other query, and for another vendor's device. */
cl_int nvidia_answer_attribute(struct info_answer answer, cl_device_id device, cl_device_info name);
