/* Readings through the real plug-in and loader: the CPU driver on staged files, and Intel's. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "daemon/backend/driver.h"
#include "proto/base/text.h"
#include "tests/unit/level_zero/rig.h"

#define CPU_UUID "c90de71c-5b42-4e83-9a16-7f3d20b864a5"

#define RAPL "sys/class/powercap/intel-rapl:"
#define HWMON "sys/class/hwmon/hwmon"
#define ZONE "sys/class/thermal/thermal_zone"
#define POLICY "sys/devices/system/cpu/cpufreq/policy"
#define EDAC "sys/devices/system/edac/mc/mc"

static const struct staged {
    const char *path;
    const char *text;
} machine[] = {
    {"proc/stat", "cpu  100 0 100 1000 0 0 0 0 0 0\ncpu0 1 1 1 1 1 1 1 1 1 1\n"},
    {"proc/meminfo", "MemTotal:   4096 kB\nMemFree:   512 kB\nMemAvailable:   1024 kB\n"},
    {RAPL "0/name", "package-0\n"},
    {RAPL "0/energy_uj", "9000000\n"},
    {RAPL "0/max_energy_range_uj", "10000000\n"},
    {RAPL "0:0/name", "core\n"},
    {RAPL "0:0/energy_uj", "5000000\n"},
    {RAPL "1/name", "package-1\n"},
    {RAPL "1/energy_uj", "500000\n"},
    {RAPL "1/max_energy_range_uj", "10000000\n"},
    {HWMON "0/name", "nvme\n"},
    {HWMON "0/temp1_input", "90000\n"},
    {HWMON "1/name", "coretemp\n"},
    {HWMON "1/temp1_input", "41000\n"},
    {HWMON "1/temp2_input", "55500\n"},
    {HWMON "1/temp2_crit", "100000\n"},
    {POLICY "0/scaling_cur_freq", "1000000\n"},
    {POLICY "1/scaling_cur_freq", "3000000\n"},
    {EDAC "0/ce_count", "3\n"},
    {EDAC "0/ue_count", "0\n"},
    {EDAC "1/ce_count", "4\n"},
    {EDAC "1/ue_count", "0\n"},
};

/* One file of each source, and the readings that go with it. */
static const struct source {
    const char *path;
    unsigned readings;
} sources[] = {
    {"proc/stat", 1 << READING_UTILIZATION},
    {"proc/meminfo", 1 << READING_MEMORY_USED | 1 << READING_MEMORY_SIZE},
    {RAPL "1/energy_uj", 1 << READING_POWER | 1 << READING_ENERGY},
    {HWMON "1/temp1_input", 1 << READING_GPU_TEMPERATURE},
    {POLICY "1/scaling_cur_freq", 1 << READING_GPU_FREQUENCY},
    {EDAC "1/ce_count", 1 << READING_CORRECTABLE_ERRORS},
};

#define ALL_READINGS               \
    (((1U << READING_COUNT) - 1) & \
     ~(1U << READING_MEMORY_TEMPERATURE | 1U << READING_MEMORY_FREQUENCY))

static const struct backend *backend;
static struct backend_sensors *sensors;

static struct path stage(const char *path, const char *text)
{
    char name[256];
    snprintf(name, sizeof name, "root/%s", path);
    return test_write_text(name, text);
}

static void stage_machine(void)
{
    for (size_t i = 0; i < LENGTH(machine); i++)
        stage(machine[i].path, machine[i].text);
}

static void load(const char *driver)
{
    struct failure failure;
    backend = driver_load(driver_find(driver, &failure), test_scratch_path("cache").text, &failure);
    assert_succeeds(backend);
}

static void open_cpu(const char *root)
{
    struct failure failure;
    uint8_t uuid[UUID_BYTES];
    rig_set("XPUD_CPU_SENSOR_ROOT", root);
    load("cpu");
    text_parse_uuid_prefix(CPU_UUID, uuid);
    assert_succeeds(sensors = backend->sensors_open(uuid, &failure));
}

