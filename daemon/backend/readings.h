/* What one device's sensors read at one moment. Each reading is plausible, or it is absent. */
#pragma once

#include <stdbool.h>

#include "proto/xpud.pb-c.h"

/* The parts of one sensor are neighbours. */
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

struct reading_kind {
    Xpud__Sensor sensor;
    const char *part;
    double least;
    double most;
};

extern const struct reading_kind reading_kinds[READING_COUNT];

/* All zero is none. The units are those of Sensor in proto/xpud.proto. */
struct readings {
    bool present[READING_COUNT];
    double values[READING_COUNT];
};

/* Ignores a value that no working sensor gives. */
void readings_set(struct readings *readings, enum reading reading, double value);

/* Replaces all of `readings` with those of a peer's messages that are known and plausible. */
void readings_from_messages(struct readings *readings, Xpud__Reading *const *messages,
                            size_t count);

/* Storage for a repeated field. It points into itself, so it must not be moved. */
struct reading_messages {
    Xpud__Reading *list[READING_COUNT];
    Xpud__Reading items[READING_COUNT];
};

/* Returns the length of `messages->list`. */
size_t readings_to_messages(const struct readings *readings, struct reading_messages *messages);
