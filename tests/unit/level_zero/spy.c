#include "tests/unit/level_zero/spy.h"

#include <dlfcn.h>
#include <stdio.h>

#include "proto/base/util.h"
#include "tests/support/test.h"
#include "tests/unit/level_zero/spy_memory.h"

#define HANG_CHECK_NS (500 * NS_PER_MS)

struct spy spy;

/* The launches that the plug-in has not yet seen end. */
static struct {
    ze_event_handle_t signal;
    ze_event_handle_t wait;
} launches[512];
static size_t launch_count;

/* The list whose last command signals no event and has no barrier behind it yet. */
static ze_command_list_handle_t unfinished_list;

static bool has_32_bit_offsets;
static uint32_t copy_engines; /* a bit for each ordinal of a group that runs no kernels */
static ze_command_list_handle_t copy_engine_list;

/* Newer headers declare these with types of their own, so only the linker gets their names. */
api_init_drivers_fn spy_init_drivers __asm__("zeInitDrivers");
api_vector_widths_fn spy_vector_widths __asm__("zeDeviceGetVectorWidthPropertiesExt");

void *spy_find_real(const char *name)
{
    void *loader = dlopen("libze_loader.so.1", RTLD_NOW | RTLD_NOLOAD);
    void *function = dlsym(loader, name);
    dlclose(loader);
    return function;
}

ze_result_t zeInit(ze_init_flags_t flags)
{
    spy.init_calls++;
    return REAL(zeInit)(flags);
}

