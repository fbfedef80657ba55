#include "daemon/compiler/arguments.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/tools/compile.h"
#include "proto/base/text.h"
#include "proto/base/util.h"

const char compile_usage[] =
    "usage: xpud-compile --bundle | --spare\n"
    "       xpud-compile DEVICE [--lazy | --kernel INDEX[,INDEX]...] [--only-cached]\n"
    "       xpud-compile DEVICE --binary [--portable | --of-module] [--only-cached]\n"
    "DEVICE is --driver NAME --device UUID --device-version TEXT --cache-dir DIR [--no-double].\n"
    "Each takes --time-limit SECONDS and --memory-limit BYTES, and needs descriptors 3, 4 and\n"
    "5. xpud and xpuctl run this program; to make a bundle, use xpuctl build.\n";

/* Each is a bit of the set of options that were given. */
enum option_bit {
    BUNDLE = 1 << 0,
    BINARY = 1 << 1,
    PORTABLE = 1 << 2,
    OF_MODULE = 1 << 3,
    LAZY = 1 << 4,
    KERNEL = 1 << 5,
    ONLY_CACHED = 1 << 6,
    DRIVER = 1 << 7,
    UUID = 1 << 8,
    VERSION = 1 << 9,
    NO_DOUBLE = 1 << 10,
    CACHE_DIR = 1 << 11,
    TIME_LIMIT = 1 << 12,
    MEMORY_LIMIT = 1 << 13,
    SPARE = 1 << 14,
};

#define DEVICE (DRIVER | UUID | VERSION | CACHE_DIR)
#define SETTINGS (DEVICE | NO_DOUBLE | ONLY_CACHED)

static const struct option options[] = {
    {"bundle", no_argument, NULL, BUNDLE},
    {"spare", no_argument, NULL, SPARE},
    {"binary", no_argument, NULL, BINARY},
    {"portable", no_argument, NULL, PORTABLE},
    {"of-module", no_argument, NULL, OF_MODULE},
    {"lazy", no_argument, NULL, LAZY},
    {"kernel", required_argument, NULL, KERNEL},
    {"only-cached", no_argument, NULL, ONLY_CACHED},
    {"driver", required_argument, NULL, DRIVER},
    {"device", required_argument, NULL, UUID},
    {"device-version", required_argument, NULL, VERSION},
    {"no-double", no_argument, NULL, NO_DOUBLE},
    {"cache-dir", required_argument, NULL, CACHE_DIR},
    {"time-limit", required_argument, NULL, TIME_LIMIT},
    {"memory-limit", required_argument, NULL, MEMORY_LIMIT},
    {0},
};

static const struct {
    enum compile_job job;
    int needed;
    int allowed;
} jobs[] = {
    {JOB_MODULE, DEVICE, SETTINGS},
    {JOB_LAZY_MODULE, DEVICE | LAZY, SETTINGS},
    {JOB_KERNEL, DEVICE | KERNEL, SETTINGS},
    {JOB_BUNDLE, BUNDLE, 0},
    {JOB_SPARE, SPARE, 0},
    {JOB_SPIRV, BINARY | CACHE_DIR, SETTINGS},
    {JOB_PORTABLE, BINARY | PORTABLE | CACHE_DIR, SETTINGS},
    {JOB_SPIRV_OF_MODULE, BINARY | OF_MODULE | CACHE_DIR, SETTINGS},
};

static const char *const driver_names[] = {
    [DEVICE_CPU] = "cpu",
    [DEVICE_NVIDIA] = "cuda",
    [DEVICE_INTEL] = "level_zero",
};

static bool take_driver(struct build_device *device, const char *name)
{
    device->driver = name;
    for (device->kind = DEVICE_CPU; device->kind < LENGTH(driver_names); device->kind++) {
        if (strcmp(name, driver_names[device->kind]) == 0)
            return true;
    }
    return false;
}

/* Reads indexes with commas between them. */
static bool parse_batch(const char *text, struct kernel_batch *batch)
{
    for (batch->count = 0; batch->count < COMPILE_BATCH_KERNELS && char_is_digit(*text);) {
        char *end;
        unsigned long long index = strtoull(text, &end, 10);
        batch->indexes[batch->count++] = (uint32_t)MIN(index, UINT32_MAX);
        if (*end != ',')
            return *end == '\0';
        text = end + 1;
    }
    return false;
}

static bool take_value(struct compile_arguments *arguments, int option, const char *value)
{
    switch (option) {
    case KERNEL:
        return parse_batch(value, &arguments->kernels);
    case DRIVER:
        return take_driver(&arguments->device, value);
    case UUID:
        return text_parse_uuid_prefix(value, arguments->device.uuid) == 2 * UUID_BYTES;
    case VERSION:
        arguments->device.version = value;
        return true;
    case CACHE_DIR:
        arguments->cache_dir = value;
        return value[0];
    case TIME_LIMIT:
        return text_parse_duration(value, &arguments->limits.time_ns);
    case MEMORY_LIMIT:
        return text_parse_bytes(value, &arguments->limits.memory_bytes);
    default:
        return option != '?';
    }
}

static bool choose_job(int given, enum compile_job *job)
{
    for (size_t i = 0; i < LENGTH(jobs); i++) {
        int allowed = jobs[i].needed | jobs[i].allowed | TIME_LIMIT | MEMORY_LIMIT;
        *job = jobs[i].job;
        if ((given & jobs[i].needed) == jobs[i].needed && (given & ~allowed) == 0)
            return true;
    }
    return false;
}

bool arguments_parse(int argc, char **argv, struct compile_arguments *arguments)
{
    *arguments = (struct compile_arguments){
        .limits = {.time_ns = COMPILE_TIME_LIMIT_S * NS_PER_S,
                   .memory_bytes = COMPILE_MEMORY_LIMIT_BYTES},
    };
    int given = 0;
    optind = 0; /* a spare compiler parses two command lines */
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (!take_value(arguments, option, optarg))
            return false;
        given |= option;
    }
    arguments->only_cached = given & ONLY_CACHED;
    arguments->device.lacks_double = given & NO_DOUBLE;
    return optind == argc && choose_job(given, &arguments->job);
}
