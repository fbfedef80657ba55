/*
 * All that the library exports: the functions by which the loader asks for tables of entry points.
 *
 * A table is an array of function pointers that later versions of the API lengthen, and the loader
 * names the version for which it has room. So the tables are described here by position, and the
 * headers that we are built with do not matter. Every entry that we lack is filled too, since for a
 * null one some loaders answer ZE_RESULT_ERROR_UNINITIALIZED.
 */
#include <string.h>

#include "client/level_zero/device/driver.h"
#include "client/level_zero/device/sysman.h"
#include "client/level_zero/event/timestamps.h"
#include "proto/base/util.h"

typedef void entry_fn(void);

struct entry_point {
    const char *name;
    entry_fn *function; /* NULL if we lack it */
};

// clang-format off
#define ENTRY(name) {#name, (entry_fn *)(name)}
#define ENTRY_AS(name, function) {#name, (entry_fn *)(function)}
#define ABSENT(name) {#name, NULL}

/* Each list is in its table's order, and may leave out absent entries at the end. */
static const struct entry_point global_entries[] = {
    ENTRY(zeInit),
    ENTRY_AS(zeInitDrivers, driver_init_drivers),
};

static const struct entry_point driver_entries[] = {
    ENTRY(zeDriverGet),
    ENTRY(zeDriverGetApiVersion),
    ENTRY(zeDriverGetProperties),
    ENTRY(zeDriverGetIpcProperties),
    ENTRY(zeDriverGetExtensionProperties),
    ENTRY(zeDriverGetExtensionFunctionAddress),
    ENTRY(zeDriverGetLastErrorDescription),
    ABSENT(zeDriverRTASFormatCompatibilityCheckExt),
    ENTRY(zeDriverGetDefaultContext),
};

static const struct entry_point device_entries[] = {
    ENTRY(zeDeviceGet),
    ENTRY(zeDeviceGetSubDevices),
    ENTRY(zeDeviceGetProperties),
    ENTRY(zeDeviceGetComputeProperties),
    ENTRY(zeDeviceGetModuleProperties),
    ENTRY(zeDeviceGetCommandQueueGroupProperties),
    ENTRY(zeDeviceGetMemoryProperties),
    ENTRY(zeDeviceGetMemoryAccessProperties),
    ENTRY(zeDeviceGetCacheProperties),
    ENTRY(zeDeviceGetImageProperties),
    ENTRY(zeDeviceGetExternalMemoryProperties),
    ENTRY(zeDeviceGetP2PProperties),
    ENTRY(zeDeviceCanAccessPeer),
    ENTRY(zeDeviceGetStatus),
    ENTRY(zeDeviceGetGlobalTimestamps),
    ABSENT(zeDeviceReserveCacheExt),
    ABSENT(zeDeviceSetCacheAdviceExt),
    ABSENT(zeDevicePciGetPropertiesExt),
    ENTRY(zeDeviceGetRootDevice),
};

static const struct entry_point context_entries[] = {
    ENTRY(zeContextCreate),
    ENTRY(zeContextDestroy),
    ENTRY(zeContextGetStatus),
    ENTRY(zeContextSystemBarrier),
    ENTRY(zeContextMakeMemoryResident),
    ENTRY(zeContextEvictMemory),
    ABSENT(zeContextMakeImageResident),
    ABSENT(zeContextEvictImage),
    ENTRY(zeContextCreateEx),
};

static const struct entry_point mem_entries[] = {
    ENTRY(zeMemAllocShared),
    ENTRY(zeMemAllocDevice),
    ENTRY(zeMemAllocHost),
    ENTRY(zeMemFree),
    ENTRY(zeMemGetAllocProperties),
    ENTRY(zeMemGetAddressRange),
    ENTRY(zeMemGetIpcHandle),
    ENTRY(zeMemOpenIpcHandle),
    ENTRY(zeMemCloseIpcHandle),
    ENTRY(zeMemFreeExt),
    ENTRY(zeMemPutIpcHandle),
};

