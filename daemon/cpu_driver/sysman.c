#include "daemon/cpu_driver/sysman.h"

#include <errno.h>
#include <stdio.h>

#include "daemon/cpu_driver/base/knobs.h"
#include "daemon/cpu_driver/device.h"
#include "daemon/cpu_driver/sensors/host_sensors.h"
#include "proto/base/util.h"

/* Their addresses are the handles. The other kinds have one component each, so they share one. */
static const zes_ras_error_type_t error_sets[] = {ZES_RAS_ERROR_TYPE_CORRECTABLE,
                                                  ZES_RAS_ERROR_TYPE_UNCORRECTABLE};
static const char only_component;

static ze_result_t result_of(int error)
{
    if (error == EACCES || error == EPERM)
        return ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS;
    return error ? ZE_RESULT_ERROR_NOT_AVAILABLE : ZE_RESULT_SUCCESS;
}

static ze_result_t enabled(void)
{
    return knobs.sysman ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNINITIALIZED;
}

static ze_result_t get_device_properties(zes_device_handle_t device, zes_device_properties_t *out)
{
    if (!knobs.sysman)
        return enabled();
    *out = (zes_device_properties_t){
        .stype = out->stype,
        .pNext = out->pNext,
        .core.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES,
        .serialNumber = "unknown",
        .boardNumber = "unknown",
        .brandName = "unknown",
        .vendorName = "unknown",
        .driverVersion = "unknown",
    };
    ze_device_dditable_t core;
    device_fill_table(&core);
    ze_result_t result = core.pfnGetProperties(device, &out->core);
    snprintf(out->modelName, sizeof out->modelName, "%s", out->core.name);
    return result;
}

/* ---- Activity ---- */

static ze_result_t list_engines(UNUSED zes_device_handle_t device, uint32_t *count,
                                zes_engine_handle_t *handles)
{
    if (knobs.sysman && api_list(1, count, handles))
        handles[0] = (zes_engine_handle_t)&only_component;
    return enabled();
}

