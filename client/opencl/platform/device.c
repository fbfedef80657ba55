#include "client/opencl/platform/device.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"

/* A device, together with the memory that its `info` points to. */
struct device_copy {
    struct _cl_device_id device;
    xpud_device_info info;
    xpud_device_properties properties;
    char *strings;
};

/* Points each of the copy's strings at memory of its own. */
static bool copy_strings(struct device_copy *copy)
{
    const char **const fields[] = {
        &copy->info.uuid_text,
        &copy->info.name,
        &copy->info.backend,
        &copy->info.pci_address,
        &copy->properties.name,
        &copy->properties.device_type,
        &copy->properties.vendor,
        &copy->properties.driver_version,
        &copy->properties.version,
        &copy->properties.platform_name,
        &copy->properties.global_mem_cache_type,
        &copy->properties.local_mem_type,
    };
    size_t bytes = 0;
    for (size_t i = 0; i < LENGTH(fields); i++)
        bytes += strlen(*fields[i]) + 1;
    char *next = copy->strings = malloc(bytes);
    if (!next)
        return false;
    for (size_t i = 0; i < LENGTH(fields); i++) {
        const char *original = *fields[i];
        *fields[i] = next;
        next = stpcpy(next, original) + 1;
    }
    return true;
}

static cl_device_type device_type_of(const xpud_device_info *info)
{
    if (info->is_gpu)
        return CL_DEVICE_TYPE_GPU;
    return strcmp(info->properties->device_type, "cpu") == 0 ? CL_DEVICE_TYPE_CPU
                                                             : CL_DEVICE_TYPE_ACCELERATOR;
}

cl_device_id device_new(const xpud_device_info *info)
{
    struct device_copy *copy = malloc(sizeof *copy);
    if (!copy)
        return NULL;
    *copy = (struct device_copy){
        .device = {.info = &copy->info, .type = device_type_of(info), .group_multiple = 1},
        .info = *info,
        .properties = *info->properties,
    };
    object_init(&copy->device.object, OBJECT_DEVICE, NULL);
    cl_device_id device = &copy->device;
    device->sub_group_size_count =
        MIN(info->properties->sub_group_size_count, LENGTH(device->sub_group_sizes));
    for (size_t i = 0; i < device->sub_group_size_count; i++) {
        device->sub_group_sizes[i] = info->properties->sub_group_sizes[i];
        device->group_multiple = MAX(device->group_multiple, info->properties->sub_group_sizes[i]);
    }
    copy->info.properties = &copy->properties;
    copy->properties.sub_group_sizes = NULL;
    copy->properties.sub_group_size_count = 0;
    copy->properties.defaults = NULL;
    copy->properties.default_count = 0;
    if (copy_strings(copy))
        return &copy->device;
    free(copy);
    return NULL;
}

void device_free(cl_device_id device)
{
    struct device_copy *copy = CONTAINER_OF(device, struct device_copy, device);
    free(copy->strings);
    free(copy);
}

bool device_is_host(cl_device_id device)
{
    return device->type == CL_DEVICE_TYPE_CPU && !device->info->is_discrete;
}

bool device_is_nvidia(cl_device_id device)
{
    return strcmp(device->info->backend, "cuda") == 0;
}

bool device_has_halves(cl_device_id device)
{
    return device->info->properties->half_fp_config != 0;
}

bool device_has_doubles(cl_device_id device)
{
    return device->info->properties->double_fp_config != 0;
}

/* OpenCL counts no references to root devices, and all of ours are root devices. */
cl_int clRetainDevice(cl_device_id device)
{
    return object_is(device, OBJECT_DEVICE) ? CL_SUCCESS : CL_INVALID_DEVICE;
}

cl_int clReleaseDevice(cl_device_id device)
{
    return clRetainDevice(device);
}

/* The device's timer is the host's monotonic clock, since events give their times by that. */
cl_int clGetDeviceAndHostTimer(cl_device_id device, cl_ulong *device_timestamp,
                               cl_ulong *host_timestamp)
{
    cl_int error = clGetHostTimer(device, device_timestamp ? host_timestamp : NULL);
    if (error == CL_SUCCESS)
        *device_timestamp = *host_timestamp;
    return error;
}

cl_int clGetHostTimer(cl_device_id device, cl_ulong *host_timestamp)
{
    if (!object_is(device, OBJECT_DEVICE))
        return CL_INVALID_DEVICE;
    if (!host_timestamp)
        return CL_INVALID_VALUE;
    *host_timestamp = monotonic_ns();
    return CL_SUCCESS;
}
