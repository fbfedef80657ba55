#include "daemon/backend/cuda/sensors.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/backend/cuda/nvml.h"
#include "proto/base/text.h"

struct cuda_sensors {
    struct nvml_device *device;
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
    sensors->device = device;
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