static const struct entry_point command_queue_entries[] = {
    ENTRY(zeCommandQueueCreate),
    ENTRY(zeCommandQueueDestroy),
    ENTRY(zeCommandQueueExecuteCommandLists),
    ENTRY(zeCommandQueueSynchronize),
    ENTRY(zeCommandQueueGetOrdinal),
    ENTRY(zeCommandQueueGetIndex),
};

static const struct entry_point fence_entries[] = {
    ENTRY(zeFenceCreate),
    ENTRY(zeFenceDestroy),
    ENTRY(zeFenceHostSynchronize),
    ENTRY(zeFenceQueryStatus),
    ENTRY(zeFenceReset),
};

static const struct entry_point command_list_entries[] = {
    ENTRY(zeCommandListCreate),
    ENTRY(zeCommandListCreateImmediate),
    ENTRY(zeCommandListDestroy),
    ENTRY(zeCommandListClose),
    ENTRY(zeCommandListReset),
    ENTRY(zeCommandListAppendWriteGlobalTimestamp),
    ENTRY(zeCommandListAppendBarrier),
    ENTRY(zeCommandListAppendMemoryRangesBarrier),
    ENTRY(zeCommandListAppendMemoryCopy),
    ENTRY(zeCommandListAppendMemoryFill),
    ENTRY(zeCommandListAppendMemoryCopyRegion),
    ENTRY(zeCommandListAppendMemoryCopyFromContext),
    ABSENT(zeCommandListAppendImageCopy),
    ABSENT(zeCommandListAppendImageCopyRegion),
    ABSENT(zeCommandListAppendImageCopyToMemory),
    ABSENT(zeCommandListAppendImageCopyFromMemory),
    ENTRY(zeCommandListAppendMemoryPrefetch),
    ENTRY(zeCommandListAppendMemAdvise),
    ENTRY(zeCommandListAppendSignalEvent),
    ENTRY(zeCommandListAppendWaitOnEvents),
    ENTRY(zeCommandListAppendEventReset),
    ENTRY(zeCommandListAppendQueryKernelTimestamps),
    ENTRY(zeCommandListAppendLaunchKernel),
    ABSENT(zeCommandListAppendLaunchCooperativeKernel),
    ENTRY(zeCommandListAppendLaunchKernelIndirect),
    ENTRY(zeCommandListAppendLaunchMultipleKernelsIndirect),
    ABSENT(zeCommandListAppendImageCopyToMemoryExt),
    ABSENT(zeCommandListAppendImageCopyFromMemoryExt),
    ENTRY(zeCommandListHostSynchronize),
    ENTRY(zeCommandListGetDeviceHandle),
    ENTRY(zeCommandListGetContextHandle),
    ENTRY(zeCommandListGetOrdinal),
    ENTRY(zeCommandListImmediateGetIndex),
    ENTRY(zeCommandListIsImmediate),
};

static const struct entry_point command_list_exp_entries[] = {
    ABSENT(zeCommandListCreateCloneExp),
    ENTRY(zeCommandListImmediateAppendCommandListsExp),
};

static const struct entry_point event_pool_entries[] = {
    ENTRY(zeEventPoolCreate),
    ENTRY(zeEventPoolDestroy),
    ENTRY(zeEventPoolGetIpcHandle),
    ENTRY(zeEventPoolOpenIpcHandle),
    ENTRY(zeEventPoolCloseIpcHandle),
    ENTRY(zeEventPoolPutIpcHandle),
    ENTRY(zeEventPoolGetContextHandle),
    ENTRY(zeEventPoolGetFlags),
};

static const struct entry_point event_entries[] = {
    ENTRY(zeEventCreate),
    ENTRY(zeEventDestroy),
    ENTRY(zeEventHostSignal),
    ENTRY(zeEventHostSynchronize),
    ENTRY(zeEventQueryStatus),
    ENTRY(zeEventHostReset),
    ENTRY(zeEventQueryKernelTimestamp),
    ENTRY_AS(zeEventQueryKernelTimestampsExt, event_query_both_clocks),
    ENTRY(zeEventGetEventPool),
    ENTRY(zeEventGetSignalScope),
    ENTRY(zeEventGetWaitScope),
};

static const struct entry_point event_exp_entries[] = {
    ENTRY(zeEventQueryTimestampsExp),
};

