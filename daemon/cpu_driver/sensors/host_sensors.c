#include "daemon/cpu_driver/sensors/host_sensors.h"

#include <errno.h>
#include <fnmatch.h>
#include <pthread.h>
#include <string.h>

#include "daemon/cpu_driver/base/knobs.h"
#include "daemon/cpu_driver/sensors/sensor_files.h"
#include "proto/base/util.h"

#define MAX_PACKAGES 64

/* The first columns of /proc/stat. Those after them are counted in these too. */
enum column {
    COLUMN_USER,
    COLUMN_NICE,
    COLUMN_SYSTEM,
    COLUMN_IDLE,
    COLUMN_IO_WAIT,
    COLUMN_INTERRUPT,
    COLUMN_SOFT_INTERRUPT,
    COLUMN_STOLEN,
    COLUMN_COUNT,
};

int host_read_activity(uint64_t *busy_us, uint64_t *elapsed_us)
{
    char text[256];
    int error = sensor_file_read(knobs.sensor_root, "proc/stat", text, sizeof text);
    if (error)
        return error;
    if (strncmp(text, "cpu ", 4) != 0)
        return EINVAL;

    uint64_t tick_us = 1000000 / (uint64_t)sysconf(_SC_CLK_TCK);
    const char *at = text + 4;
    *busy_us = 0;
    *elapsed_us = 0;
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        int64_t ticks;
        uint64_t us;
        if (!sensor_parse_number(&at, &ticks) || __builtin_mul_overflow(ticks, tick_us, &us) ||
            __builtin_add_overflow(*elapsed_us, us, elapsed_us))
            return EINVAL;
        if (column != COLUMN_IDLE && column != COLUMN_IO_WAIT && column != COLUMN_STOLEN)
            *busy_us += us;
    }
    return 0;
}

static bool find_bytes(const char *text, const char *key, uint64_t *bytes)
{
    const char *at = strstr(text, key);
    if (!at)
        return false;
    at += strlen(key);
    int64_t kib;
    return sensor_parse_number(&at, &kib) && !__builtin_mul_overflow(kib, 1024, bytes);
}

int host_read_memory(uint64_t *available_bytes, uint64_t *total_bytes)
{
    char text[512];
    int error = sensor_file_read(knobs.sensor_root, "proc/meminfo", text, sizeof text);
    if (error)
        return error;
    bool found = find_bytes(text, "MemTotal:", total_bytes) &&
                 find_bytes(text, "MemAvailable:", available_bytes);
    return found ? 0 : EINVAL;
}

/* ---- Numbers from many files ---- */

struct tally {
    const char *file; /* in each folder that is visited */
    size_t count;
    int64_t sum;
    int64_t highest;
};

static int tally_file(const char *path, void *data)
{
    struct tally *tally = data;
    int64_t number;
    int error = sensor_file_read_number(path, tally->file, &number);
    if (error)
        return error;
    if (tally->count++ == 0 || number > tally->highest)
        tally->highest = number;
    return __builtin_add_overflow(tally->sum, number, &tally->sum) ? EINVAL : 0;
}

static bool is_named(const char *folder, const char *file, const char *pattern)
{
    char name[64];
    if (sensor_file_read(folder, file, name, sizeof name) != 0)
        return false;
    name[strcspn(name, "\n")] = '\0';
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

/* Disks, network cards and GPUs are in the same class. */
static int tally_hwmon(const char *folder, void *data)
{
    if (!is_named(folder, "name", "@(coretemp|k10temp|zenpower|cpu_thermal)"))
        return 0;
    return sensor_files_visit(folder, "temp*_input", tally_file, data);
}

static int tally_thermal_zone(const char *folder, void *data)
{
    return is_named(folder, "type", "@(x86_pkg_temp|cpu*)") ? tally_file(folder, data) : 0;
}

int host_read_temperature(double *celsius)
{
    struct tally tally = {0};
    int error =
        sensor_files_visit(knobs.sensor_root, "sys/class/hwmon/hwmon*", tally_hwmon, &tally);
    if (!error && tally.count == 0) {
        tally.file = "temp";
        error = sensor_files_visit(knobs.sensor_root, "sys/class/thermal/thermal_zone*",
                                   tally_thermal_zone, &tally);
    }
    if (error || tally.count == 0)
        return error ? error : ENOENT;
    *celsius = (double)tally.highest / 1e3;
    return 0;
}

/* The policy of a processor that is offline answers EBUSY. */
static int tally_policy(const char *folder, void *data)
{
    int error = tally_file(folder, data);
    return error == EBUSY ? 0 : error;
}

int host_read_frequency(double *megahertz)
{
    struct tally tally = {.file = "scaling_cur_freq"};
    int error = sensor_files_visit(knobs.sensor_root, "sys/devices/system/cpu/cpufreq/policy*",
                                   tally_policy, &tally);
    if (error || tally.count == 0)
        return error ? error : ENOENT;
    *megahertz = (double)tally.sum / (double)tally.count / 1e3;
    return 0;
}

int host_read_errors(bool correctable, uint64_t *count)
{
    struct tally tally = {.file = correctable ? "ce_count" : "ue_count"};
    int error =
        sensor_files_visit(knobs.sensor_root, "sys/devices/system/edac/mc/mc*", tally_file, &tally);
    if (error || tally.count == 0)
        return error ? error : ENOENT;
    *count = (uint64_t)tally.sum;
    return tally.sum < 0 ? EINVAL : 0;
}

/* ---- Energy ---- */

struct energy {
    struct {
        int64_t last_uj;
        uint64_t total_uj;
    } packages[MAX_PACKAGES];
    size_t count;
};

/* The other zones, such as "core" and "psys", overlap the packages. */
static int add_package(const char *folder, void *data)
{
    struct energy *energy = data;
    if (!is_named(folder, "name", "package-*"))
        return 0;
    int64_t now_uj;
    int64_t range_uj;
    int error = sensor_file_read_number(folder, "energy_uj", &now_uj);
    if (!error)
        error = sensor_file_read_number(folder, "max_energy_range_uj", &range_uj);
    if (error)
        return error;
    if (energy->count == MAX_PACKAGES || now_uj < 0 || now_uj > range_uj)
        return EINVAL;

    int64_t step_uj = now_uj - energy->packages[energy->count].last_uj;
    energy->packages[energy->count].total_uj += (uint64_t)step_uj;
    if (step_uj < 0)
        energy->packages[energy->count].total_uj += (uint64_t)range_uj;
    energy->packages[energy->count++].last_uj = now_uj;
    return 0;
}

int host_read_energy(uint64_t *microjoules)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct energy energy;
    pthread_mutex_lock(&lock);
    energy.count = 0;
    int error = sensor_files_visit(knobs.sensor_root, "sys/class/powercap/intel-rapl:*",
                                   add_package, &energy);
    if (!error && energy.count == 0)
        error = ENOENT;
    *microjoules = 0;
    for (size_t i = 0; i < energy.count; i++)
        *microjoules += energy.packages[i].total_uj;
    pthread_mutex_unlock(&lock);
    return error;
}
