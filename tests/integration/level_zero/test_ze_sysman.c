/* Sysman gives the tenant's quota as the device's memory, and the daemon's readings. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/harness/level_zero.h"
#include "tests/harness/server.h"

#define MIB (1ULL << 20)

static zes_mem_state_t memory_state(void)
{
    zes_mem_handle_t memory;
    uint32_t count = 1;
    zes_mem_state_t state = {.stype = ZES_STRUCTURE_TYPE_MEM_STATE};
    assert_ze(zesDeviceEnumMemoryModules(ze.device, &count, &memory));
    assert_ze(zesMemoryGetState(memory, &state));
    return state;
}

START_TEST(the_memory_is_the_quota_less_what_the_tenant_uses)
{
    const ze_device_mem_alloc_desc_t description = {.stype =
                                                        ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    server_start("[limits]\nmemory = 256M\n");
    level_zero_open(&ze, &server);
    ck_assert_uint_eq(memory_state().size, 256 * MIB);
    ck_assert_uint_eq(memory_state().free, 256 * MIB);

    session_open(&the, &server);
    uint64_t beside_session = memory_state().free;
    session_alloc(&the, XPUD_MEMORY_DEVICE, 60 * MIB);
    void *block = level_zero_alloc(&ze, ZE_MEMORY_TYPE_DEVICE, 100 * MIB);
    uint64_t free_bytes = memory_state().free;
    const uint64_t staging_bytes = 2 * MIB;
    ck_assert_uint_eq(free_bytes, beside_session - 160 * MIB - staging_bytes);
    assert_ze_error(
        zeMemAllocDevice(ze.context, &description, free_bytes + 1, 0, ze.device, &(void *){0}),
        ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, "its limit is memory");
    level_zero_alloc(&ze, ZE_MEMORY_TYPE_DEVICE, free_bytes);
    ck_assert_uint_eq(memory_state().free, 0);

    /* The context keeps the freed slab, but would give it up. */
    assert_ze(zeMemFree(ze.context, block));
    ck_assert_uint_eq(memory_state().free, 100 * MIB);
    session_close(&the);
    assert_ze(zeContextDestroy(ze.context));
    wait_until(memory_state().free == 256 * MIB);
    server_stop();
}
END_TEST

/* In one step, so that no sample finds the file half written. */
static void set_sensor(const char *name, const char *text)
{
    ck_assert_int_eq(rename(test_write_text("new", text).text, test_scratch_path(name).text), 0);
}

#define ENERGY_FILE "root/sys/class/powercap/intel-rapl:0/energy_uj"

static zes_power_energy_counter_t read_energy(void)
{
    zes_pwr_handle_t power;
    zes_power_energy_counter_t counter;
    assert_ze(zesDeviceGetCardPowerDomain(ze.device, &power));
    assert_ze(zesPowerGetEnergyCounter(power, &counter));
    return counter;
}

START_TEST(sensors_give_the_daemons_readings)
{
    if (!test_device_is_cpu()) {
        test_skip("sensors", "only the CPU device's can be made up");
        return;
    }
    test_write_text("root/sys/class/thermal/thermal_zone0/type", "x86_pkg_temp\n");
    test_write_text("root/sys/class/thermal/thermal_zone0/temp", "47500\n");
    test_write_text("root/sys/devices/system/cpu/cpufreq/policy0/scaling_cur_freq", "2500000\n");
    test_write_text("root/sys/class/powercap/intel-rapl:0/name", "package-0\n");
    test_write_text("root/sys/class/powercap/intel-rapl:0/max_energy_range_uj", "1000000000\n");
    test_write_text(ENERGY_FILE, "2000000\n");
    setenv("XPUD_CPU_SENSOR_ROOT", test_scratch_path("root").text, 1);
    server_start("");
    level_zero_open(&ze, &server);

    zes_temp_handle_t thermometers[2];
    uint32_t count = 0;
    while (count == 0) {
        test_pause();
        assert_ze(zesDeviceEnumTemperatureSensors(ze.device, &count, NULL));
    }
    count = 2;
    assert_ze(zesDeviceEnumTemperatureSensors(ze.device, &count, thermometers));
    ck_assert_uint_eq(count, 1);
    double celsius;
    assert_ze(zesTemperatureGetState(thermometers[0], &celsius));
    ck_assert_double_eq(celsius, 47.5);

    zes_freq_handle_t clock;
    zes_freq_state_t frequency = {.stype = ZES_STRUCTURE_TYPE_FREQ_STATE};
    assert_ze(zesDeviceEnumFrequencyDomains(ze.device, &count, &clock));
    assert_ze(zesFrequencyGetState(clock, &frequency));
    ck_assert_double_eq(frequency.actual, 2500);

    zes_power_energy_counter_t before = read_energy();
    set_sensor(ENERGY_FILE, "5000000\n");
    wait_until(read_energy().energy != before.energy);
    ck_assert_uint_eq(read_energy().energy - before.energy, 3000000);
    ck_assert_uint_gt(read_energy().timestamp, before.timestamp);

    /* This machine has no /proc/stat, so nothing says how busy it is. */
    assert_ze(zesDeviceEnumEngineGroups(ze.device, &count, NULL));
    ck_assert_uint_eq(count, 0);
    level_zero_close(&ze);
    server_stop();
}
END_TEST

/* Lets the processor be busy for a quarter of the time until there is a sample after `last_us`. */
static zes_engine_stats_t next_activity(uint64_t last_us)
{
    static unsigned ticks;
    for (;;) {
        char text[128];
        ticks += 100;
        snprintf(text, sizeof text, "cpu  %u 0 0 %u 0 0 0 0 0 0\n", ticks, 3 * ticks);
        set_sensor("root/proc/stat", text);
        test_pause();

        zes_engine_handle_t engine;
        zes_engine_stats_t activity;
        uint32_t count = 1;
        assert_ze(zesDeviceEnumEngineGroups(ze.device, &count, &engine));
        if (count == 1 && zesEngineGetActivity(engine, &activity) == ZE_RESULT_SUCCESS &&
            activity.timestamp > last_us)
            return activity;
    }
}

START_TEST(an_engines_active_time_follows_the_utilization)
{
    if (!test_device_is_cpu()) {
        test_skip("an engine", "only the CPU device's activity can be made up");
        return;
    }
    test_write_text("root/proc/stat", "cpu  0 0 0 0 0 0 0 0 0 0\n");
    setenv("XPUD_CPU_SENSOR_ROOT", test_scratch_path("root").text, 1);
    server_start("");
    level_zero_open(&ze, &server);
    zes_engine_stats_t first = next_activity(0);
    zes_engine_stats_t second = next_activity(first.timestamp);
    ck_assert_double_eq_tol((double)(second.activeTime - first.activeTime) /
                                (double)(second.timestamp - first.timestamp),
                            0.25, 0.001);
    level_zero_close(&ze);
    server_stop();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ze_sysman");
    TCase *tcase = test_case(suite, "sysman");
    tcase_add_test(tcase, the_memory_is_the_quota_less_what_the_tenant_uses);
    tcase_add_test(tcase, sensors_give_the_daemons_readings);
    tcase_add_test(tcase, an_engines_active_time_follows_the_utilization);
    return suite;
}