static const struct entry_point module_entries[] = {
    ENTRY(zeModuleCreate),
    ENTRY(zeModuleDestroy),
    ENTRY(zeModuleDynamicLink),
    ENTRY(zeModuleGetNativeBinary),
    ENTRY(zeModuleGetGlobalPointer),
    ENTRY(zeModuleGetKernelNames),
    ENTRY(zeModuleGetProperties),
    ABSENT(zeModuleGetFunctionPointer),
    ABSENT(zeModuleInspectLinkageExt),
};

static const struct entry_point module_build_log_entries[] = {
    ENTRY(zeModuleBuildLogDestroy),
    ENTRY(zeModuleBuildLogGetString),
};

static const struct entry_point kernel_entries[] = {
    ENTRY(zeKernelCreate),
    ENTRY(zeKernelDestroy),
    ENTRY(zeKernelSetCacheConfig),
    ENTRY(zeKernelSetGroupSize),
    ENTRY(zeKernelSuggestGroupSize),
    ABSENT(zeKernelSuggestMaxCooperativeGroupCount),
    ENTRY(zeKernelSetArgumentValue),
    ENTRY(zeKernelSetIndirectAccess),
    ENTRY(zeKernelGetIndirectAccess),
    ENTRY(zeKernelGetSourceAttributes),
    ENTRY(zeKernelGetProperties),
    ENTRY(zeKernelGetName),
};

static const struct entry_point kernel_exp_entries[] = {
    ENTRY(zeKernelSetGlobalOffsetExp),
    ABSENT(zeKernelSchedulingHintExp),
    ABSENT(zeKernelGetBinaryExp),
};

static const struct entry_point sysman_global_entries[] = {
    ENTRY(zesInit),
};

static const struct entry_point sysman_driver_entries[] = {
    ABSENT(zesDriverEventListen),
    ABSENT(zesDriverEventListenEx),
    ENTRY_AS(zesDriverGet, zeDriverGet),
    ENTRY_AS(zesDriverGetExtensionProperties, sysman_list_extensions),
    ENTRY_AS(zesDriverGetExtensionFunctionAddress, zeDriverGetExtensionFunctionAddress),
};

static const struct entry_point sysman_driver_exp_entries[] = {
    ENTRY_AS(zesDriverGetDeviceByUuidExp, sysman_find_device),
};

static const struct entry_point sysman_device_entries[] = {
    ENTRY(zesDeviceGetProperties),
    ENTRY(zesDeviceGetState),
    ABSENT(zesDeviceReset),
    ABSENT(zesDeviceProcessesGetState),
    ABSENT(zesDevicePciGetProperties),
    ABSENT(zesDevicePciGetState),
    ABSENT(zesDevicePciGetBars),
    ABSENT(zesDevicePciGetStats),
    ABSENT(zesDeviceEnumDiagnosticTestSuites),
    ENTRY(zesDeviceEnumEngineGroups),
    ABSENT(zesDeviceEventRegister),
    ABSENT(zesDeviceEnumFabricPorts),
    ABSENT(zesDeviceEnumFans),
    ABSENT(zesDeviceEnumFirmwares),
    ENTRY(zesDeviceEnumFrequencyDomains),
    ABSENT(zesDeviceEnumLeds),
    ENTRY(zesDeviceEnumMemoryModules),
    ABSENT(zesDeviceEnumPerformanceFactorDomains),
    ENTRY(zesDeviceEnumPowerDomains),
    ENTRY(zesDeviceGetCardPowerDomain),
    ABSENT(zesDeviceEnumPsus),
    ABSENT(zesDeviceEnumRasErrorSets),
    ABSENT(zesDeviceEnumSchedulers),
    ABSENT(zesDeviceEnumStandbyDomains),
    ENTRY(zesDeviceEnumTemperatureSensors),
    ABSENT(zesDeviceEccAvailable),
    ABSENT(zesDeviceEccConfigurable),
    ABSENT(zesDeviceGetEccState),
    ABSENT(zesDeviceSetEccState),
    ENTRY_AS(zesDeviceGet, zeDeviceGet),
};

