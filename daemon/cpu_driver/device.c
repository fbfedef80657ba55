#include "daemon/cpu_driver/device.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/cpu_code/native.h"
#include "daemon/cpu_code/processor.h"
#include "daemon/cpu_driver/base/host.h"
#include "daemon/cpu_driver/base/knobs.h"
#include "daemon/cpu_driver/group/group_memory.h"
#include "daemon/cpu_driver/sensors/sensor_files.h"
#include "daemon/cpu_driver/ticks.h"
#include "proto/base/util.h"

/*
 * A machine has one CPU device, so its UUID is a constant. Anything derived from the machine would
 * differ inside a sandbox or after an upgrade. Its address is the device's handle.
 */
const ze_device_uuid_t device_uuid = {{0xc9, 0x0d, 0xe7, 0x1c, 0x5b, 0x42, 0x4e, 0x83, 0x9a, 0x16,
                                       0x7f, 0x3d, 0x20, 0xb8, 0x64, 0xa5}};

#define SPIRV_VERSION ZE_MAKE_VERSION(1, 4)

/* Of every floating-point type. */
#define FLOAT_FLAGS                                                                              \
    (ZE_DEVICE_FP_FLAG_DENORM | ZE_DEVICE_FP_FLAG_INF_NAN | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST | \
     ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO | ZE_DEVICE_FP_FLAG_ROUND_TO_INF | ZE_DEVICE_FP_FLAG_FMA)

static atomic_bool lost;

ze_device_handle_t device_handle(void)
{
    return (ze_device_handle_t)&device_uuid;
}

void device_lose(void)
{
    atomic_store(&lost, true);
}

bool device_is_lost(void)
{
    return atomic_load(&lost);
}

