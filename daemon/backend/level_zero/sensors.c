/*
 * A component that cannot be read gives NaN, which makes the combined reading NaN too, and so
 * absent. A sum that left out one tile would be wrong, and a missing reading is better than that.
 */
#include "daemon/backend/level_zero/sensors.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/backend/level_zero/components.h"
#include "daemon/log/log.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

struct level_zero_sensors {
    struct sysman_device device;
    struct components components;
};

/* Intel's driver leaves out an engine whose counter it cannot open, or else refuses to read it. */
static bool can_read_utilization(const struct components *components)
{
    const struct component_set *engines = &components->sets[READING_UTILIZATION];
    if (engines->count == 0)
        engines = &components->single_engines;
    zes_engine_stats_t stats;
    return engines->count > 0 &&
           zesEngineGetActivity(engines->items[0].handle, &stats) == ZE_RESULT_SUCCESS;
}

struct level_zero_sensors *level_zero_sensors_open(const uint8_t uuid[UUID_BYTES],
                                                   struct failure *failure)
{
    struct sysman_device device;
    if (!sysman_find(uuid, &device, failure))
        return NULL;
    struct level_zero_sensors *sensors = calloc(1, sizeof *sensors);
    if (!sensors) {
        fail_no_memory(failure);
        return NULL;
    }
    sensors->device = device;
    if (!components_find(&sensors->components, &device)) {
        fail(failure, NOT_AVAILABLE, "Sysman offers this user no sensor of device %s",
             text_uuid(uuid).text);
        free(sensors);
        return NULL;
    }
    if (!can_read_utilization(&sensors->components))
        log_info("Sysman gives no utilization of device %s; on an Intel GPU that takes "
                 "CAP_PERFMON and the system call perf_event_open",
                 text_uuid(uuid).text);
    return sensors;
}

void level_zero_sensors_close(struct level_zero_sensors *sensors)
{
    free(sensors);
}

/*
 * Returns a counter's increase per microsecond since the last call. Returns NaN if the counter went
 * back, which means that it has wrapped or been reset.
 */
static double counter_rate(struct component *component, bool is_read, uint64_t count,
                           uint64_t now_us)
{
    double result = NAN;
    if (is_read && component->has_last && count >= component->last_count &&
        now_us > component->last_us)
        result = (double)(count - component->last_count) / (double)(now_us - component->last_us);
    component->has_last = is_read;
    component->last_count = count;
    component->last_us = now_us;
    return result;
}

/*
 * The share of time that an engine was busy, capped at 1: its active time and its timestamp are not
 * read at the same instant, so it can seem over 100%.
 */
static double read_activity(struct component *engine)
{
    zes_engine_stats_t stats = {0};
    bool is_read = zesEngineGetActivity(engine->handle, &stats) == ZE_RESULT_SUCCESS;
    double share = counter_rate(engine, is_read, stats.activeTime, stats.timestamp);
    return share > 1 ? 1 : share;
}

/* Zero is how Intel's driver reports a sensor that it cannot reach. */
static double read_celsius(struct component *sensor)
{
    double celsius = 0;
    bool is_read = zesTemperatureGetState(sensor->handle, &celsius) == ZE_RESULT_SUCCESS;
    return is_read && celsius != 0 ? celsius : NAN;
}

static double read_hertz(struct component *domain)
{
    zes_freq_state_t state = {.stype = ZES_STRUCTURE_TYPE_FREQ_STATE, .actual = -1};
    bool is_read = zesFrequencyGetState(domain->handle, &state) == ZE_RESULT_SUCCESS;
    return is_read && state.actual >= 0 ? round(state.actual * 1e6) : NAN;
}

static double read_errors(struct component *set)
{
    zes_ras_state_t state = {.stype = ZES_STRUCTURE_TYPE_RAS_STATE};
    if (zesRasGetState(set->handle, false, &state) != ZE_RESULT_SUCCESS)
        return NAN;
    double count = 0;
    for (size_t i = 0; i < LENGTH(state.category); i++)
        count += (double)state.category[i];
    return count;
}

typedef double read_fn(struct component *component);

static double sum_of(struct component_set *set, read_fn *read_one)
{
    double total = set->count ? 0 : NAN;
    for (size_t i = 0; i < set->count; i++)
        total += read_one(&set->items[i]);
    return total;
}