ze_result_t spy_init_drivers(uint32_t *count, ze_driver_handle_t *drivers,
                             struct api_init_drivers *description)
{
    spy.init_drivers_flags = description->flags;
    if (spy.init_drivers == SPY_INIT_DRIVERS_WORKS) {
        ze_result_t result = REAL(zeInit)(0);
        return result == ZE_RESULT_SUCCESS ? REAL(zeDriverGet)(count, drivers) : result;
    }
    api_init_drivers_fn *real = spy_find_real("zeInitDrivers");
    if (spy.init_drivers == SPY_INIT_DRIVERS_LOADER && real)
        return real(count, drivers, description);
    return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

ze_result_t zeDriverGetExtensionFunctionAddress(ze_driver_handle_t hDriver, const char *name,
                                                void **ppFunctionAddress)
{
    if (spy.lacks_extension_functions)
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    return REAL(zeDriverGetExtensionFunctionAddress)(hDriver, name, ppFunctionAddress);
}

ze_result_t zeDeviceGetProperties(ze_device_handle_t hDevice,
                                  ze_device_properties_t *pDeviceProperties)
{
    ze_result_t result = REAL(zeDeviceGetProperties)(hDevice, pDeviceProperties);
    if (spy.repeats_uuids)
        memset(&pDeviceProperties->uuid, 0xff, sizeof pDeviceProperties->uuid);
    /* Claim Intel's id on every host, so that a test fails if a CPU is taken for Intel's GPU. */
    pDeviceProperties->vendorId = VENDOR_INTEL;
    if (spy.poses_as_arc) {
        pDeviceProperties->type = ZE_DEVICE_TYPE_GPU;
        pDeviceProperties->physicalEUSimdWidth = 8;
    }
    has_32_bit_offsets =
        api_is_intel_gpu(pDeviceProperties) && pDeviceProperties->physicalEUSimdWidth == 8;
    ze_base_properties_t *addition = pDeviceProperties->pNext;
    if (spy.has_newer_properties && addition && (int)addition->stype == STYPE_IP_VERSION)
        ((struct api_ip_version *)addition)->version = 0x030dc008; /* an Arc A770's */
    return result;
}

ze_result_t zeDriverGetProperties(ze_driver_handle_t hDriver,
                                  ze_driver_properties_t *pDriverProperties)
{
    ze_result_t result = REAL(zeDriverGetProperties)(hDriver, pDriverProperties);
    if (spy.driver_version)
        pDriverProperties->driverVersion = spy.driver_version;
    return result;
}

ze_result_t zeDeviceGetCommandQueueGroupProperties(
    ze_device_handle_t hDevice, uint32_t *pCount,
    ze_command_queue_group_properties_t *pCommandQueueGroupProperties)
{
    ze_command_queue_group_properties_t *groups = pCommandQueueGroupProperties;
    ze_result_t result = REAL(zeDeviceGetCommandQueueGroupProperties)(hDevice, pCount, groups);
    for (uint32_t i = 0; result == ZE_RESULT_SUCCESS && i < *pCount; i++) {
        if (groups[i].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE)
            continue;
        copy_engines |= 1U << i;
        if (spy.lacks_copy_engine)
            groups[i].flags = 0;
    }
    return result;
}

ze_result_t zeDriverGetExtensionProperties(ze_driver_handle_t hDriver, uint32_t *pCount,
                                           ze_driver_extension_properties_t *pExtensionProperties)
{
    static const ze_driver_extension_properties_t newer[] = {
        {EXTENSION_CACHE_LINE, 1}, {EXTENSION_IP_VERSION, 1}, {EXTENSION_VECTOR_WIDTHS, 1}};
    if (!spy.has_newer_properties)
        return REAL(zeDriverGetExtensionProperties)(hDriver, pCount, pExtensionProperties);
    *pCount = LENGTH(newer);
    memcpy(pExtensionProperties, newer, sizeof newer);
    return ZE_RESULT_SUCCESS;
}

/* Reports vector widths for every type but double, as Intel's driver does. */
ze_result_t spy_vector_widths(UNUSED ze_device_handle_t device, uint32_t *count,
                              struct api_vector_widths *widths)
{
    *count = 1;
    *widths = (struct api_vector_widths){.preferred = {16, 8, 4, 1, 1, 0, 8},
                                         .native = {32, 16, 8, 2, 2, 0, 16}};
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetCacheProperties(ze_device_handle_t hDevice, uint32_t *pCount,
                                       ze_device_cache_properties_t *pCacheProperties)
{
    if (!spy.has_newer_properties)
        return REAL(zeDeviceGetCacheProperties)(hDevice, pCount, pCacheProperties);
    *pCount = 1;
    pCacheProperties->cacheSize = 1 << 20;
    ((struct api_cache_line *)pCacheProperties->pNext)->bytes = 256;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDevicePciGetPropertiesExt(ze_device_handle_t hDevice,
                                        ze_pci_ext_properties_t *pPciProperties)
{
    if (!spy.has_newer_properties)
        return REAL(zeDevicePciGetPropertiesExt)(hDevice, pPciProperties);
    pPciProperties->address = (ze_pci_address_ext_t){.bus = 0x3b, .function = 1};
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeDeviceGetGlobalTimestamps(ze_device_handle_t hDevice, uint64_t *hostTimestamp,
                                        uint64_t *deviceTimestamp)
{
    if (spy.has_no_clock)
        return ZE_RESULT_ERROR_DEVICE_LOST;
    return REAL(zeDeviceGetGlobalTimestamps)(hDevice, hostTimestamp, deviceTimestamp);
}

ze_result_t zeDeviceGetStatus(ze_device_handle_t hDevice)
{
    if (spy.hangs_like_22_43)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    return REAL(zeDeviceGetStatus)(hDevice);
}

ze_result_t zeModuleCreate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                           const ze_module_desc_t *desc, ze_module_handle_t *phModule,
                           ze_module_build_log_handle_t *phBuildLog)
{
    if (desc->format == ZE_MODULE_FORMAT_IL_SPIRV)
        snprintf(spy.build_flags, sizeof spy.build_flags, "%s", desc->pBuildFlags);
    return REAL(zeModuleCreate)(hContext, hDevice, desc, phModule, phBuildLog);
}

ze_result_t zeKernelSetIndirectAccess(ze_kernel_handle_t hKernel,
                                      ze_kernel_indirect_access_flags_t flags)
{
    spy.indirect_access = flags;
    return REAL(zeKernelSetIndirectAccess)(hKernel, flags);
}

ze_result_t zeKernelDestroy(ze_kernel_handle_t hKernel)
{
    ze_result_t result = REAL(zeKernelDestroy)(hKernel);
    spy.kernels_destroyed += result == ZE_RESULT_SUCCESS;
    return result;
}

ze_result_t zeCommandListCreateImmediate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                         const ze_command_queue_desc_t *altdesc,
                                         ze_command_list_handle_t *phCommandList)
{
    spy.lists_created++;
    spy.list_priority = altdesc->priority;
    ze_result_t result =
        REAL(zeCommandListCreateImmediate)(hContext, hDevice, altdesc, phCommandList);
    if (result == ZE_RESULT_SUCCESS && (copy_engines >> altdesc->ordinal & 1))
        copy_engine_list = *phCommandList;
    return result;
}

ze_result_t zeCommandQueueCreate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                 const ze_command_queue_desc_t *desc,
                                 ze_command_queue_handle_t *phCommandQueue)
{
    spy.queue_priority = desc->priority;
    return REAL(zeCommandQueueCreate)(hContext, hDevice, desc, phCommandQueue);
}

ze_result_t zeCommandListCreate(ze_context_handle_t hContext, ze_device_handle_t hDevice,
                                const ze_command_list_desc_t *desc,
                                ze_command_list_handle_t *phCommandList)
{
    if (spy.lacks_regular_lists)
        return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
    return REAL(zeCommandListCreate)(hContext, hDevice, desc, phCommandList);
}

ze_result_t zeCommandQueueExecuteCommandLists(ze_command_queue_handle_t hCommandQueue,
                                              uint32_t numCommandLists,
                                              ze_command_list_handle_t *phCommandLists,
                                              ze_fence_handle_t hFence)
{
    spy.executions++;
    return REAL(zeCommandQueueExecuteCommandLists)(hCommandQueue, numCommandLists, phCommandLists,
                                                   hFence);
}

ze_result_t zeCommandQueueSynchronize(ze_command_queue_handle_t hCommandQueue, uint64_t timeout)
{
    ze_result_t result = REAL(zeCommandQueueSynchronize)(hCommandQueue, timeout);
    spy.queue_synchronizations += result == ZE_RESULT_SUCCESS;
    return result;
}

ze_result_t zeFenceQueryStatus(ze_fence_handle_t hFence)
{
    spy.fence_queries++;
    if (spy.holds_fences)
        return ZE_RESULT_NOT_READY;
    ze_result_t result = REAL(zeFenceQueryStatus)(hFence);
    return result == ZE_RESULT_NOT_READY && spy.jobs_end_at_once ? ZE_RESULT_SUCCESS : result;
}

ze_result_t zeEventQueryKernelTimestamp(ze_event_handle_t hEvent,
                                        ze_kernel_timestamp_result_t *dstptr)
{
    spy.timestamp_queries++;
    return REAL(zeEventQueryKernelTimestamp)(hEvent, dstptr);
}

/*
 * Checks that a command is ordered after the one before it. The CPU driver keeps order by itself,
 * so no result would show a missing barrier.
 */
static void note_command(ze_command_list_handle_t list, ze_event_handle_t signal,
                         uint32_t wait_count)
{
    if (list == unfinished_list && wait_count == 0)
        ck_abort_msg("a command may overtake the one before it");
    unfinished_list = signal ? NULL : list;
}

/* For an address that the driver is to fill, or to copy from or to. */
static void check_offset(ze_command_list_handle_t list, const void *address)
{
    if (has_32_bit_offsets && list != copy_engine_list && spy_is_in_large_allocation(address))
        ck_abort_msg("the driver's kernels go wrong in an allocation of 4 GiB or more");
}

ze_result_t zeCommandListReset(ze_command_list_handle_t hCommandList)
{
    if (hCommandList == unfinished_list)
        unfinished_list = NULL;
    return REAL(zeCommandListReset)(hCommandList);
}

ze_result_t zeCommandListAppendMemoryCopy(ze_command_list_handle_t hCommandList, void *dstptr,
                                          const void *srcptr, size_t size,
                                          ze_event_handle_t hSignalEvent, uint32_t numWaitEvents,
                                          ze_event_handle_t *phWaitEvents)
{
    note_command(hCommandList, hSignalEvent, numWaitEvents);
    check_offset(hCommandList, dstptr);
    check_offset(hCommandList, srcptr);
    return REAL(zeCommandListAppendMemoryCopy)(hCommandList, dstptr, srcptr, size, hSignalEvent,
                                               numWaitEvents, phWaitEvents);
}

ze_result_t zeCommandListAppendBarrier(ze_command_list_handle_t hCommandList,
                                       ze_event_handle_t hSignalEvent, uint32_t numWaitEvents,
                                       ze_event_handle_t *phWaitEvents)
{
    if (hCommandList == unfinished_list && numWaitEvents == 0)
        unfinished_list = NULL;
    return REAL(zeCommandListAppendBarrier)(hCommandList, hSignalEvent, numWaitEvents,
                                            phWaitEvents);
}

ze_result_t zeCommandListAppendMemoryCopyRegion(
    ze_command_list_handle_t hCommandList, void *dstptr, const ze_copy_region_t *dstRegion,
    uint32_t dstPitch, uint32_t dstSlicePitch, const void *srcptr,
    const ze_copy_region_t *srcRegion, uint32_t srcPitch, uint32_t srcSlicePitch,
    ze_event_handle_t hSignalEvent, uint32_t numWaitEvents, ze_event_handle_t *phWaitEvents)
{
    note_command(hCommandList, hSignalEvent, numWaitEvents);
    check_offset(hCommandList, dstptr);
    check_offset(hCommandList, srcptr);
    spy.region_copies++;
    return REAL(zeCommandListAppendMemoryCopyRegion)(
        hCommandList, dstptr, dstRegion, dstPitch, dstSlicePitch, srcptr, srcRegion, srcPitch,
        srcSlicePitch, hSignalEvent, numWaitEvents, phWaitEvents);
}

ze_result_t zeCommandListAppendMemoryFill(ze_command_list_handle_t hCommandList, void *ptr,
                                          const void *pattern, size_t pattern_size, size_t size,
                                          ze_event_handle_t hSignalEvent, uint32_t numWaitEvents,
                                          ze_event_handle_t *phWaitEvents)
{
    note_command(hCommandList, hSignalEvent, numWaitEvents);
    check_offset(hCommandList, ptr);
    spy.fills++;
    spy.filled_bytes += size;
    spy.largest_fill_bytes = MAX(spy.largest_fill_bytes, size);
    return REAL(zeCommandListAppendMemoryFill)(hCommandList, ptr, pattern, pattern_size, size,
                                               hSignalEvent, numWaitEvents, phWaitEvents);
}

ze_result_t zeCommandListAppendLaunchKernel(ze_command_list_handle_t hCommandList,
                                            ze_kernel_handle_t hKernel,
                                            const ze_group_count_t *pLaunchFuncArgs,
                                            ze_event_handle_t hSignalEvent, uint32_t numWaitEvents,
                                            ze_event_handle_t *phWaitEvents)
{
    ze_result_t result = REAL(zeCommandListAppendLaunchKernel)(
        hCommandList, hKernel, pLaunchFuncArgs, hSignalEvent, numWaitEvents, phWaitEvents);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    note_command(hCommandList, hSignalEvent, numWaitEvents);
    spy.launches++;
    spy.launches_that_waited += numWaitEvents > 0;
    if (hSignalEvent && !spy.ignores_event_reuse) {
        ck_assert_uint_lt(launch_count, LENGTH(launches));
        launches[launch_count].signal = hSignalEvent;
        launches[launch_count++].wait = numWaitEvents ? phWaitEvents[0] : NULL;
    }
    return result;
}

ze_result_t zeEventQueryStatus(ze_event_handle_t hEvent)
{
    if (spy.hangs_like_22_43)
        return ZE_RESULT_NOT_READY;
    ze_result_t result = REAL(zeEventQueryStatus)(hEvent);
    if (result == ZE_RESULT_NOT_READY && spy.jobs_end_at_once)
        result = ZE_RESULT_SUCCESS;
    for (size_t i = 0; result == ZE_RESULT_SUCCESS && i < launch_count; i++) {
        if (launches[i].signal == hEvent)
            launches[i] = launches[--launch_count];
    }
    return result;
}

ze_result_t zeEventHostSynchronize(ze_event_handle_t hEvent, uint64_t timeout)
{
    if (spy.hangs_like_22_43)
        return timeout > HANG_CHECK_NS ? ZE_RESULT_ERROR_DEVICE_LOST : ZE_RESULT_NOT_READY;
    return REAL(zeEventHostSynchronize)(hEvent, timeout);
}

ze_result_t zeEventHostReset(ze_event_handle_t hEvent)
{
    for (size_t i = 0; i < launch_count; i++) {
        if (launches[i].signal == hEvent || launches[i].wait == hEvent)
            ck_abort_msg("an event was reset while a launch in flight uses it");
    }
    return REAL(zeEventHostReset)(hEvent);
}