static void close_sensors(void)
{
    backend->sensors_close(sensors);
}

static struct readings sample(void)
{
    struct readings readings = {0};
    backend->sensors_read(sensors, &readings);
    return readings;
}

static unsigned present(struct readings readings)
{
    unsigned set = 0;
    for (enum reading reading = 0; reading < READING_COUNT; reading++)
        set |= (unsigned)readings.present[reading] << reading;
    return set;
}

static double value(struct readings readings, enum reading reading)
{
    ck_assert_msg(readings.present[reading], "reading %d is missing", reading);
    return readings.values[reading];
}

START_TEST(reads_each_source_in_its_unit)
{
    stage_machine();
    /* Leave out the layer's lifetime check, which rejects a handle that was cast for Sysman. */
    rig_set("ZE_ENABLE_VALIDATION_LAYER", "1");
    rig_set("ZE_ENABLE_PARAMETER_VALIDATION", "1");
    open_cpu(test_scratch_path("root").text);
    struct readings first = sample();
    ck_assert_uint_eq(present(first),
                      ALL_READINGS & ~(1U << READING_UTILIZATION | 1U << READING_POWER));
    ck_assert_double_eq(value(first, READING_MEMORY_SIZE), 4 * MIB);
    ck_assert_double_eq(value(first, READING_MEMORY_USED), 3 * MIB);
    ck_assert_double_eq(value(first, READING_ENERGY), 9.5);
    ck_assert_double_eq(value(first, READING_GPU_TEMPERATURE), 55.5);
    ck_assert_double_eq(value(first, READING_GPU_FREQUENCY), 2e9);
    ck_assert_double_eq(value(first, READING_CORRECTABLE_ERRORS), 7);
    ck_assert_double_eq(value(first, READING_UNCORRECTABLE_ERRORS), 0);

    stage("proc/stat", "cpu  120 0 105 1050 20 3 2 100 20 0\n");
    ck_assert_double_eq(value(sample(), READING_UTILIZATION), 0.15);
    stage("proc/stat", "cpu  1 0 1 9999 0 0 0 0 0 0\n");
    ck_assert(!sample().present[READING_UTILIZATION]);
}
END_TEST

START_TEST(energy_and_power_carry_over_a_wrap)
{
    stage_machine();
    open_cpu(test_scratch_path("root").text);
    uint64_t outer_ns = monotonic_ns();
    sample();
    uint64_t inner_ns = monotonic_ns();
    stage(RAPL "0/energy_uj", "1000000\n");
    usleep(2000); /* so that 2 J is a power that a device could draw */
    inner_ns = monotonic_ns() - inner_ns;
    struct readings second = sample();
    outer_ns = monotonic_ns() - outer_ns;
    ck_assert_double_eq(value(second, READING_ENERGY), 11.5);
    ck_assert_double_le(value(second, READING_POWER), 2e9 / (double)(inner_ns - NS_PER_US));
    ck_assert_double_ge(value(second, READING_POWER), 2e9 / (double)(outer_ns + NS_PER_US));
}
END_TEST

/*
 * Takes two samples as the machine's clock moves on. If `text` is set, it spoils the source's file.
 */
static unsigned present_with(const struct source *source, const char *text, mode_t mode)
{
    static const char *const times[] = {"cpu  1 0 0 1 0 0 0 0\n", "cpu  2 0 0 2 0 0 0 0\n"};
    struct readings readings = {0};
    for (size_t i = 0; i < LENGTH(times); i++) {
        stage_machine();
        stage("proc/stat", times[i]);
        struct path path = text ? stage(source->path, text) : (struct path){""};
        ck_assert(!text || chmod(path.text, mode) == 0);
        readings = sample();
        ck_assert(!text || unlink(path.text) == 0);
    }
    return present(readings);
}