static double mean_of(struct component_set *set, read_fn *read_one)
{
    return set->count ? sum_of(set, read_one) / (double)set->count : NAN;
}

static double highest_of(struct component_set *set, read_fn *read_one)
{
    double most = set->count ? -INFINITY : NAN;
    for (size_t i = 0; i < set->count; i++) {
        double value = read_one(&set->items[i]);
        if (isnan(value) || value > most)
            most = value;
    }
    return most;
}

static void read_memory(const struct component_set *set, struct readings *readings)
{
    double size = 0;
    double used = 0;
    for (size_t i = 0; i < set->count; i++) {
        zes_mem_state_t state = {.stype = ZES_STRUCTURE_TYPE_MEM_STATE};
        if (zesMemoryGetState(set->items[i].handle, &state) != ZE_RESULT_SUCCESS)
            return;
        size += (double)state.size;
        /* The kernel tells a process without CAP_PERFMON that all memory is free. */
        used += state.free < state.size ? (double)(state.size - state.free) : NAN;
    }
    if (set->count) {
        readings_set(readings, READING_MEMORY_SIZE, size);
        readings_set(readings, READING_MEMORY_USED, used);
    }
}

static void read_power(struct component_set *set, struct readings *readings)
{
    double joules = 0;
    double watts = 0;
    for (size_t i = 0; i < set->count; i++) {
        zes_power_energy_counter_t counter = {0};
        ze_result_t result = zesPowerGetEnergyCounter(set->items[i].handle, &counter);
        bool is_read = result == ZE_RESULT_SUCCESS && counter.energy > 0;
        joules += is_read ? (double)counter.energy / 1e6 : NAN;
        watts += counter_rate(&set->items[i], is_read, counter.energy, counter.timestamp);
    }
    if (set->count) {
        readings_set(readings, READING_ENERGY, joules);
        readings_set(readings, READING_POWER, watts);
    }
}

void level_zero_sensors_read(struct level_zero_sensors *sensors, struct readings *readings)
{
    static const struct {
        enum reading reading;
        double (*combine)(struct component_set *set, read_fn *read_one);
        read_fn *read_one;
    } plain[] = {
        {READING_UTILIZATION, mean_of, read_activity},
        {READING_GPU_TEMPERATURE, highest_of, read_celsius},
        {READING_MEMORY_TEMPERATURE, highest_of, read_celsius},
        {READING_GPU_FREQUENCY, mean_of, read_hertz},
        {READING_MEMORY_FREQUENCY, mean_of, read_hertz},
        {READING_CORRECTABLE_ERRORS, sum_of, read_errors},
        {READING_UNCORRECTABLE_ERRORS, sum_of, read_errors},
    };
    struct component_set *sets = sensors->components.sets;
    for (size_t i = 0; i < LENGTH(plain); i++)
        readings_set(readings, plain[i].reading,
                     plain[i].combine(&sets[plain[i].reading], plain[i].read_one));
    if (sets[READING_UTILIZATION].count == 0)
        readings_set(readings, READING_UTILIZATION,
                     highest_of(&sensors->components.single_engines, read_activity));
    read_memory(&sets[READING_MEMORY_SIZE], readings);
    read_power(&sets[READING_ENERGY], readings);
}

/* Sysman lists processes for a whole card, so a tile has no list. It gives no utilization. */
bool level_zero_sensors_list_processes(struct level_zero_sensors *sensors,
                                       struct driver_processes *processes)
{
    static zes_process_state_t states[LIMIT_DEVICE_PROCESSES];
    uint32_t count = LENGTH(states);
    for (size_t i = 0; i < count; i++)
        states[i] = (zes_process_state_t){.stype = ZES_STRUCTURE_TYPE_PROCESS_STATE};
    if (sensors->device.is_tile ||
        zesDeviceProcessesGetState(sensors->device.handle, &count, states) != ZE_RESULT_SUCCESS ||
        count > LENGTH(states))
        return false;
    processes->count = 0;
    for (size_t i = 0; i < count; i++) {
        /* A process that has only opened the device, as any monitor does, is not using it. */
        if (states[i].memSize > 0 || states[i].sharedSize > 0 || states[i].engines != 0)
            processes->all[processes->count++] = (struct driver_process){
                .pid = states[i].processId, .has_memory = true, .memory_bytes = states[i].memSize};
    }
    return true;
}
