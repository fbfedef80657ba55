/*
 * All that the library exports: the functions by which the loader asks for tables of entry points.
 * It drops a driver that lacks one, so the tables that stay empty are here too, and it answers for
 * every entry that stays null.
 *
 * A newer loader's tables are longer and an older one's shorter. Entries are therefore set one by
 * one, and all of ours are in the first version of their table.
 */
#include <level_zero/zes_ddi.h>
#include <level_zero/zet_ddi.h>

#include "daemon/cpu_driver/command_list.h"
#include "daemon/cpu_driver/command_queue.h"
#include "daemon/cpu_driver/context.h"
#include "daemon/cpu_driver/device.h"
#include "daemon/cpu_driver/driver.h"
#include "daemon/cpu_driver/event.h"
#include "daemon/cpu_driver/kernel.h"
#include "daemon/cpu_driver/module.h"
#include "daemon/cpu_driver/sysman.h"
#include "proto/base/util.h"

static ze_result_t check_request(ze_api_version_t version, const void *table)
{
    if (!table)
        return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
    return ZE_MAJOR_VERSION(version) == 1 ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNSUPPORTED_VERSION;
}

static void leave_empty(UNUSED void *table)
{
}

// NOLINTBEGIN(bugprone-macro-parentheses): `type` is part of a declaration
#define EXPORT_TABLE(name, type, fill)                          \
    ze_result_t name(ze_api_version_t version, type *pDdiTable) \
    {                                                           \
        ze_result_t result = check_request(version, pDdiTable); \
        if (result == ZE_RESULT_SUCCESS)                        \
            fill(pDdiTable);                                    \
        return result;                                          \
    }
// NOLINTEND(bugprone-macro-parentheses)

EXPORT_TABLE(zeGetGlobalProcAddrTable, ze_global_dditable_t, driver_fill_global_table)
EXPORT_TABLE(zeGetDriverProcAddrTable, ze_driver_dditable_t, driver_fill_table)
EXPORT_TABLE(zeGetDeviceProcAddrTable, ze_device_dditable_t, device_fill_table)
EXPORT_TABLE(zeGetContextProcAddrTable, ze_context_dditable_t, context_fill_table)
EXPORT_TABLE(zeGetCommandListProcAddrTable, ze_command_list_dditable_t, command_list_fill_table)
EXPORT_TABLE(zeGetCommandQueueProcAddrTable, ze_command_queue_dditable_t, command_queue_fill_table)
EXPORT_TABLE(zeGetFenceProcAddrTable, ze_fence_dditable_t, command_queue_fill_fence_table)
EXPORT_TABLE(zeGetEventPoolProcAddrTable, ze_event_pool_dditable_t, event_fill_pool_table)
EXPORT_TABLE(zeGetEventProcAddrTable, ze_event_dditable_t, event_fill_table)
EXPORT_TABLE(zeGetModuleProcAddrTable, ze_module_dditable_t, module_fill_table)
EXPORT_TABLE(zeGetModuleBuildLogProcAddrTable, ze_module_build_log_dditable_t,
             module_fill_log_table)
EXPORT_TABLE(zeGetKernelProcAddrTable, ze_kernel_dditable_t, kernel_fill_table)
EXPORT_TABLE(zeGetKernelExpProcAddrTable, ze_kernel_exp_dditable_t, kernel_fill_experimental_table)
EXPORT_TABLE(zeGetMemProcAddrTable, ze_mem_dditable_t, context_fill_memory_table)

EXPORT_TABLE(zeGetImageProcAddrTable, ze_image_dditable_t, leave_empty)
EXPORT_TABLE(zeGetSamplerProcAddrTable, ze_sampler_dditable_t, leave_empty)
EXPORT_TABLE(zeGetPhysicalMemProcAddrTable, ze_physical_mem_dditable_t, leave_empty)
EXPORT_TABLE(zeGetVirtualMemProcAddrTable, ze_virtual_mem_dditable_t, leave_empty)

EXPORT_TABLE(zetGetDeviceProcAddrTable, zet_device_dditable_t, leave_empty)
EXPORT_TABLE(zetGetContextProcAddrTable, zet_context_dditable_t, leave_empty)
EXPORT_TABLE(zetGetCommandListProcAddrTable, zet_command_list_dditable_t, leave_empty)
EXPORT_TABLE(zetGetModuleProcAddrTable, zet_module_dditable_t, leave_empty)
EXPORT_TABLE(zetGetKernelProcAddrTable, zet_kernel_dditable_t, leave_empty)
EXPORT_TABLE(zetGetMetricGroupProcAddrTable, zet_metric_group_dditable_t, leave_empty)
EXPORT_TABLE(zetGetMetricProcAddrTable, zet_metric_dditable_t, leave_empty)
EXPORT_TABLE(zetGetMetricStreamerProcAddrTable, zet_metric_streamer_dditable_t, leave_empty)
EXPORT_TABLE(zetGetMetricQueryPoolProcAddrTable, zet_metric_query_pool_dditable_t, leave_empty)
EXPORT_TABLE(zetGetMetricQueryProcAddrTable, zet_metric_query_dditable_t, leave_empty)
EXPORT_TABLE(zetGetTracerExpProcAddrTable, zet_tracer_exp_dditable_t, leave_empty)
EXPORT_TABLE(zetGetDebugProcAddrTable, zet_debug_dditable_t, leave_empty)

EXPORT_TABLE(zesGetDriverProcAddrTable, zes_driver_dditable_t, leave_empty)
EXPORT_TABLE(zesGetDeviceProcAddrTable, zes_device_dditable_t, sysman_fill_device_table)
EXPORT_TABLE(zesGetSchedulerProcAddrTable, zes_scheduler_dditable_t, leave_empty)
EXPORT_TABLE(zesGetPerformanceFactorProcAddrTable, zes_performance_factor_dditable_t, leave_empty)
EXPORT_TABLE(zesGetPowerProcAddrTable, zes_power_dditable_t, sysman_fill_power_table)
EXPORT_TABLE(zesGetFrequencyProcAddrTable, zes_frequency_dditable_t, sysman_fill_frequency_table)
EXPORT_TABLE(zesGetEngineProcAddrTable, zes_engine_dditable_t, sysman_fill_engine_table)
EXPORT_TABLE(zesGetStandbyProcAddrTable, zes_standby_dditable_t, leave_empty)
EXPORT_TABLE(zesGetFirmwareProcAddrTable, zes_firmware_dditable_t, leave_empty)
EXPORT_TABLE(zesGetMemoryProcAddrTable, zes_memory_dditable_t, sysman_fill_memory_table)
EXPORT_TABLE(zesGetFabricPortProcAddrTable, zes_fabric_port_dditable_t, leave_empty)
EXPORT_TABLE(zesGetTemperatureProcAddrTable, zes_temperature_dditable_t,
             sysman_fill_temperature_table)
EXPORT_TABLE(zesGetPsuProcAddrTable, zes_psu_dditable_t, leave_empty)
EXPORT_TABLE(zesGetFanProcAddrTable, zes_fan_dditable_t, leave_empty)
EXPORT_TABLE(zesGetLedProcAddrTable, zes_led_dditable_t, leave_empty)
EXPORT_TABLE(zesGetRasProcAddrTable, zes_ras_dditable_t, sysman_fill_ras_table)
EXPORT_TABLE(zesGetDiagnosticsProcAddrTable, zes_diagnostics_dditable_t, leave_empty)
