#include "daemon/cpu_driver/device.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/cpu_driver/base/knobs.h"
#include "daemon/cpu_driver/pocl/native.h"
#include "daemon/cpu_driver/pocl/pocl.h"
#include "daemon/cpu_driver/ticks.h"
#include "proto/base/util.h"

/*
 * A machine has one CPU device, so its UUID is a constant. Anything derived from the machine would
 * differ inside a sandbox or after an upgrade. Its address is the device's handle.
 */
static const ze_device_uuid_t uuid = {{0xc9, 0x0d, 0xe7, 0x1c, 0x5b, 0x42, 0x4e, 0x83, 0x9a, 0x16,
                                       0x7f, 0x3d, 0x20, 0xb8, 0x64, 0xa5}};

/* What llvm-spirv-15 reads. */
#define TRANSLATOR_SPIRV_VERSION ZE_MAKE_VERSION(1, 4)

static atomic_bool lost;

ze_device_handle_t device_handle(void)
{
    return (ze_device_handle_t)&uuid;
}

uint64_t device_memory_bytes(void)
{
    return knobs.memory_bytes ? knobs.memory_bytes : pocl.memory_bytes;
}

uint64_t device_max_allocation_bytes(void)
{
    return MIN(pocl.max_allocation_bytes, device_memory_bytes());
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

/* PoCL puts its driver and LLVM's target first: "pthread-skylake-avx512-Intel(R) Xeon(R)". */
static const char *model_name(void)
{
    const char *space = strchr(pocl.name, ' ');
    const char *dash = space ? memrchr(pocl.name, '-', (size_t)(space - pocl.name)) : NULL;
    return dash ? dash + 1 : pocl.name;
}

/* The maker's PCI id, or 0. PoCL 3.1's own id is Intel's even on AMD's processors. */
static uint32_t vendor_id(void)
{
    static const struct {
        const char *name;
        uint32_t id;
    } vendors[] = {{"GenuineIntel", 0x8086}, {"AuthenticAMD", 0x1022}, {"ARM", 0x13b5}};
    for (size_t i = 0; i < LENGTH(vendors); i++) {
        if (strcmp(pocl.vendor, vendors[i].name) == 0)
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
        .coreClockRate = pocl.clock_mhz,
        .maxMemAllocSize = device_max_allocation_bytes(),
        .numThreadsPerEU = 1,
        .physicalEUSimdWidth = pocl.float_lanes,
        .numEUsPerSubslice = 1,
        .numSubslicesPerSlice = pocl.threads,
        .numSlices = 1,
        .timerResolution = in_hertz ? knobs.timer_hz : NS_PER_S / knobs.timer_hz,
        .timestampValidBits = (uint32_t)knobs.timestamp_bits,
        .kernelTimestampValidBits = (uint32_t)knobs.timestamp_bits,
        .uuid = uuid,
    };
    snprintf(out->name, sizeof out->name, "%s", model_name());
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_compute_properties(UNUSED ze_device_handle_t device,
                                          ze_device_compute_properties_t *out)
{
    *out = (ze_device_compute_properties_t){
        .stype = out->stype,
        .pNext = out->pNext,
        .maxTotalGroupSize = (uint32_t)pocl.max_group_size,
        .maxGroupSizeX = (uint32_t)pocl.max_group_sides[0],
        .maxGroupSizeY = (uint32_t)pocl.max_group_sides[1],
        .maxGroupSizeZ = (uint32_t)pocl.max_group_sides[2],
        .maxGroupCountX = DEVICE_MAX_GROUPS,
        .maxGroupCountY = DEVICE_MAX_GROUPS,
        .maxGroupCountZ = DEVICE_MAX_GROUPS,
        .maxSharedLocalMemory = (uint32_t)pocl.local_bytes,
    };
    return ZE_RESULT_SUCCESS;
}

static ze_device_fp_flags_t fp_flags(cl_device_fp_config config)
{
    static const struct {
        cl_device_fp_config config;
        ze_device_fp_flags_t flag;
    } pairs[] = {
        {CL_FP_DENORM, ZE_DEVICE_FP_FLAG_DENORM},
        {CL_FP_INF_NAN, ZE_DEVICE_FP_FLAG_INF_NAN},
        {CL_FP_ROUND_TO_NEAREST, ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST},
        {CL_FP_ROUND_TO_ZERO, ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO},
        {CL_FP_ROUND_TO_INF, ZE_DEVICE_FP_FLAG_ROUND_TO_INF},
        {CL_FP_FMA, ZE_DEVICE_FP_FLAG_FMA},
        {CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT},
        {CL_FP_SOFT_FLOAT, ZE_DEVICE_FP_FLAG_SOFT_FLOAT},
    };
    ze_device_fp_flags_t flags = 0;
    for (size_t i = 0; i < LENGTH(pairs); i++) {
        if (config & pairs[i].config)
            flags |= pairs[i].flag;
    }
    return flags;
}

static uint32_t spirv_version(void)
{
    static const char prefix[] = "SPIR-V_1.";
    uint32_t version = 0;
    for (const char *at = strstr(pocl.il_versions, prefix); at; at = strstr(at + 1, prefix)) {
        uint32_t minor = (uint32_t)strtoul(at + strlen(prefix), NULL, 10);
        version = MAX(version, ZE_MAKE_VERSION(1, minor));
    }
    return version ? version : TRANSLATOR_SPIRV_VERSION;
}

static ze_result_t get_module_properties(UNUSED ze_device_handle_t device,
                                         ze_device_module_properties_t *out)
{
    *out = (ze_device_module_properties_t){
        .stype = out->stype,
        .pNext = out->pNext,
        .spirvVersionSupported = spirv_version(),
        .flags = (pocl.half_config ? ZE_DEVICE_MODULE_FLAG_FP16 : 0) |
                 (pocl.double_config ? ZE_DEVICE_MODULE_FLAG_FP64 : 0) |
                 (pocl.has_int64_atomics ? ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS : 0),
        .fp16flags = fp_flags(pocl.half_config),
        .fp32flags = fp_flags(pocl.float_config),
        .fp64flags = fp_flags(pocl.double_config),
        .maxArgumentsSize = (uint32_t)pocl.max_argument_bytes,
        .printfBufferSize = (uint32_t)pocl.printf_bytes,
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
        out->numQueues = pocl.threads;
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
            .totalSize = device_memory_bytes(),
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
    if (api_list(pocl.cache_bytes ? 1 : 0, count, out)) {
        out->flags = 0;
        out->cacheSize = pocl.cache_bytes;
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