static ze_result_t get_engine_properties(UNUSED zes_engine_handle_t engine,
                                         zes_engine_properties_t *out)
{
    *out = (zes_engine_properties_t){
        .stype = out->stype, .pNext = out->pNext, .type = ZES_ENGINE_GROUP_ALL};
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_activity(UNUSED zes_engine_handle_t engine, zes_engine_stats_t *out)
{
    return result_of(host_read_activity(&out->activeTime, &out->timestamp));
}

/* ---- Memory ---- */

static ze_result_t list_memory(UNUSED zes_device_handle_t device, uint32_t *count,
                               zes_mem_handle_t *handles)
{
    if (knobs.sysman && api_list(1, count, handles))
        handles[0] = (zes_mem_handle_t)&only_component;
    return enabled();
}

static ze_result_t get_memory_properties(UNUSED zes_mem_handle_t memory, zes_mem_properties_t *out)
{
    *out = (zes_mem_properties_t){
        .stype = out->stype,
        .pNext = out->pNext,
        .type = ZES_MEM_TYPE_DDR,
        .location = ZES_MEM_LOC_SYSTEM,
        .busWidth = -1,
        .numChannels = -1,
    };
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_memory_state(UNUSED zes_mem_handle_t memory, zes_mem_state_t *out)
{
    out->health = ZES_MEM_HEALTH_UNKNOWN;
    return result_of(host_read_memory(&out->free, &out->size));
}

/* ---- Power ---- */

static ze_result_t list_power_domains(UNUSED zes_device_handle_t device, uint32_t *count,
                                      zes_pwr_handle_t *handles)
{
    if (knobs.sysman && api_list(1, count, handles))
        handles[0] = (zes_pwr_handle_t)&only_component;
    return enabled();
}

static ze_result_t get_power_properties(UNUSED zes_pwr_handle_t domain, zes_power_properties_t *out)
{
    *out = (zes_power_properties_t){.stype = out->stype,
                                    .pNext = out->pNext,
                                    .defaultLimit = -1,
                                    .minLimit = -1,
                                    .maxLimit = -1};
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_energy(UNUSED zes_pwr_handle_t domain, zes_power_energy_counter_t *out)
{
    int error = host_read_energy(&out->energy);
    out->timestamp = monotonic_ns() / NS_PER_US;
    return result_of(error);
}

/* ---- Temperature. The processor is this device's "GPU". ---- */

static ze_result_t list_temperatures(UNUSED zes_device_handle_t device, uint32_t *count,
                                     zes_temp_handle_t *handles)
{
    if (knobs.sysman && api_list(1, count, handles))
        handles[0] = (zes_temp_handle_t)&only_component;
    return enabled();
}

static ze_result_t get_temperature_properties(UNUSED zes_temp_handle_t sensor,
                                              zes_temp_properties_t *out)
{
    *out = (zes_temp_properties_t){
        .stype = out->stype, .pNext = out->pNext, .type = ZES_TEMP_SENSORS_GPU};
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_temperature(UNUSED zes_temp_handle_t sensor, double *celsius)
{
    return result_of(host_read_temperature(celsius));
}

/* ---- Clock ---- */

static ze_result_t list_clocks(UNUSED zes_device_handle_t device, uint32_t *count,
                               zes_freq_handle_t *handles)
{
    if (knobs.sysman && api_list(1, count, handles))
        handles[0] = (zes_freq_handle_t)&only_component;
    return enabled();
}

static ze_result_t get_clock_properties(UNUSED zes_freq_handle_t domain, zes_freq_properties_t *out)
{
    *out = (zes_freq_properties_t){
        .stype = out->stype, .pNext = out->pNext, .type = ZES_FREQ_DOMAIN_GPU};
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_clock_state(UNUSED zes_freq_handle_t domain, zes_freq_state_t *out)
{
    *out = (zes_freq_state_t){
        .stype = out->stype,
        .pNext = out->pNext,
        .currentVoltage = -1,
        .request = -1,
        .tdp = -1,
        .efficient = -1,
        .actual = -1,
    };
    return result_of(host_read_frequency(&out->actual));
}

/* ---- Errors ---- */

static ze_result_t list_error_sets(UNUSED zes_device_handle_t device, uint32_t *count,
                                   zes_ras_handle_t *handles)
{
    uint32_t written = knobs.sysman ? api_list(LENGTH(error_sets), count, handles) : 0;
    for (uint32_t i = 0; i < written; i++)
        handles[i] = (zes_ras_handle_t)&error_sets[i];
    return enabled();
}

static ze_result_t get_error_properties(zes_ras_handle_t set, zes_ras_properties_t *out)
{
    *out = (zes_ras_properties_t){
        .stype = out->stype, .pNext = out->pNext, .type = *(const zes_ras_error_type_t *)set};
    return ZE_RESULT_SUCCESS;
}

static ze_result_t get_errors(zes_ras_handle_t set, ze_bool_t clear, zes_ras_state_t *out)
{
    if (clear)
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    *out = (zes_ras_state_t){.stype = out->stype, .pNext = out->pNext};
    bool correctable = *(const zes_ras_error_type_t *)set == ZES_RAS_ERROR_TYPE_CORRECTABLE;
    return result_of(
        host_read_errors(correctable, &out->category[ZES_RAS_ERROR_CAT_NON_COMPUTE_ERRORS]));
}

void sysman_fill_device_table(zes_device_dditable_t *table)
{
    table->pfnGetProperties = get_device_properties;
    table->pfnEnumEngineGroups = list_engines;
    table->pfnEnumMemoryModules = list_memory;
    table->pfnEnumPowerDomains = list_power_domains;
    table->pfnEnumTemperatureSensors = list_temperatures;
    table->pfnEnumFrequencyDomains = list_clocks;
    table->pfnEnumRasErrorSets = list_error_sets;
}

void sysman_fill_engine_table(zes_engine_dditable_t *table)
{
    table->pfnGetProperties = get_engine_properties;
    table->pfnGetActivity = get_activity;
}

void sysman_fill_memory_table(zes_memory_dditable_t *table)
{
    table->pfnGetProperties = get_memory_properties;
    table->pfnGetState = get_memory_state;
}

void sysman_fill_power_table(zes_power_dditable_t *table)
{
    table->pfnGetProperties = get_power_properties;
    table->pfnGetEnergyCounter = get_energy;
}

void sysman_fill_temperature_table(zes_temperature_dditable_t *table)
{
    table->pfnGetProperties = get_temperature_properties;
    table->pfnGetState = get_temperature;
}

void sysman_fill_frequency_table(zes_frequency_dditable_t *table)
{
    table->pfnGetProperties = get_clock_properties;
    table->pfnGetState = get_clock_state;
}

void sysman_fill_ras_table(zes_ras_dditable_t *table)
{
    table->pfnGetProperties = get_error_properties;
    table->pfnGetState = get_errors;
}