static const struct entry_point sysman_memory_entries[] = {
    ENTRY(zesMemoryGetProperties),
    ENTRY(zesMemoryGetState),
};

static const struct entry_point sysman_temperature_entries[] = {
    ENTRY(zesTemperatureGetProperties),
    ABSENT(zesTemperatureGetConfig),
    ABSENT(zesTemperatureSetConfig),
    ENTRY(zesTemperatureGetState),
};

static const struct entry_point sysman_power_entries[] = {
    ENTRY(zesPowerGetProperties),
    ENTRY(zesPowerGetEnergyCounter),
};

static const struct entry_point sysman_frequency_entries[] = {
    ENTRY(zesFrequencyGetProperties),
    ABSENT(zesFrequencyGetAvailableClocks),
    ABSENT(zesFrequencyGetRange),
    ABSENT(zesFrequencySetRange),
    ENTRY(zesFrequencyGetState),
};

static const struct entry_point sysman_engine_entries[] = {
    ENTRY(zesEngineGetProperties),
    ENTRY(zesEngineGetActivity),
};
// clang-format on

/* From version 1.`minor` of the API on, every loader's table has at least `length` entries. */
struct table_length {
    uint32_t minor;
    uint32_t length;
};

#define OLDEST_MINOR 4

/* `lengths` ends with zeros. */
static ze_result_t fill_table(ze_api_version_t version, entry_fn **table,
                              const struct entry_point *entries, size_t entry_count,
                              const struct table_length *lengths, entry_fn *absent)
{
    if (!table)
        return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
    if (ZE_MAJOR_VERSION(version) != 1 || ZE_MINOR_VERSION(version) < OLDEST_MINOR)
        return ZE_RESULT_ERROR_UNSUPPORTED_VERSION;
    uint32_t length = 0;
    for (; lengths->length > 0 && lengths->minor <= ZE_MINOR_VERSION(version); lengths++)
        length = lengths->length;
    for (uint32_t i = 0; i < length; i++) {
        bool present = i < entry_count && entries[i].function;
        table[i] = present ? entries[i].function : absent;
    }
    return ZE_RESULT_SUCCESS;
}

/*
 * One function stands in for all of a table's absent entries, whatever their parameters, which the
 * calling conventions of Linux allow.
 */
