/*
 * The types of the keys of [limits]. The table in schema.c gives each key its type and its field of
 * `struct limits`, which is all that reading it, inheriting it and `xpuctl limits` need.
 */
#pragma once

#include "daemon/config/config.h"

struct limit_type {
    bool (*read)(char *text, void *field, struct failure *failure);
    /* Sets the unit and the value, which may point into the field. */
    void (*describe)(const void *field, Xpud__Limit *limit);
    /* NULL if copying the field's bytes is enough. */
    bool (*copy)(void *field, const void *from, struct failure *failure);
};

extern const struct limit_type limit_type_count;   /* uint64_t */
extern const struct limit_type limit_type_timeout; /* uint64_t, in nanoseconds */
extern const struct limit_type limit_type_switch;  /* bool */
extern const struct limit_type limit_type_memory;  /* memory_bytes, with its memory_percent */
extern const struct limit_type limit_type_devices; /* struct device_set */
extern const struct limit_type limit_type_weight;  /* uint32_t */
extern const struct limit_type limit_type_share;   /* double, in percent */
extern const struct limit_type limit_type_class;   /* bool, true for urgent */
