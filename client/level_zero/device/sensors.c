/*
 * Sysman's components: a device's memory as its tenant sees it, and the sensors that the daemon
 * reads. A sensor is listed only if it has a reading. Nothing can be controlled.
 */
#include <math.h>
#include <string.h>

#include "client/level_zero/base/lock.h"
#include "client/level_zero/device/discovery.h"
#include "proto/base/util.h"

static double reading_of(const xpud_device_usage *usage, enum sensor_kind kind)
{
    switch (kind) {
    case SENSOR_MEMORY:
        return (double)usage->free_bytes;
    case SENSOR_ENGINE:
        return usage->utilization;
    case SENSOR_POWER:
        return isnan(usage->joules) ? usage->watts : usage->joules;
    case SENSOR_TEMPERATURE:
        return usage->celsius;
    case SENSOR_MEMORY_TEMPERATURE:
        return usage->memory_celsius;
    case SENSOR_FREQUENCY:
        return usage->hertz;
    default:
        return usage->memory_hertz;
    }
}

/* Lists the sensors from `first` to `last`. `handles` is an array of any of Sysman's types. */
static ze_result_t list_sensors(zes_device_handle_t device, enum sensor_kind first,
                                enum sensor_kind last, uint32_t *count, void *handles)
{
    xpud_device_usage usage;
    ze_result_t result = handle_check(device, HANDLE_DEVICE, count);
    if (result == ZE_RESULT_SUCCESS)
        result = discovery_get_usage(device, &usage);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    struct sensor *present[SENSOR_KIND_COUNT];
    uint32_t present_count = 0;
    for (enum sensor_kind kind = first; kind <= last; kind++) {
        if (!isnan(reading_of(&usage, kind)))
            present[present_count++] = &device->sensors[kind];
    }
    uint32_t written = api_list(present_count, count, handles);
    if (written > 0)
        memcpy(handles, present, written * sizeof *present);
    return ZE_RESULT_SUCCESS;
}

/* Checks a query, and gets a usage in which the sensor has a reading. */
static ze_result_t read_sensor(const struct sensor *sensor, const void *answer,
                               xpud_device_usage *usage)
{
    ze_result_t result = handle_check(sensor, HANDLE_SENSOR, answer);
    if (result == ZE_RESULT_SUCCESS)
        result = discovery_get_usage(sensor->device, usage);
    if (result == ZE_RESULT_SUCCESS && isnan(reading_of(usage, sensor->kind)))
        return result_fail(ZE_RESULT_ERROR_NOT_AVAILABLE, "the daemon has no such reading now");
    return result;
}

/*
 * Sysman gives counters where the daemon has rates. This adds `rate` times the microseconds since
 * the last sample that the program saw, and gives the total with the time that it is for.
 */
static void integrate(struct sensor *sensor, double rate, uint64_t sampled_ns, uint64_t *total,
                      uint64_t *time_us)
{
    records_lock();
    if (sensor->total_at_ns > 0 && sampled_ns > sensor->total_at_ns)
        sensor->total += rate * (double)(sampled_ns - sensor->total_at_ns) / NS_PER_US;
    sensor->total_at_ns = MAX(sensor->total_at_ns, sampled_ns);
    *total = (uint64_t)sensor->total;
    *time_us = sensor->total_at_ns / NS_PER_US;
    records_unlock();
}

/* ---- Memory ---- */

ze_result_t zesDeviceEnumMemoryModules(zes_device_handle_t hDevice, uint32_t *pCount,
                                       zes_mem_handle_t *phMemory)
{
    return list_sensors(hDevice, SENSOR_MEMORY, SENSOR_MEMORY, pCount, phMemory);
}

