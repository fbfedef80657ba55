/* What one device's sensors read at one moment. Each reading is plausible, or it is absent. */
#pragma once

#include <stdbool.h>

#include "proto/xpud.pb-c.h"

/* Readings of one sensor, such as the two temperatures, must stay next to each other. */
enum reading {
    READING_UTILIZATION,
    READING_MEMORY_USED,
    READING_MEMORY_SIZE,
    READING_POWER,
    READING_ENERGY,
    READING_GPU_TEMPERATURE,
    READING_MEMORY_TEMPERATURE,
    READING_GPU_FREQUENCY,
    READING_MEMORY_FREQUENCY,
    READING_CORRECTABLE_ERRORS,
    READING_UNCORRECTABLE_ERRORS,
    READING_COUNT,
};

/* How the protocol names a reading, and the range in which its value is plausible. */
struct reading_kind {
    Xpud__Sensor sensor;
    const char *part;
    double least;
    double most;
};

extern const struct reading_kind reading_kinds[READING_COUNT];

/* A zeroed struct has no readings. The units are those of Sensor in proto/xpud.proto. */
struct readings {
    bool present[READING_COUNT];
    double values[READING_COUNT];
};

/* Stores a reading, unless the value is outside the range that a working sensor gives. */
void readings_set(struct readings *readings, enum reading reading, double value);

/* Replaces all of `readings` with those of a peer's messages that are known and plausible. */
void readings_from_messages(struct readings *readings, Xpud__Reading *const *messages,
                            size_t count);

/*
 * Storage for readings as a repeated protobuf field. `list` points into `items`, so the struct must
 * not be moved.
 */
struct reading_messages {
    Xpud__Reading *list[READING_COUNT];
    Xpud__Reading items[READING_COUNT];
};

/* Fills `messages` with the readings that are present, and returns how many there are. */
size_t readings_to_messages(const struct readings *readings, struct reading_messages *messages);
