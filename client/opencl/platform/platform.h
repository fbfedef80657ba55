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

/* Writes a line to standard error if $XPUD_OPENCL_DEBUG is 1. Nothing else writes there. */
void platform_debug(const char *sentence);

/* A device's extensions or, for NULL, those of every device: as text, or as cl_name_version. */
cl_int platform_answer_extensions(struct answer answer, cl_device_id device, bool with_versions);