START_TEST(a_denied_or_senseless_source_loses_only_its_readings_until_it_is_back)
{
    open_cpu(test_scratch_path("root").text);
    test_obey_file_modes();
    for (const struct source *source = sources; source < sources + LENGTH(sources); source++) {
        unsigned others = ALL_READINGS & ~source->readings;
        ck_assert_uint_eq(present_with(source, "1000\n", 0), others);
        ck_assert_uint_eq(present_with(source, "", 0600), others);
        ck_assert_uint_eq(present_with(source, "12 apples\n", 0600), others);
        ck_assert_uint_eq(present_with(source, "99999999999999999999\n", 0600), others);
        ck_assert_uint_eq(present_with(source, "9007199254740999000\n", 0600), others);
        ck_assert_uint_eq(present_with(source, NULL, 0), ALL_READINGS);
    }
}
END_TEST

START_TEST(absent_sources_give_nothing_and_are_noticed_when_they_come)
{
    open_cpu(test_scratch_path("root").text);
    sample();
    ck_assert_uint_eq(present(sample()), 0);
    stage(ZONE "0/type", "acpitz\n");
    stage(ZONE "0/temp", "70000\n");
    ck_assert_uint_eq(present(sample()), 0);
    stage(ZONE "1/type", "cpu-thermal\n");
    stage(ZONE "1/temp", "-5000\n");
    ck_assert_double_eq(value(sample(), READING_GPU_TEMPERATURE), -5);
}
END_TEST

START_TEST(memory_that_reads_as_all_free_has_no_usage)
{
    stage("proc/meminfo", "MemTotal: 4096 kB\nMemAvailable: 4096 kB\n");
    open_cpu(test_scratch_path("root").text);
    ck_assert_uint_eq(present(sample()), 1 << READING_MEMORY_SIZE);
}
END_TEST

START_TEST(reads_this_machine)
{
    open_cpu("");
    struct readings readings = sample();
    while (!readings.present[READING_UTILIZATION]) {
        usleep(1000);
        readings = sample();
    }
    ck_assert_double_gt(value(readings, READING_MEMORY_USED), MIB);
    ck_assert_double_lt(value(readings, READING_MEMORY_USED), value(readings, READING_MEMORY_SIZE));
}
END_TEST

static void write_uuid(const Xpud__Device *device, void *data)
{
    ck_assert_int_eq(write(*(int *)data, device->uuid.data, UUID_BYTES), UUID_BYTES);
}

START_TEST(intels_driver_without_hardware_has_no_sensors)
{
    rig_simulate_intel("pvc", "2x4x8");
    load("level_zero");

    /* As in the daemon, another process lists the devices. */
    struct failure failure;
    int uuids[2];
    ck_assert_int_eq(pipe(uuids), 0);
    pid_t lister = fork();
    if (lister == 0)
        _exit(!backend->list_devices(write_uuid, &uuids[1], &failure));
    close(uuids[1]);
    int count = 0;
    for (uint8_t uuid[UUID_BYTES]; read(uuids[0], uuid, sizeof uuid) == sizeof uuid; count++)
        ck_assert_ptr_null(backend->sensors_open(uuid, &failure));
    close(uuids[0]);
    ck_assert_int_eq(waitpid(lister, NULL, 0), lister);
    ck_assert_int_ge(count, 2);
    assert_contains(failure.message, "no sensor");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("level_zero sensors");
    TCase *tcase = rig_case(suite, "readings");
    tcase_add_checked_fixture(tcase, NULL, close_sensors);
    tcase_add_test(tcase, reads_each_source_in_its_unit);
    tcase_add_test(tcase, energy_and_power_carry_over_a_wrap);
    tcase_add_test(tcase, a_denied_or_senseless_source_loses_only_its_readings_until_it_is_back);
    tcase_add_test(tcase, absent_sources_give_nothing_and_are_noticed_when_they_come);
    tcase_add_test(tcase, memory_that_reads_as_all_free_has_no_usage);
    tcase_add_test(tcase, reads_this_machine);
    if (rig_has_intels_driver())
        tcase_add_test(tcase, intels_driver_without_hardware_has_no_sensors);
    else
        test_skip("Sysman on Intel's driver", INTEL_DRIVER " (intel-opencl-icd) is missing");
    return suite;
}
