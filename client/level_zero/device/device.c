/* The entry points that describe a device, mostly from what the daemon listed. */
#include "client/level_zero/device/device.h"

#include <stdio.h>
#include <string.h>

#include "client/level_zero/device/clock.h"
#include "client/level_zero/device/discovery.h"
#include "proto/base/util.h"

#define SPIRV_VERSION ZE_MAKE_VERSION(1, 4)
#define VENDOR_INTEL 0x8086
#define VENDOR_NVIDIA 0x10de

/* The type and the layout of ze_device_cache_line_size_ext_t, which only newer headers declare. */
#define TYPE_CACHE_LINE_SIZE 0x00020028
struct cache_line_size {
    ze_structure_type_t stype;
    const void *pNext;
    size_t bytes;
};

/* The same for ze_event_query_kernel_timestamps_ext_properties_t, and its flags. */
#define TYPE_TIMESTAMP_KINDS 0x10011
#define TIMESTAMPS_IN_TICKS ZE_BIT(0)
#define TIMESTAMPS_IN_HOST_TIME ZE_BIT(1)
struct timestamp_kinds {
    ze_base_properties_t base;
    uint32_t flags;
};

static bool is_nvidia(ze_device_handle_t device)
{
    return strcmp(device->info->backend, "cuda") == 0;
}

static bool is_intel_gpu(ze_device_handle_t device)
{
    return device->info->is_gpu && strstr(device->info->properties->vendor, "Intel");
}

/* A CPU has no vendor here, since programs would take Intel's for a promise of Intel's GPU. */
static uint32_t vendor_id(ze_device_handle_t device)
{
    if (is_nvidia(device))
        return VENDOR_NVIDIA;
    return is_intel_gpu(device) ? VENDOR_INTEL : 0;
}

