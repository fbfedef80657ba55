#include "daemon/backend/readings.h"

#include <string.h>

/*
 * The largest plausible count. A double is exact up to here, and the all-ones value with which a
 * driver says "unknown" is far beyond it.
 */
#define MOST_COUNTED 0x1p53

const struct reading_kind reading_kinds[READING_COUNT] = {
    [READING_UTILIZATION] = {XPUD__SENSOR__SENSOR_UTILIZATION, "", 0, 1},
    [READING_MEMORY_USED] = {XPUD__SENSOR__SENSOR_MEMORY_USED, "", 0, MOST_COUNTED},
    [READING_MEMORY_SIZE] = {XPUD__SENSOR__SENSOR_MEMORY_SIZE, "", 1, MOST_COUNTED},
    [READING_POWER] = {XPUD__SENSOR__SENSOR_POWER, "", 0, 1e5},
    [READING_ENERGY] = {XPUD__SENSOR__SENSOR_ENERGY, "", 0, 1e13},
    [READING_GPU_TEMPERATURE] = {XPUD__SENSOR__SENSOR_TEMPERATURE, "gpu", -100, 200},
    [READING_MEMORY_TEMPERATURE] = {XPUD__SENSOR__SENSOR_TEMPERATURE, "memory", -100, 200},
    [READING_GPU_FREQUENCY] = {XPUD__SENSOR__SENSOR_FREQUENCY, "gpu", 0, 1e11},
    [READING_MEMORY_FREQUENCY] = {XPUD__SENSOR__SENSOR_FREQUENCY, "memory", 0, 1e11},
    [READING_CORRECTABLE_ERRORS] = {XPUD__SENSOR__SENSOR_ERRORS, "correctable", 0, MOST_COUNTED},
    [READING_UNCORRECTABLE_ERRORS] = {XPUD__SENSOR__SENSOR_ERRORS, "uncorrectable", 0,
                                      MOST_COUNTED},
};

void readings_set(struct readings *readings, enum reading reading, double value)
{
    /* NaN fails both comparisons. */
    if (value >= reading_kinds[reading].least && value <= reading_kinds[reading].most) {
        readings->present[reading] = true;
        readings->values[reading] = value;
    }
}

void readings_from_messages(struct readings *readings, Xpud__Reading *const *messages, size_t count)
{
    *readings = (struct readings){0};
    for (size_t i = 0; i < count; i++) {
        for (enum reading reading = 0; reading < READING_COUNT; reading++) {
            if (messages[i]->sensor == reading_kinds[reading].sensor &&
                strcmp(messages[i]->part, reading_kinds[reading].part) == 0)
                readings_set(readings, reading, messages[i]->value);
        }
    }
}

size_t readings_to_messages(const struct readings *readings, struct reading_messages *messages)
{
    size_t count = 0;
    for (enum reading reading = 0; reading < READING_COUNT; reading++) {
        if (!readings->present[reading])
            continue;
        Xpud__Reading *message = &messages->items[count];
        xpud__reading__init(message);
        message->sensor = reading_kinds[reading].sensor;
        message->part = (char *)reading_kinds[reading].part;
        message->value = readings->values[reading];
        messages->list[count++] = message;
    }
    return count;
}
