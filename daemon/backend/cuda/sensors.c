#include "daemon/backend/cuda/sensors.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/backend/cuda/nvml.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

struct cuda_sensors {
    struct nvml_device *device;
    uint64_t processes_read_us; /* Unix time */
};

static int find_device(const char *prefix, const uint8_t uuid[UUID_BYTES],
                       struct nvml_device **device)
{
    char name[64];
    snprintf(name, sizeof name, "%s-%s", prefix, text_uuid(uuid).text);
    return nvml.find_device(name, device);
}

/*
 * Finds the device by UUID, because NVML numbers devices differently from CUDA and ignores
 * CUDA_VISIBLE_DEVICES.
 */
struct cuda_sensors *cuda_sensors_open(const uint8_t uuid[UUID_BYTES], struct failure *failure)
{
    if (!nvml_load(failure))
        return NULL;
    struct nvml_device *device;
    int result = find_device("GPU", uuid, &device);
    if (result != NVML_OK && find_device("MIG", uuid, &device) != NVML_OK) {
        fail(failure, NOT_AVAILABLE, "NVML cannot open device %s: %s", text_uuid(uuid).text,
             nvml.error_text(result));
        return NULL;
    }
    struct cuda_sensors *sensors = malloc(sizeof *sensors);
    if (!sensors) {
        fail_no_memory(failure);
        return NULL;
    }
    *sensors = (struct cuda_sensors){device, (unix_ns() - NS_PER_S) / NS_PER_US};
    return sensors;
}

void cuda_sensors_close(struct cuda_sensors *sensors)
{
    free(sensors);
}

/*
 * Prefers NVML's v2 call. The v1 call counts the driver's own reserve as used, unlike nvidia-smi.
 */
static void read_memory(struct nvml_device *device, struct readings *readings)
{
    struct nvml_memory_v2 v2 = {.version = NVML_MEMORY_V2};
    struct nvml_memory_v1 v1;
    if (nvml.memory_v2 && nvml.memory_v2(device, &v2) == NVML_OK) {
        readings_set(readings, READING_MEMORY_USED, (double)v2.used);
        readings_set(readings, READING_MEMORY_SIZE, (double)v2.total);
    } else if (nvml.memory_v1 && nvml.memory_v1(device, &v1) == NVML_OK) {
        readings_set(readings, READING_MEMORY_USED, (double)v1.used);
        readings_set(readings, READING_MEMORY_SIZE, (double)v1.total);
    }
}

static double field_value(const struct nvml_field *field)
{
    switch (field->type) {
    case NVML_DOUBLE:
        return field->value.real;
    case NVML_UINT:
        return field->value.u32;
    case NVML_ULONG:
    case NVML_ULONG_LONG:
        return (double)field->value.u64;
    case NVML_LONG_LONG:
        return (double)field->value.i64;
    case NVML_INT:
        return field->value.i32;
    default:
        return NAN;
    }
}

static void read_temperatures(struct nvml_device *device, struct readings *readings)
{
    uint32_t celsius;
    if (nvml.temperature && nvml.temperature(device, NVML_SENSOR_DIE, &celsius) == NVML_OK)
        readings_set(readings, READING_GPU_TEMPERATURE, celsius);

    /* A card whose memory has no sensor may answer with a zero. */
    struct nvml_field field = {.id = NVML_FIELD_MEMORY_TEMPERATURE};
    if (nvml.fields && nvml.fields(device, 1, &field) == NVML_OK && field.result == NVML_OK &&
        field_value(&field) != 0)
        readings_set(readings, READING_MEMORY_TEMPERATURE, field_value(&field));
}

static void read_clock(struct nvml_device *device, int clock, struct readings *readings,
                       enum reading reading)
{
    uint32_t megahertz;
    if (nvml.clock && nvml.clock(device, clock, &megahertz) == NVML_OK)
        readings_set(readings, reading, megahertz * 1e6);
}

static void read_errors(struct nvml_device *device, int kind, struct readings *readings,
                        enum reading reading)
{
    uint64_t count;
    if (nvml.ecc_errors && nvml.ecc_errors(device, kind, NVML_SINCE_DRIVER_LOAD, &count) == NVML_OK)
        readings_set(readings, reading, (double)count);
}

