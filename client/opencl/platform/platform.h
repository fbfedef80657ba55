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

/*
 * Answers with a device's extensions or, for a NULL device, with those that all devices have. The
 * answer is text, or with `with_versions` an array of cl_name_version.
 */
cl_int platform_answer_extensions(struct info_answer answer, cl_device_id device,
                                  bool with_versions);