ze_result_t zeDeviceGetProperties(ze_device_handle_t hDevice,
                                  ze_device_properties_t *pDeviceProperties)
{
    ze_result_t result = handle_check(hDevice, HANDLE_DEVICE, pDeviceProperties);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    const xpud_device_info *info = hDevice->info;
    const xpud_device_properties *in = info->properties;
    bool in_hertz = pDeviceProperties->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    /* Programs multiply the three counts of units, so the product must be right. */
    uint32_t per_subslice = in->gpu_eu_count_per_subslice;
    if (per_subslice == 0 || in->max_compute_units % per_subslice != 0)
        per_subslice = 1;
    uint32_t width = in->sub_group_size_count > 0 ? in->sub_group_sizes[0] : 1;

    API_FILL(pDeviceProperties,
             .type = ZE_DEVICE_TYPE_GPU, /* even for the CPU, or DPC++ would ignore it */
             .vendorId = vendor_id(hDevice),
             .flags = info->is_discrete ? 0 : ZE_DEVICE_PROPERTY_FLAG_INTEGRATED,
             .coreClockRate = in->max_clock_frequency, .maxMemAllocSize = in->max_mem_alloc_size,
             .maxHardwareContexts = 1,
             .maxCommandQueuePriority = ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH,
             .numThreadsPerEU = MAX(in->gpu_hw_threads_per_eu, 1),
             .physicalEUSimdWidth = in->gpu_eu_simd_width ? in->gpu_eu_simd_width : width,
             .numEUsPerSubslice = per_subslice,
             .numSubslicesPerSlice = in->max_compute_units / per_subslice, .numSlices = 1,
             .timerResolution = in_hertz ? NS_PER_S : 1, .timestampValidBits = CLOCK_VALID_BITS,
             .kernelTimestampValidBits = CLOCK_VALID_BITS);
    memcpy(pDeviceProperties->uuid.id, info->uuid.bytes, sizeof info->uuid.bytes);
    snprintf(pDeviceProperties->name, sizeof pDeviceProperties->name, "%s", info->name);

    ze_eu_count_ext_t *units =
        api_find_extension(pDeviceProperties->pNext, ZE_STRUCTURE_TYPE_EU_COUNT_EXT);
    if (units)
        units->numTotalEUs = in->max_compute_units;
    struct timestamp_kinds *kinds =
        api_find_extension(pDeviceProperties->pNext, TYPE_TIMESTAMP_KINDS);
    if (kinds)
        kinds->flags = TIMESTAMPS_IN_TICKS | TIMESTAMPS_IN_HOST_TIME;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetComputeProperties(ze_device_handle_t hDevice,
                                         ze_device_compute_properties_t *pComputeProperties)
{
    ze_result_t result = handle_check(hDevice, HANDLE_DEVICE, pComputeProperties);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    const xpud_device_properties *in = hDevice->info->properties;
    API_FILL(pComputeProperties, .maxTotalGroupSize = in->max_work_group_size,
             .maxGroupSizeX = in->max_work_item_sizes[0],
             .maxGroupSizeY = in->max_work_item_sizes[1],
             .maxGroupSizeZ = in->max_work_item_sizes[2], .maxGroupCountX = in->max_work_groups[0],
             .maxGroupCountY = in->max_work_groups[1], .maxGroupCountZ = in->max_work_groups[2],
             .maxSharedLocalMemory = (uint32_t)MIN(in->local_mem_size, UINT32_MAX),
             .numSubGroupSizes = MIN(in->sub_group_size_count, ZE_SUBGROUPSIZE_COUNT));
    for (uint32_t i = 0; i < pComputeProperties->numSubGroupSizes; i++)
        pComputeProperties->subGroupSizes[i] = in->sub_group_sizes[i];
    return ZE_RESULT_SUCCESS;
}

/* xpud's own library of built-in functions has them, and Intel's GPUs do not use that library. */
static void describe_float_atomics(ze_device_handle_t device, ze_float_atomic_ext_properties_t *out)
{
    ze_device_fp_atomic_ext_flags_t all =
        ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_LOAD_STORE | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD |
        ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_MIN_MAX |
        ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_LOAD_STORE | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD |
        ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_MIN_MAX;
    bool has_them = !device->info->is_gpu || is_nvidia(device);
    API_FILL(out, .fp32Flags = has_them ? all : 0,
             .fp64Flags = has_them && device->info->properties->double_fp_config ? all : 0);
}

/* The bits of xpud's fp_config properties are Level Zero's. */
_Static_assert((int)XPUD_FP_DENORM == ZE_DEVICE_FP_FLAG_DENORM &&
                   (int)XPUD_FP_FMA == ZE_DEVICE_FP_FLAG_FMA &&
                   (int)XPUD_FP_SOFT_FLOAT == ZE_DEVICE_FP_FLAG_SOFT_FLOAT,
               "the floating-point flags differ");

ze_result_t zeDeviceGetModuleProperties(ze_device_handle_t hDevice,
                                        ze_device_module_properties_t *pModuleProperties)
{
    ze_result_t result = handle_check(hDevice, HANDLE_DEVICE, pModuleProperties);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    const xpud_device_properties *in = hDevice->info->properties;
    API_FILL(pModuleProperties, .spirvVersionSupported = SPIRV_VERSION,
             .flags = ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS |
                      (in->half_fp_config ? ZE_DEVICE_MODULE_FLAG_FP16 : 0) |
                      (in->double_fp_config ? ZE_DEVICE_MODULE_FLAG_FP64 : 0),
             .fp16flags = in->half_fp_config, .fp32flags = in->single_fp_config,
             .fp64flags = in->double_fp_config,
             .maxArgumentsSize = (uint32_t)in->max_parameter_size,
             .printfBufferSize = XPUD_OUTPUT_BYTES,
             /* A native binary is in xpud's portable form, which suits every device. */
             .nativeKernelSupported = {"xpud portable 1"});
    ze_float_atomic_ext_properties_t *atomics =
        api_find_extension(pModuleProperties->pNext, ZE_STRUCTURE_TYPE_FLOAT_ATOMIC_EXT_PROPERTIES);
    if (atomics)
        describe_float_atomics(hDevice, atomics);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetCommandQueueGroupProperties(
    ze_device_handle_t hDevice, uint32_t *pCount,
    ze_command_queue_group_properties_t *pCommandQueueGroupProperties)
{
    ze_result_t result = handle_check(hDevice, HANDLE_DEVICE, pCount);
    if (result == ZE_RESULT_SUCCESS && api_list(1, pCount, pCommandQueueGroupProperties))
        API_FILL(pCommandQueueGroupProperties,
                 .flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE |
                          ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY,
                 .maxMemoryFillPatternSize = DEVICE_LARGEST_FILL_PATTERN,
                 .numQueues = DEVICE_QUEUE_COUNT);
    return result;
}

/* The size is what the tenant may use. The daemon knows neither the clock nor the bus's width. */
ze_result_t zeDeviceGetMemoryProperties(ze_device_handle_t hDevice, uint32_t *pCount,
                                        ze_device_memory_properties_t *pMemProperties)
{
    ze_result_t result = handle_check(hDevice, HANDLE_DEVICE, pCount);
    if (result == ZE_RESULT_SUCCESS && api_list(1, pCount, pMemProperties))
        API_FILL(pMemProperties, .totalSize = hDevice->info->properties->global_mem_size,
                 .name = "global");
    return result;
}

ze_result_t
zeDeviceGetMemoryAccessProperties(ze_device_handle_t hDevice,
                                  ze_device_memory_access_properties_t *pMemAccessProperties)
{
    ze_result_t result = handle_check(hDevice, HANDLE_DEVICE, pMemAccessProperties);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    ze_memory_access_cap_flags_t own =
        ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
    /* Only on the CPU do the host's atomic operations and a kernel's exclude each other. */
    ze_memory_access_cap_flags_t with_host = own;
    if (!hDevice->info->is_gpu && !hDevice->info->is_discrete)
        with_host |=
            ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT | ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT_ATOMIC;
    API_FILL(pMemAccessProperties, .hostAllocCapabilities = with_host,
             .deviceAllocCapabilities = own, .sharedSingleDeviceAllocCapabilities = with_host);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetCacheProperties(ze_device_handle_t hDevice, uint32_t *pCount,
                                       ze_device_cache_properties_t *pCacheProperties)
{
    ze_result_t result = handle_check(hDevice, HANDLE_DEVICE, pCount);
    if (result != ZE_RESULT_SUCCESS || !api_list(1, pCount, pCacheProperties))
        return result;
    const xpud_device_properties *in = hDevice->info->properties;
    API_FILL(pCacheProperties, .cacheSize = in->global_mem_cache_size);
    struct cache_line_size *line =
        api_find_extension(pCacheProperties->pNext, TYPE_CACHE_LINE_SIZE);
    if (line)
        line->bytes = in->global_mem_cache_line_size;
    return ZE_RESULT_SUCCESS;
}

/* ---- What a device lacks: images, external memory, parts and peers ---- */

ze_result_t zeDeviceGetImageProperties(ze_device_handle_t hDevice,
                                       ze_device_image_properties_t *pImageProperties)
{
    ze_result_t result = handle_check(hDevice, HANDLE_DEVICE, pImageProperties);
    if (result == ZE_RESULT_SUCCESS)
        API_FILL(pImageProperties);
    return result;
}

ze_result_t zeDeviceGetExternalMemoryProperties(
    ze_device_handle_t hDevice, ze_device_external_memory_properties_t *pExternalMemoryProperties)
{
    ze_result_t result = handle_check(hDevice, HANDLE_DEVICE, pExternalMemoryProperties);
    if (result == ZE_RESULT_SUCCESS)
        API_FILL(pExternalMemoryProperties);
    return result;
}

ze_result_t zeDeviceGetSubDevices(ze_device_handle_t hDevice, uint32_t *pCount,
                                  UNUSED ze_device_handle_t *phSubdevices)
{
    return HANDLE_ANSWER(hDevice, HANDLE_DEVICE, pCount, 0);
}

ze_result_t zeDeviceGetRootDevice(ze_device_handle_t hDevice, ze_device_handle_t *phRootDevice)
{
    return HANDLE_ANSWER(hDevice, HANDLE_DEVICE, phRootDevice, NULL);
}

ze_result_t zeDeviceCanAccessPeer(ze_device_handle_t hDevice, ze_device_handle_t hPeerDevice,
                                  ze_bool_t *value)
{
    if (!handle_is(hPeerDevice, HANDLE_DEVICE))
        return result_bad_handle();
    return HANDLE_ANSWER(hDevice, HANDLE_DEVICE, value, hDevice == hPeerDevice);
}

ze_result_t zeDeviceGetP2PProperties(ze_device_handle_t hDevice, ze_device_handle_t hPeerDevice,
                                     ze_device_p2p_properties_t *pP2PProperties)
{
    if (!handle_is(hPeerDevice, HANDLE_DEVICE))
        return result_bad_handle();
    ze_result_t result = handle_check(hDevice, HANDLE_DEVICE, pP2PProperties);
    ze_device_p2p_property_flags_t all =
        ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS | ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS;
    if (result == ZE_RESULT_SUCCESS)
        API_FILL(pP2PProperties, .flags = hDevice == hPeerDevice ? all : 0);
    return result;
}

/* ---- Its state and its clock ---- */

/* The daemon replaces a failed worker by itself, so a device works while the daemon answers. */
ze_result_t zeDeviceGetStatus(ze_device_handle_t hDevice)
{
    xpud_device_usage usage;
    return handle_is(hDevice, HANDLE_DEVICE) ? discovery_get_usage(hDevice, &usage)
                                             : result_bad_handle();
}

ze_result_t zeDeviceGetGlobalTimestamps(ze_device_handle_t hDevice, uint64_t *hostTimestamp,
                                        uint64_t *deviceTimestamp)
{
    if (!handle_is(hDevice, HANDLE_DEVICE))
        return result_bad_handle();
    if (!hostTimestamp || !deviceTimestamp)
        return result_null_pointer();
    *hostTimestamp = clock_host_ns();
    *deviceTimestamp = clock_ticks_now();
    return ZE_RESULT_SUCCESS;
}