ze_result_t zesMemoryGetProperties(zes_mem_handle_t hMemory, zes_mem_properties_t *pProperties)
{
    const struct sensor *sensor = (struct sensor *)hMemory;
    ze_result_t result = handle_check(sensor, HANDLE_SENSOR, pProperties);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    /* The type has no value for unknown. */
    API_FILL(pProperties, .type = ZES_MEM_TYPE_DDR,
             .location =
                 sensor->device->info->is_discrete ? ZES_MEM_LOC_DEVICE : ZES_MEM_LOC_SYSTEM,
             .physicalSize = sensor->device->info->properties->global_mem_size, .busWidth = -1,
             .numChannels = -1);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesMemoryGetState(zes_mem_handle_t hMemory, zes_mem_state_t *pState)
{
    xpud_device_usage usage;
    ze_result_t result = read_sensor((struct sensor *)hMemory, pState, &usage);
    if (result == ZE_RESULT_SUCCESS)
        API_FILL(pState, .health = ZES_MEM_HEALTH_UNKNOWN, .free = usage.free_bytes,
                 .size = usage.memory_bytes);
    return result;
}

/* ---- Engines ---- */

ze_result_t zesDeviceEnumEngineGroups(zes_device_handle_t hDevice, uint32_t *pCount,
                                      zes_engine_handle_t *phEngine)
{
    return list_sensors(hDevice, SENSOR_ENGINE, SENSOR_ENGINE, pCount, phEngine);
}

ze_result_t zesEngineGetProperties(zes_engine_handle_t hEngine,
                                   zes_engine_properties_t *pProperties)
{
    ze_result_t result = handle_check(hEngine, HANDLE_SENSOR, pProperties);
    if (result == ZE_RESULT_SUCCESS)
        API_FILL(pProperties, .type = ZES_ENGINE_GROUP_ALL);
    return result;
}

ze_result_t zesEngineGetActivity(zes_engine_handle_t hEngine, zes_engine_stats_t *pStats)
{
    struct sensor *sensor = (struct sensor *)hEngine;
    xpud_device_usage usage;
    ze_result_t result = read_sensor(sensor, pStats, &usage);
    if (result == ZE_RESULT_SUCCESS)
        integrate(sensor, usage.utilization, usage.sampled_ns, &pStats->activeTime,
                  &pStats->timestamp);
    return result;
}

/* ---- Power ---- */

ze_result_t zesDeviceEnumPowerDomains(zes_device_handle_t hDevice, uint32_t *pCount,
                                      zes_pwr_handle_t *phPower)
{
    return list_sensors(hDevice, SENSOR_POWER, SENSOR_POWER, pCount, phPower);
}

ze_result_t zesDeviceGetCardPowerDomain(zes_device_handle_t hDevice, zes_pwr_handle_t *phPower)
{
    uint32_t count = 1;
    ze_result_t result =
        phPower ? zesDeviceEnumPowerDomains(hDevice, &count, phPower) : result_null_pointer();
    if (result == ZE_RESULT_SUCCESS && count == 0)
        return result_fail(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, "the device has no power sensor");
    return result;
}

ze_result_t zesPowerGetProperties(zes_pwr_handle_t hPower, zes_power_properties_t *pProperties)
{
    ze_result_t result = handle_check(hPower, HANDLE_SENSOR, pProperties);
    if (result == ZE_RESULT_SUCCESS)
        API_FILL(pProperties, .defaultLimit = -1, .minLimit = -1, .maxLimit = -1);
    return result;
}

ze_result_t zesPowerGetEnergyCounter(zes_pwr_handle_t hPower, zes_power_energy_counter_t *pEnergy)
{
    struct sensor *sensor = (struct sensor *)hPower;
    xpud_device_usage usage;
    ze_result_t result = read_sensor(sensor, pEnergy, &usage);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    if (isnan(usage.joules))
        integrate(sensor, usage.watts, usage.sampled_ns, &pEnergy->energy, &pEnergy->timestamp);
    else
        *pEnergy = (zes_power_energy_counter_t){.energy = (uint64_t)(usage.joules * 1e6),
                                                .timestamp = usage.sampled_ns / NS_PER_US};
    return ZE_RESULT_SUCCESS;
}

/* ---- Temperatures ---- */

ze_result_t zesDeviceEnumTemperatureSensors(zes_device_handle_t hDevice, uint32_t *pCount,
                                            zes_temp_handle_t *phTemperature)
{
    return list_sensors(hDevice, SENSOR_TEMPERATURE, SENSOR_MEMORY_TEMPERATURE, pCount,
                        phTemperature);
}

ze_result_t zesTemperatureGetProperties(zes_temp_handle_t hTemperature,
                                        zes_temp_properties_t *pProperties)
{
    const struct sensor *sensor = (struct sensor *)hTemperature;
    ze_result_t result = handle_check(sensor, HANDLE_SENSOR, pProperties);
    if (result == ZE_RESULT_SUCCESS)
        API_FILL(pProperties, .type = sensor->kind == SENSOR_TEMPERATURE ? ZES_TEMP_SENSORS_GPU
                                                                         : ZES_TEMP_SENSORS_MEMORY);
    return result;
}

ze_result_t zesTemperatureGetState(zes_temp_handle_t hTemperature, double *pTemperature)
{
    const struct sensor *sensor = (struct sensor *)hTemperature;
    xpud_device_usage usage;
    ze_result_t result = read_sensor(sensor, pTemperature, &usage);
    if (result == ZE_RESULT_SUCCESS)
        *pTemperature = reading_of(&usage, sensor->kind);
    return result;
}

/* ---- Frequencies ---- */

ze_result_t zesDeviceEnumFrequencyDomains(zes_device_handle_t hDevice, uint32_t *pCount,
                                          zes_freq_handle_t *phFrequency)
{
    return list_sensors(hDevice, SENSOR_FREQUENCY, SENSOR_MEMORY_FREQUENCY, pCount, phFrequency);
}

ze_result_t zesFrequencyGetProperties(zes_freq_handle_t hFrequency,
                                      zes_freq_properties_t *pProperties)
{
    const struct sensor *sensor = (struct sensor *)hFrequency;
    ze_result_t result = handle_check(sensor, HANDLE_SENSOR, pProperties);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    if (sensor->kind == SENSOR_FREQUENCY)
        API_FILL(pProperties, .type = ZES_FREQ_DOMAIN_GPU,
                 .max = sensor->device->info->properties->max_clock_frequency);
    else
        API_FILL(pProperties, .type = ZES_FREQ_DOMAIN_MEMORY);
    return ZE_RESULT_SUCCESS;
}

/* A negative value stands for unknown. */
ze_result_t zesFrequencyGetState(zes_freq_handle_t hFrequency, zes_freq_state_t *pState)
{
    const struct sensor *sensor = (struct sensor *)hFrequency;
    xpud_device_usage usage;
    ze_result_t result = read_sensor(sensor, pState, &usage);
    if (result == ZE_RESULT_SUCCESS)
        API_FILL(pState, .currentVoltage = -1, .request = -1, .tdp = -1, .efficient = -1,
                 .actual = reading_of(&usage, sensor->kind) / 1e6);
    return result;
}
