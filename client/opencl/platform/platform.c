#include "client/opencl/platform/platform.h"

#include <stdio.h>

#include "client/opencl/platform/debug.h"
#include "client/opencl/platform/device.h"
#include "client/opencl/platform/discovery.h"
#include "client/opencl/platform/features.h"
#include "proto/base/util.h"

#define DEVICE_TYPES                                                    \
    (CL_DEVICE_TYPE_DEFAULT | CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU | \
     CL_DEVICE_TYPE_ACCELERATOR | CL_DEVICE_TYPE_CUSTOM)

struct _cl_platform_id the_platform = {{.dispatch = &dispatch_table, .kind = OBJECT_PLATFORM}};

/* NULL stands for the default platform, and a loader that passes it on has chosen this one. */
static bool platform_is_ours(cl_platform_id platform)
{
    return !platform || platform == &the_platform;
}

cl_int clIcdGetPlatformIDsKHR(cl_uint num_entries, cl_platform_id *platforms,
                              cl_uint *num_platforms)
{
    if (platforms ? num_entries == 0 : !num_platforms)
        return CL_INVALID_VALUE;
    if (platforms)
        platforms[0] = &the_platform;
    if (num_platforms)
        *num_platforms = 1;
    return CL_SUCCESS;
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info param_name,
                         size_t param_value_size, void *param_value, size_t *param_value_size_ret)
{
    struct info_answer answer = {param_value_size, param_value, param_value_size_ret};
    char version[64];
    if (!platform_is_ours(platform))
        return CL_INVALID_PLATFORM;
    switch (param_name) {
    case CL_PLATFORM_PROFILE:
        return answer_text(answer, PLATFORM_PROFILE);
    case CL_PLATFORM_VERSION:
        snprintf(version, sizeof version, PLATFORM_VERSION " %s", xpud_version());
        return answer_text(answer, version);
    case CL_PLATFORM_NUMERIC_VERSION:
        return answer_uint(answer, PLATFORM_NUMERIC_VERSION);
    case CL_PLATFORM_NAME:
    case CL_PLATFORM_VENDOR:
        return answer_text(answer, "xpud");
    case CL_PLATFORM_ICD_SUFFIX_KHR:
        return answer_text(answer, "XPUD");
    case CL_PLATFORM_EXTENSIONS:
        return features_answer_extensions(answer, NULL, false);
    case CL_PLATFORM_EXTENSIONS_WITH_VERSION:
        return features_answer_extensions(answer, NULL, true);
    case CL_PLATFORM_HOST_TIMER_RESOLUTION:
        return answer_ulong(answer, 1);
    default:
        return CL_INVALID_VALUE;
    }
}

static const char *type_name(cl_device_type type)
{
    if (type & CL_DEVICE_TYPE_GPU)
        return "GPU";
    if (type & CL_DEVICE_TYPE_CPU)
        return "CPU";
    return type & CL_DEVICE_TYPE_ACCELERATOR ? "ACCELERATOR" : "CUSTOM";
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type device_type, cl_uint num_entries,
                      cl_device_id *devices, cl_uint *num_devices)
{
    if (!platform_is_ours(platform))
        return CL_INVALID_PLATFORM;
    if (device_type != CL_DEVICE_TYPE_ALL && (!device_type || (device_type & ~DEVICE_TYPES)))
        return CL_INVALID_DEVICE_TYPE;
    if (devices ? num_entries == 0 : !num_devices)
        return CL_INVALID_VALUE;

    const struct device_list *list = discovery_get_devices();
    cl_uint count = 0;
    for (cl_uint i = 0; list && i < list->count; i++) {
        cl_device_id device = list->devices[i];
        cl_device_type types =
            device->type | (device == list->preferred ? CL_DEVICE_TYPE_DEFAULT : 0);
        if (!(types & device_type))
            continue;
        if (devices && count < num_entries)
            devices[count] = device;
        count++;
    }
    if (num_devices)
        *num_devices = count;
    if (list && count == 0)
        debug_printf("there is no device of type %s; the default one is of type %s",
                     type_name(device_type), type_name(list->preferred->type));
    return count > 0 ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

/* The compiler is the daemon's, so there is nothing to unload. */
cl_int clUnloadCompiler(void)
{
    return CL_SUCCESS;
}

cl_int clUnloadPlatformCompiler(cl_platform_id platform)
{
    return platform == &the_platform ? CL_SUCCESS : CL_INVALID_PLATFORM;
}
