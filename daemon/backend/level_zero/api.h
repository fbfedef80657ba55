/*
 * The Level Zero API as this backend uses it. It builds against the 1.4 headers, so what later
 * versions added is declared here under names of our own, and found at run time.
 */
#pragma once

#include <level_zero/ze_api.h>

#include "proto/base/failure.h"

#define VENDOR_INTEL 0x8086

#define EXTENSION_CACHE_LINE "ZE_extension_device_cache_line_size"
#define EXTENSION_IP_VERSION "ZE_extension_device_ip_version"
#define EXTENSION_MAP_SYSTEM_MEMORY "ZE_extension_external_memmap_sysmem"
#define EXTENSION_VECTOR_WIDTHS "ZE_extension_device_vector_sizes"

#define STYPE_IP_VERSION 0x1000f
#define STYPE_INIT_DRIVERS 0x20021
#define STYPE_CACHE_LINE 0x20028
#define STYPE_VECTOR_WIDTHS 0x20029
#define STYPE_MAP_SYSTEM_MEMORY 0x20037

#define INIT_DRIVERS_FLAG_GPU ZE_BIT(0)

/*
 * A flag that only Intel's driver has: zeMemAllocHost adopts the memory that its output pointer
 * already points to, and allocates none.
 */
#define HOST_ALLOC_FLAG_USE_POINTER ZE_BIT(30)

struct api_init_drivers {
    ze_structure_type_t stype;
    const void *next;
    uint32_t flags;
};

struct api_ip_version {
    ze_structure_type_t stype;
    const void *next;
    uint32_t version;
};

struct api_cache_line {
    ze_structure_type_t stype;
    const void *next;
    size_t bytes;
};

#define VECTOR_TYPE_COUNT 7 /* char, short, int, long, float, double, half */

struct api_vector_widths {
    ze_structure_type_t stype;
    void *next;
    uint32_t simd_width;
    uint32_t preferred[VECTOR_TYPE_COUNT];
    uint32_t native[VECTOR_TYPE_COUNT];
};

struct api_map_system_memory {
    ze_structure_type_t stype;
    const void *next;
    void *memory;
    uint64_t size;
};

typedef ze_result_t api_init_drivers_fn(uint32_t *count, ze_driver_handle_t *drivers,
                                        struct api_init_drivers *description);
typedef ze_result_t api_vector_widths_fn(ze_device_handle_t device, uint32_t *count,
                                         struct api_vector_widths *widths);
typedef ze_result_t api_register_fn(ze_driver_handle_t driver, void *memory, size_t size);
typedef ze_result_t api_unregister_fn(ze_driver_handle_t driver, void *memory);

bool api_has_extension(ze_driver_handle_t driver, const char *name);

/* Whether the result means that the driver lacks the call. */
bool api_is_missing(ze_result_t result);

/* Sets the failure to "cannot ACTION: REASON", with the code that the result stands for. */
void api_set_failure(ze_result_t result, const char *action, struct failure *failure);

/*
 * Whether the workarounds for Intel's GPU driver apply. The vendor id is not enough: on an Intel
 * processor the CPU device has the same one.
 */
static inline bool api_is_intel_gpu(const ze_device_properties_t *device)
{
    return device->vendorId == VENDOR_INTEL && device->type == ZE_DEVICE_TYPE_GPU;
}

static inline bool api_check(ze_result_t result, const char *action, struct failure *failure)
{
    if (result == ZE_RESULT_SUCCESS)
        return true;
    api_set_failure(result, action, failure);
    return false;
}