static ze_result_t get(UNUSED ze_driver_handle_t driver, uint32_t *count,
                       ze_device_handle_t *devices)
{
    if (api_list(1, count, devices))
        devices[0] = device_handle();
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_sub_devices(UNUSED ze_device_handle_t device, uint32_t *count,
                                   UNUSED ze_device_handle_t *sub_devices)
{
    *count = 0;
    return ZE_RESULT_SUCCESS;
}

/* 0 if the machine does not say. */
static uint32_t clock_megahertz(void)
{
    int64_t kilohertz;
    if (sensor_file_read_number("/sys/devices/system/cpu/cpu0/cpufreq", "cpuinfo_max_freq",
                                &kilohertz) == 0)
        return (uint32_t)(kilohertz / 1000);

    /* A virtual machine has no cpufreq. */
    char text[1024];
    sensor_file_read("/proc", "cpuinfo", text, sizeof text);
    const char *line = strstr(text, "\ncpu MHz");
    const char *colon = line ? strchr(line, ':') : NULL;
    return colon ? (uint32_t)strtoul(colon + 1, NULL, 10) : 0;
}

/* The maker's PCI id, or 0. */
static uint32_t vendor_id(void)
{
    static const struct {
        const char *name;
        uint32_t id;
    } vendors[] = {{"GenuineIntel", 0x8086}, {"AuthenticAMD", 0x1022}};
    for (size_t i = 0; i < LENGTH(vendors); i++) {
        if (strcmp(processor_vendor().text, vendors[i].name) == 0)
            return vendors[i].id;
    }
    return 0;
}

static ze_result_t get_properties(UNUSED ze_device_handle_t device, ze_device_properties_t *out)
{
    bool in_hertz = out->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
    /* Each thread counts as one execution unit. A CPU has no device id. */
    *out = (ze_device_properties_t){
        .stype = out->stype,
        .pNext = out->pNext,
        .type = ZE_DEVICE_TYPE_CPU,
        .vendorId = vendor_id(),
        .flags = knobs.discrete ? 0 : ZE_DEVICE_PROPERTY_FLAG_INTEGRATED,
        .coreClockRate = clock_megahertz(),
        .maxMemAllocSize = host.max_allocation_bytes,
        .numThreadsPerEU = 1,
        .physicalEUSimdWidth = processor_vector_bytes() / sizeof(float),
        .numEUsPerSubslice = 1,
        .numSubslicesPerSlice = host.threads,
        .numSlices = 1,
        .timerResolution = in_hertz ? knobs.timer_hz : NS_PER_S / knobs.timer_hz,
        .timestampValidBits = (uint32_t)knobs.timestamp_bits,
        .kernelTimestampValidBits = (uint32_t)knobs.timestamp_bits,
        .uuid = device_uuid,
    };
    snprintf(out->name, sizeof out->name, "%s", processor_name().text);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_compute_properties(UNUSED ze_device_handle_t device,
                                          ze_device_compute_properties_t *out)
{
    *out = (ze_device_compute_properties_t){
        .stype = out->stype,
        .pNext = out->pNext,
        .maxTotalGroupSize = GROUP_MAX_ITEMS,
        .maxGroupSizeX = GROUP_MAX_ITEMS,
        .maxGroupSizeY = GROUP_MAX_ITEMS,
        .maxGroupSizeZ = GROUP_MAX_ITEMS,
        .maxGroupCountX = DEVICE_MAX_GROUPS,
        .maxGroupCountY = DEVICE_MAX_GROUPS,
        .maxGroupCountZ = DEVICE_MAX_GROUPS,
        .maxSharedLocalMemory = GROUP_LOCAL_BYTES,
        .numSubGroupSizes = 3,
        .subGroupSizes = {MIN_SUB_GROUP_SIZE, 2 * MIN_SUB_GROUP_SIZE, MAX_SUB_GROUP_SIZE},
    };
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_module_properties(UNUSED ze_device_handle_t device,
                                         ze_device_module_properties_t *out)
{
    *out = (ze_device_module_properties_t){
        .stype = out->stype,
        .pNext = out->pNext,
        .spirvVersionSupported = SPIRV_VERSION,
        .flags = ZE_DEVICE_MODULE_FLAG_FP16 | ZE_DEVICE_MODULE_FLAG_FP64 |
                 ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS,
        .fp16flags = FLOAT_FLAGS,
        .fp32flags = FLOAT_FLAGS | ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT,
        .fp64flags = FLOAT_FLAGS,
        .maxArgumentsSize = LIMIT_ARG_BYTES,
        .printfBufferSize = PRINT_BUFFER_BYTES,
    };
    struct digest target = native_target();
    memcpy(out->nativeKernelSupported.id, target.bytes, sizeof out->nativeKernelSupported.id);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_queue_groups(UNUSED ze_device_handle_t device, uint32_t *count,
                                    ze_command_queue_group_properties_t *out)
{
    if (api_list(1, count, out)) {
        out->flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE |
                     ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        out->maxMemoryFillPatternSize = knobs.max_fill_pattern;
        out->numQueues = host.threads;
    }
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_memory_properties(UNUSED ze_device_handle_t device, uint32_t *count,
                                         ze_device_memory_properties_t *out)
{
    if (api_list(1, count, out)) {
        *out = (ze_device_memory_properties_t){
            .stype = out->stype,
            .pNext = out->pNext,
            .totalSize = host.memory_bytes,
            .name = "system",
        };
    }
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_memory_access(UNUSED ze_device_handle_t device,
                                     ze_device_memory_access_properties_t *out)
{
    ze_memory_access_cap_flags_t all =
        ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC |
        ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT | ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT_ATOMIC;
    out->hostAllocCapabilities = all;
    out->deviceAllocCapabilities = all;
    out->sharedSingleDeviceAllocCapabilities = all;
    out->sharedCrossDeviceAllocCapabilities = 0;
    out->sharedSystemAllocCapabilities = 0;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_cache_properties(UNUSED ze_device_handle_t device, uint32_t *count,
                                        ze_device_cache_properties_t *out)
{
    if (api_list(host.cache_bytes ? 1 : 0, count, out)) {
        out->flags = 0;
        out->cacheSize = host.cache_bytes;
    }
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_external_memory(UNUSED ze_device_handle_t device,
                                       ze_device_external_memory_properties_t *out)
{
    *out = (ze_device_external_memory_properties_t){.stype = out->stype, .pNext = out->pNext};
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_status(UNUSED ze_device_handle_t device)
{
    return device_is_lost() ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_SUCCESS;
}

/* The specification does not name the host's clock. This is the one that Intel's driver uses. */
static ze_result_t get_global_timestamps(UNUSED ze_device_handle_t device, uint64_t *host_ns,
                                         uint64_t *device_ticks)
{
    if (device_is_lost())
        return ZE_RESULT_ERROR_DEVICE_LOST;
    *host_ns = clock_ns(CLOCK_MONOTONIC_RAW);
    *device_ticks = ticks_at(monotonic_ns());
    return ZE_RESULT_SUCCESS;
}

void device_fill_table(ze_device_dditable_t *table)
{
    table->pfnGet = get;
    table->pfnGetSubDevices = get_sub_devices;
    table->pfnGetProperties = get_properties;
    table->pfnGetComputeProperties = get_compute_properties;
    table->pfnGetModuleProperties = get_module_properties;
    table->pfnGetCommandQueueGroupProperties = get_queue_groups;
    table->pfnGetMemoryProperties = get_memory_properties;
    table->pfnGetMemoryAccessProperties = get_memory_access;
    table->pfnGetCacheProperties = get_cache_properties;
    table->pfnGetExternalMemoryProperties = get_external_memory;
    table->pfnGetStatus = get_status;
    table->pfnGetGlobalTimestamps = get_global_timestamps;
}
