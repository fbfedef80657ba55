/* The one platform, which a loader finds through the library's three exported functions. */
#pragma once

#include "client/opencl/platform/answer.h"

#define PLATFORM_PROFILE "FULL_PROFILE"
#define PLATFORM_VERSION "OpenCL 3.0 xpud"
#define PLATFORM_NUMERIC_VERSION CL_MAKE_VERSION(3, 0, 0)

struct _cl_platform_id {
    struct object object;
};

extern struct _cl_platform_id the_platform;
