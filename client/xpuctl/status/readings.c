#include "client/xpuctl/status/readings.h"

#include <string.h>

#include "proto/base/util.h"

/* A bound above any real reading. It keeps infinity and NaN out of JSON, and sizes in 64 bits. */
#define LARGEST_VALUE 1e19

static const struct sensor_info {
    const char *name;
    double scale; /* to the unit of tables */
    const char *unit;
} sensors[] = {
    [XPUD__SENSOR__SENSOR_UTILIZATION] = {"utilization_ratio", 100, "%"},
    [XPUD__SENSOR__SENSOR_MEMORY_USED] = {"memory_used_bytes", 1, " B"},
    [XPUD__SENSOR__SENSOR_MEMORY_SIZE] = {"memory_size_bytes", 1, " B"},
    [XPUD__SENSOR__SENSOR_POWER] = {"power_watts", 1, " W"},
    [XPUD__SENSOR__SENSOR_ENERGY] = {"energy_joules", 1, " J"},
    [XPUD__SENSOR__SENSOR_TEMPERATURE] = {"temperature_celsius", 1, " C"},
    [XPUD__SENSOR__SENSOR_FREQUENCY] = {"frequency_hertz", 1e-6, " MHz"},
    [XPUD__SENSOR__SENSOR_ERRORS] = {"errors", 1, ""},
};

/* Whether a reading is in range, and of a known sensor: a later daemon may have more sensors. */
static bool is_usable(const Xpud__Reading *reading)
{
    return (size_t)reading->sensor < LENGTH(sensors) && sensors[reading->sensor].name &&
           reading->value > -LARGEST_VALUE && reading->value < LARGEST_VALUE;
}

const Xpud__Reading *reading_find(const Xpud__Device *device, Xpud__Sensor sensor, const char *part)
{
    for (size_t i = 0; i < device->n_readings; i++) {
        const Xpud__Reading *reading = device->readings[i];
        if (reading->sensor == sensor && strcmp(reading->part, part) == 0 && is_usable(reading))
            return reading;
    }
    return NULL;
}

struct short_text reading_text(const Xpud__Device *device, Xpud__Sensor sensor)
{
    struct short_text out = {""};
    const Xpud__Reading *reading = reading_find(device, sensor, "gpu");
    if (!reading)
        reading = reading_find(device, sensor, "");
    if (reading)
        snprintf(out.text, sizeof out.text, "%.0f%s", reading->value * sensors[sensor].scale,
                 sensors[sensor].unit);
    return out;
}

static struct short_text bytes_text(const Xpud__Reading *reading)
{
    bool known = reading && reading->value >= 0;
    return known ? text_bytes((uint64_t)reading->value) : (struct short_text){"-"};
}

struct short_text reading_memory_text(const Xpud__Device *device)
{
    const Xpud__Reading *size = reading_find(device, XPUD__SENSOR__SENSOR_MEMORY_SIZE, "");
    struct short_text whole = bytes_text(size);
    if (!size && device->properties)
        whole = text_bytes(device->properties->global_mem_size);
    struct short_text out;
    snprintf(out.text, sizeof out.text, "%s / %s",
             bytes_text(reading_find(device, XPUD__SENSOR__SENSOR_MEMORY_USED, "")).text,
             whole.text);
    return out;
}

json_t *readings_json(const Xpud__Device *device)
{
    json_t *list = json_array();
    for (size_t i = 0; i < device->n_readings; i++) {
        const Xpud__Reading *reading = device->readings[i];
        if (!is_usable(reading))
            continue;
        struct json_member members[] = {
            {"sensor", json_text(sensors[reading->sensor].name)},
            {"part", json_text_or_null(reading->part)},
            {"value", json_real(reading->value)},
        };
        list = json_append(list, json_members(members, LENGTH(members)));
    }
    return list;
}