#define EXPORT_TABLE(name, entries, entry_count, ...)                        \
    static ze_result_t name##_absent(void)                                   \
    {                                                                        \
        return result_fail(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,              \
                           "xpud does not have this function of %s", #name); \
    }                                                                        \
    ze_result_t name(ze_api_version_t version, entry_fn **table);            \
    ze_result_t name(ze_api_version_t version, entry_fn **table)             \
    {                                                                        \
        static const struct table_length lengths[] = {__VA_ARGS__, {0, 0}};  \
        return fill_table(version, table, entries, entry_count, lengths,     \
                          (entry_fn *)name##_absent);                        \
    }
#define TABLE(name, entries, ...) EXPORT_TABLE(name, entries, LENGTH(entries), __VA_ARGS__)
#define ABSENT_TABLE(name, ...) EXPORT_TABLE(name, NULL, 0, __VA_ARGS__)

TABLE(zeGetGlobalProcAddrTable, global_entries, {4, 1}, {11, 2})
TABLE(zeGetDriverProcAddrTable, driver_entries, {4, 6}, {6, 7}, {13, 8}, {14, 9})
TABLE(zeGetDeviceProcAddrTable, device_entries, {4, 18}, {7, 19}, {12, 21}, {13, 22}, {14, 23},
      {15, 24}, {16, 27}, {17, 28})
TABLE(zeGetContextProcAddrTable, context_entries, {4, 9})
TABLE(zeGetMemProcAddrTable, mem_entries, {4, 10}, {6, 11}, {9, 12}, {15, 13})
TABLE(zeGetCommandQueueProcAddrTable, command_queue_entries, {4, 4}, {9, 6}, {17, 9})
TABLE(zeGetFenceProcAddrTable, fence_entries, {4, 5})
TABLE(zeGetCommandListProcAddrTable, command_list_entries, {4, 28}, {6, 29}, {9, 34}, {12, 36},
      {14, 38}, {16, 41}, {17, 52})
TABLE(zeGetCommandListExpProcAddrTable, command_list_exp_entries, {12, 8}, {17, 9})
TABLE(zeGetEventPoolProcAddrTable, event_pool_entries, {4, 5}, {6, 6}, {9, 8})
TABLE(zeGetEventProcAddrTable, event_entries, {4, 7}, {6, 8}, {9, 11}, {15, 16}, {17, 17})
TABLE(zeGetEventExpProcAddrTable, event_exp_entries, {4, 1})
TABLE(zeGetModuleProcAddrTable, module_entries, {4, 9})
TABLE(zeGetModuleBuildLogProcAddrTable, module_build_log_entries, {4, 2})
TABLE(zeGetKernelProcAddrTable, kernel_entries, {4, 12})
TABLE(zeGetKernelExpProcAddrTable, kernel_exp_entries, {4, 2}, {12, 3}, {14, 4})
TABLE(zesGetGlobalProcAddrTable, sysman_global_entries, {5, 1})
TABLE(zesGetDriverProcAddrTable, sysman_driver_entries, {4, 2}, {5, 3}, {8, 5})
TABLE(zesGetDriverExpProcAddrTable, sysman_driver_exp_entries, {8, 1})
TABLE(zesGetDeviceProcAddrTable, sysman_device_entries, {4, 29}, {5, 36}, {7, 37}, {15, 38})
TABLE(zesGetMemoryProcAddrTable, sysman_memory_entries, {4, 3})
TABLE(zesGetTemperatureProcAddrTable, sysman_temperature_entries, {4, 4})
TABLE(zesGetPowerProcAddrTable, sysman_power_entries, {4, 8}, {16, 11})
TABLE(zesGetFrequencyProcAddrTable, sysman_frequency_entries, {4, 17})
TABLE(zesGetEngineProcAddrTable, sysman_engine_entries, {4, 2}, {7, 3})

ABSENT_TABLE(zeGetDeviceExpProcAddrTable, {4, 1})
ABSENT_TABLE(zeGetDriverExpProcAddrTable, {7, 1})
ABSENT_TABLE(zeGetExecutableGraphProcAddrTable, {17, 2})
ABSENT_TABLE(zeGetFabricEdgeExpProcAddrTable, {4, 3})
ABSENT_TABLE(zeGetFabricVertexExpProcAddrTable, {4, 4})
ABSENT_TABLE(zeGetGraphProcAddrTable, {17, 7})
ABSENT_TABLE(zeGetImageProcAddrTable, {4, 4}, {5, 5})
ABSENT_TABLE(zeGetImageExpProcAddrTable, {4, 2}, {9, 3})
ABSENT_TABLE(zeGetMemExpProcAddrTable, {6, 2}, {7, 4})
ABSENT_TABLE(zeGetPhysicalMemProcAddrTable, {4, 2}, {15, 3})
ABSENT_TABLE(zeGetRTASBuilderProcAddrTable, {13, 5})
ABSENT_TABLE(zeGetRTASBuilderExpProcAddrTable, {7, 4})
ABSENT_TABLE(zeGetRTASParallelOperationProcAddrTable, {13, 4})
ABSENT_TABLE(zeGetRTASParallelOperationExpProcAddrTable, {7, 4})
ABSENT_TABLE(zeGetSamplerProcAddrTable, {4, 2})
ABSENT_TABLE(zeGetVirtualMemProcAddrTable, {4, 7})

ABSENT_TABLE(zesGetDeviceExpProcAddrTable, {8, 2}, {11, 3})
ABSENT_TABLE(zesGetDiagnosticsProcAddrTable, {4, 3})
ABSENT_TABLE(zesGetFabricPortProcAddrTable, {4, 6}, {7, 8})
ABSENT_TABLE(zesGetFanProcAddrTable, {4, 6})
ABSENT_TABLE(zesGetFirmwareProcAddrTable, {4, 2}, {8, 3}, {9, 4})
ABSENT_TABLE(zesGetFirmwareExpProcAddrTable, {8, 2})
ABSENT_TABLE(zesGetLedProcAddrTable, {4, 4})
ABSENT_TABLE(zesGetOverclockProcAddrTable, {5, 9})
ABSENT_TABLE(zesGetPerformanceFactorProcAddrTable, {4, 3})
ABSENT_TABLE(zesGetPsuProcAddrTable, {4, 2})
ABSENT_TABLE(zesGetRasProcAddrTable, {4, 4})
ABSENT_TABLE(zesGetRasExpProcAddrTable, {7, 2}, {16, 6})
ABSENT_TABLE(zesGetSchedulerProcAddrTable, {4, 8})
ABSENT_TABLE(zesGetStandbyProcAddrTable, {4, 3})
ABSENT_TABLE(zesGetVFManagementExpProcAddrTable, {8, 5}, {11, 6}, {12, 9})

ABSENT_TABLE(zetGetCommandListProcAddrTable, {4, 4})
ABSENT_TABLE(zetGetCommandListExpProcAddrTable, {13, 1})
ABSENT_TABLE(zetGetContextProcAddrTable, {4, 1})
ABSENT_TABLE(zetGetDebugProcAddrTable, {4, 11}, {5, 12})
ABSENT_TABLE(zetGetDeviceProcAddrTable, {4, 1})
ABSENT_TABLE(zetGetDeviceExpProcAddrTable, {11, 2}, {13, 4})
ABSENT_TABLE(zetGetKernelProcAddrTable, {4, 1})
ABSENT_TABLE(zetGetMetricProcAddrTable, {4, 2})
ABSENT_TABLE(zetGetMetricDecoderExpProcAddrTable, {11, 3})
ABSENT_TABLE(zetGetMetricExpProcAddrTable, {8, 2}, {12, 3})
ABSENT_TABLE(zetGetMetricGroupProcAddrTable, {4, 3})
ABSENT_TABLE(zetGetMetricGroupExpProcAddrTable, {4, 1}, {6, 2}, {7, 4}, {9, 9})
ABSENT_TABLE(zetGetMetricProgrammableExpProcAddrTable, {8, 4})
ABSENT_TABLE(zetGetMetricQueryProcAddrTable, {4, 4})
ABSENT_TABLE(zetGetMetricQueryPoolProcAddrTable, {4, 2})
ABSENT_TABLE(zetGetMetricStreamerProcAddrTable, {4, 3})
ABSENT_TABLE(zetGetMetricTracerExpProcAddrTable, {11, 6})
ABSENT_TABLE(zetGetModuleProcAddrTable, {4, 1})
ABSENT_TABLE(zetGetTracerExpProcAddrTable, {4, 5})

/* ---- Entry points by name ---- */

struct entry_list {
    const struct entry_point *entries;
    size_t count;
};

// clang-format off
#define LIST(entries) {entries, LENGTH(entries)}
// clang-format on

/* The tables that have extensions, or entries that the oldest loader lacks. */
static const struct entry_list named_lists[] = {
    LIST(driver_entries),        LIST(device_entries),       LIST(mem_entries),
    LIST(command_queue_entries), LIST(command_list_entries), LIST(command_list_exp_entries),
    LIST(event_pool_entries),    LIST(event_entries),        LIST(event_exp_entries),
    LIST(module_entries),        LIST(kernel_exp_entries),
};

ze_result_t zeDriverGetExtensionFunctionAddress(ze_driver_handle_t hDriver, const char *name,
                                                void **ppFunctionAddress)
{
    if (!name)
        return result_null_pointer();
    ze_result_t result = handle_check(hDriver, HANDLE_DRIVER, ppFunctionAddress);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    for (const struct entry_list *list = named_lists; list < named_lists + LENGTH(named_lists);
         list++) {
        for (size_t i = 0; i < list->count; i++) {
            if (list->entries[i].function && strcmp(list->entries[i].name, name) == 0) {
                *ppFunctionAddress = (void *)list->entries[i].function;
                return ZE_RESULT_SUCCESS;
            }
        }
    }
    *ppFunctionAddress = NULL;
    return ZE_RESULT_ERROR_INVALID_ARGUMENT; /* Programs probe for many, so no sentence is kept. */
}