void cuda_sensors_read(struct cuda_sensors *sensors, struct readings *readings)
{
    struct nvml_device *device = sensors->device;
    struct nvml_utilization utilization;
    uint32_t milliwatts;
    uint64_t millijoules;
    if (nvml.utilization && nvml.utilization(device, &utilization) == NVML_OK)
        readings_set(readings, READING_UTILIZATION, utilization.kernels_percent / 100.0);
    if (nvml.power && nvml.power(device, &milliwatts) == NVML_OK)
        readings_set(readings, READING_POWER, milliwatts / 1e3);
    if (nvml.energy && nvml.energy(device, &millijoules) == NVML_OK)
        readings_set(readings, READING_ENERGY, (double)millijoules / 1e3);
    read_memory(device, readings);
    read_temperatures(device, readings);
    read_clock(device, NVML_CLOCK_OF_GRAPHICS, readings, READING_GPU_FREQUENCY);
    read_clock(device, NVML_CLOCK_OF_MEMORY, readings, READING_MEMORY_FREQUENCY);
    read_errors(device, NVML_ERRORS_CORRECTED, readings, READING_CORRECTABLE_ERRORS);
    read_errors(device, NVML_ERRORS_UNCORRECTED, readings, READING_UNCORRECTABLE_ERRORS);
}

/* ---- Processes ---- */

static bool is_among_first(const struct driver_processes *processes, size_t count, uint32_t pid)
{
    for (size_t i = 0; i < count; i++) {
        if (processes->all[i].pid == pid)
            return true;
    }
    return false;
}

/* Adds one of NVML's lists. A process that computes and draws is in both, with all its memory. */
static bool add_processes(struct nvml_device *device, nvml_processes_fn *list,
                          struct driver_processes *processes)
{
    static struct nvml_process found[LIMIT_DEVICE_PROCESSES];
    const size_t earlier = processes->count;
    uint32_t count = LENGTH(found);
    if (!list || list(device, &count, found) != NVML_OK || count > LENGTH(found))
        return false;
    for (size_t i = 0; i < count && processes->count < LENGTH(processes->all); i++) {
        bool has_memory = found[i].memory_bytes != NVML_NO_VALUE;
        if (!is_among_first(processes, earlier, found[i].pid))
            processes->all[processes->count++] = (struct driver_process){
                .pid = found[i].pid,
                .has_memory = has_memory,
                .memory_bytes = has_memory ? found[i].memory_bytes : 0,
            };
    }
    return true;
}

/*
 * NVML has no sample of a process that was idle. If no sample names any listed process, the two
 * calls may number processes differently, and so nothing is known.
 */
static void add_utilization(struct cuda_sensors *sensors, struct driver_processes *processes)
{
    static struct nvml_process_sample samples[LIMIT_DEVICE_PROCESSES];
    const uint64_t after_us = sensors->processes_read_us;
    sensors->processes_read_us = unix_ns() / NS_PER_US;
    if (!nvml.process_samples || processes->count == 0)
        return;
    uint32_t count = LENGTH(samples);
    int result = nvml.process_samples(sensors->device, samples, &count, after_us);
    if (result == NVML_NOT_FOUND)
        count = 0;
    else if (result != NVML_OK || count > LENGTH(samples))
        return;

    bool is_known = count == 0;
    for (size_t i = 0; i < processes->count; i++) {
        double percent = 0;
        unsigned matches = 0;
        for (size_t j = 0; j < count; j++) {
            if (samples[j].pid == processes->all[i].pid && samples[j].kernels_percent <= 100) {
                percent += samples[j].kernels_percent;
                matches++;
            }
        }
        processes->all[i].utilization = matches ? percent / matches / 100 : 0;
        is_known |= matches > 0;
    }
    for (size_t i = 0; i < processes->count; i++)
        processes->all[i].has_utilization = is_known;
}

bool cuda_sensors_list_processes(struct cuda_sensors *sensors, struct driver_processes *processes)
{
    processes->count = 0;
    if (!add_processes(sensors->device, nvml.compute_processes, processes))
        return false;
    add_processes(sensors->device, nvml.graphics_processes, processes);
    add_utilization(sensors, processes);
    return true;
}
