#include "daemon/cpu_driver/base/knobs.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"
#include "proto/limits.h"

#define MAX_THREADS 4096

struct knobs knobs;

static const struct number {
    const char *name;
    uint64_t *value;
    uint64_t initial;
    uint64_t least;
    uint64_t most;
} numbers[] = {
    {"XPUD_CPU_TIMESTAMP_BITS", &knobs.timestamp_bits, 64, 1, 64},
    {"XPUD_CPU_TIMER_HZ", &knobs.timer_hz, NS_PER_S, 1, NS_PER_S},
    {"XPUD_CPU_TICK_OFFSET", &knobs.tick_offset, 0, 0, UINT64_MAX},
    {"XPUD_CPU_DISCRETE", &knobs.discrete, 0, 0, 1},
    {"XPUD_CPU_PLACES_MEMORY", &knobs.places_memory, 0, 0, 1},
    {"XPUD_CPU_MEMORY_BYTES", &knobs.memory_bytes, 0, 1, UINT64_MAX},
    {"XPUD_CPU_THREADS", &knobs.threads, 0, 1, MAX_THREADS},
    {"XPUD_CPU_MAX_FILL_PATTERN", &knobs.max_fill_pattern, LIMIT_PATTERN_BYTES, 1,
     LIMIT_PATTERN_BYTES},
    {"XPUD_CPU_LOSE_DEVICE_AFTER", &knobs.lose_device_after, UINT64_MAX, 0, UINT64_MAX},
};

static bool read_number(const struct number *number, struct failure *failure)
{
    *number->value = number->initial;
    const char *text = getenv(number->name);
    if (!text || !text[0])
        return true;

    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || *end || errno || value < number->least ||
        value > number->most)
        return fail(failure, INVALID_ARGUMENT,
                    "%s is '%s', not a whole number from %" PRIu64 " to %" PRIu64, number->name,
                    text, number->least, number->most);
    *number->value = value;
    return true;
}

static bool read_host_import(struct failure *failure)
{
    const char *text = getenv("XPUD_CPU_HOST_IMPORT");
    if (!text || !text[0] || strcmp(text, "extension") == 0)
        knobs.host_import = HOST_IMPORT_EXTENSION;
    else if (strcmp(text, "flag") == 0)
        knobs.host_import = HOST_IMPORT_FLAG;
    else if (strcmp(text, "none") == 0)
        knobs.host_import = HOST_IMPORT_NONE;
    else
        return fail(failure, INVALID_ARGUMENT,
                    "XPUD_CPU_HOST_IMPORT is '%s', not extension, flag or none", text);
    return true;
}

static bool read_sysman(struct failure *failure)
{
    const char *enabled = getenv("ZES_ENABLE_SYSMAN");
    knobs.sysman = enabled && strcmp(enabled, "1") == 0;
    const char *root = getenv("XPUD_CPU_SENSOR_ROOT");
    return snprintf(knobs.sensor_root, PATH_MAX, "%s", root ? root : "") < PATH_MAX ||
           fail(failure, INVALID_ARGUMENT, "XPUD_CPU_SENSOR_ROOT is longer than %d bytes",
                PATH_MAX - 1);
}

bool knobs_read(struct failure *failure)
{
    for (size_t i = 0; i < LENGTH(numbers); i++) {
        if (!read_number(&numbers[i], failure))
            return false;
    }
    return read_host_import(failure) && read_sysman(failure);
}
