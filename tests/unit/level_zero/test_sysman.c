/*
 * The backend's Sysman code on a simulated card of two tiles, started with zesInit. The tests'
 * drivers have neither, so this program defines the calls itself, in the loader's place.
 */
#include <stdlib.h>

#include "daemon/backend/level_zero/sensors.h"
#include "daemon/backend/level_zero/sysman.h"
#include "daemon/log/log.h"
#include "tests/unit/level_zero/rig.h"

/* The last byte of a UUID, and where a part is. */
enum place {
    TILE_0,
    TILE_1,
    CARD,
    NOWHERE,
};

enum kind {
    ENGINE,
    POWER,
    HEAT,
    OTHER, /* the card has none of these */
};

/* A counter gains `value` in each microsecond. */
struct fake_component {
    enum kind kind;
    int type;
    enum place place;
    double value;
};

static struct fake_component parts[8];
static size_t part_count;
static uint64_t now_us = 1000000;
static const struct fake_component *denied;
static const struct fake_component *card_domain;
static bool driver_can_search = true;

/* Only newer headers declare these, so only the linker gets their names. */
ze_result_t fake_init(uint32_t flags) __asm__("zesInit");
ze_result_t fake_get_drivers(uint32_t *count, zes_driver_handle_t *drivers) __asm__("zesDriverGet");
ze_result_t fake_get_devices(zes_driver_handle_t driver, uint32_t *count,
                             zes_device_handle_t *devices) __asm__("zesDeviceGet");
ze_result_t fake_find_device(zes_driver_handle_t driver, ze_device_uuid_t uuid,
                             zes_device_handle_t *device, ze_bool_t *is_tile,
                             uint32_t *tile) __asm__("zesDriverGetDeviceByUuidExp");

ze_result_t fake_init(UNUSED uint32_t flags)
{
    ck_assert_ptr_null(getenv("ZES_ENABLE_SYSMAN"));
    return ZE_RESULT_SUCCESS;
}

ze_result_t fake_get_drivers(uint32_t *count, zes_driver_handle_t *drivers)
{
    *count = 1;
    if (drivers)
        drivers[0] = (zes_driver_handle_t)parts;
    return ZE_RESULT_SUCCESS;
}

ze_result_t fake_get_devices(UNUSED zes_driver_handle_t driver, uint32_t *count,
                             zes_device_handle_t *devices)
{
    *count = 1;
    if (devices)
        devices[0] = (zes_device_handle_t)parts;
    return ZE_RESULT_SUCCESS;
}

ze_result_t fake_find_device(UNUSED zes_driver_handle_t driver, ze_device_uuid_t uuid,
                             zes_device_handle_t *device, ze_bool_t *is_tile, uint32_t *tile)
{
    *tile = uuid.id[UUID_BYTES - 1];
    *is_tile = *tile != CARD;
    *device = (zes_device_handle_t)parts;
    return driver_can_search && *tile != NOWHERE ? ZE_RESULT_SUCCESS
                                                 : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

ze_result_t zesDeviceGetProperties(UNUSED zes_device_handle_t hDevice,
                                   zes_device_properties_t *pProperties)
{
    pProperties->core.uuid = (ze_device_uuid_t){.id[UUID_BYTES - 1] = CARD};
    return ZE_RESULT_SUCCESS;
}

static ze_result_t list(enum kind kind, uint32_t *count, void **handles)
{
    *count = 0;
    for (size_t i = 0; i < part_count; i++) {
        if (parts[i].kind == kind)
            handles[(*count)++] = &parts[i];
    }
    return ZE_RESULT_SUCCESS;
}

static int describe(const void *handle, ze_bool_t *on_tile, uint32_t *tile)
{
    const struct fake_component *part = handle;
    *on_tile = part->place != CARD;
    *tile = *on_tile ? part->place : 0;
    return part->type;
}

static ze_result_t count_up(const void *handle, uint64_t *count, uint64_t *timestamp)
{
    const struct fake_component *part = handle;
    *count = (uint64_t)(part->value * (double)now_us);
    *timestamp = now_us;
    return part == denied ? ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS : ZE_RESULT_SUCCESS;
}

ze_result_t zesDeviceEnumEngineGroups(UNUSED zes_device_handle_t hDevice, uint32_t *pCount,
                                      zes_engine_handle_t *phEngine)
{
    return list(ENGINE, pCount, (void **)phEngine);
}

ze_result_t zesEngineGetProperties(zes_engine_handle_t hEngine,
                                   zes_engine_properties_t *pProperties)
{
    pProperties->type = describe(hEngine, &pProperties->onSubdevice, &pProperties->subdeviceId);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesEngineGetActivity(zes_engine_handle_t hEngine, zes_engine_stats_t *pStats)
{
    return count_up(hEngine, &pStats->activeTime, &pStats->timestamp);
}

ze_result_t zesDeviceGetCardPowerDomain(UNUSED zes_device_handle_t hDevice,
                                        zes_pwr_handle_t *phPower)
{
    *phPower = (zes_pwr_handle_t)card_domain;
    return card_domain ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

ze_result_t zesDeviceEnumPowerDomains(UNUSED zes_device_handle_t hDevice, uint32_t *pCount,
                                      zes_pwr_handle_t *phPower)
{
    return list(POWER, pCount, (void **)phPower);
}

ze_result_t zesPowerGetProperties(zes_pwr_handle_t hPower, zes_power_properties_t *pProperties)
{
    describe(hPower, &pProperties->onSubdevice, &pProperties->subdeviceId);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesPowerGetEnergyCounter(zes_pwr_handle_t hPower, zes_power_energy_counter_t *pEnergy)
{
    return count_up(hPower, &pEnergy->energy, &pEnergy->timestamp);
}

ze_result_t zesDeviceEnumTemperatureSensors(UNUSED zes_device_handle_t hDevice, uint32_t *pCount,
                                            zes_temp_handle_t *phTemperature)
{
    return list(HEAT, pCount, (void **)phTemperature);
}

ze_result_t zesTemperatureGetProperties(zes_temp_handle_t hTemperature,
                                        zes_temp_properties_t *pProperties)
{
    pProperties->type =
        describe(hTemperature, &pProperties->onSubdevice, &pProperties->subdeviceId);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesTemperatureGetState(zes_temp_handle_t hTemperature, double *pTemperature)
{
    *pTemperature = ((const struct fake_component *)hTemperature)->value;
    return ZE_RESULT_SUCCESS;
}

/* No call may reach the loader, which is not started: 1.20 would crash. */
ze_result_t zesDeviceEnumMemoryModules(UNUSED zes_device_handle_t hDevice, uint32_t *pCount,
                                       zes_mem_handle_t *phMemory)
{
    return list(OTHER, pCount, (void **)phMemory);
}

ze_result_t zesDeviceEnumFrequencyDomains(UNUSED zes_device_handle_t hDevice, uint32_t *pCount,
                                          zes_freq_handle_t *phFrequency)
{
    return list(OTHER, pCount, (void **)phFrequency);
}

ze_result_t zesDeviceEnumRasErrorSets(UNUSED zes_device_handle_t hDevice, uint32_t *pCount,
                                      zes_ras_handle_t *phRas)
{
    return list(OTHER, pCount, (void **)phRas);
}

ze_result_t zesDeviceProcessesGetState(UNUSED zes_device_handle_t hDevice, uint32_t *pCount,
                                       zes_process_state_t *pProcesses)
{
    pProcesses[0] = (zes_process_state_t){.processId = 7, .memSize = 4096};
    pProcesses[1] = (zes_process_state_t){.processId = 8};
    pProcesses[2] = (zes_process_state_t){.processId = 9, .engines = ZES_ENGINE_TYPE_FLAG_COMPUTE};
    *pCount = 3;
    return denied ? ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS : ZE_RESULT_SUCCESS;
}

static const struct fake_component *add(enum kind kind, int type, enum place place, double value)
{
    parts[part_count] = (struct fake_component){kind, type, place, value};
    return &parts[part_count++];
}

static struct level_zero_sensors *open_at(enum place place, struct failure *failure)
{
    const uint8_t uuid[UUID_BYTES] = {[UUID_BYTES - 1] = place};
    return level_zero_sensors_open(uuid, failure);
}

#define ABSENT (-1)

/* Takes two samples, and returns the reading from the second. */
static double measure(enum place place, enum reading reading)
{
    struct failure failure;
    struct level_zero_sensors *sensors = open_at(place, &failure);
    assert_succeeds(sensors);
    struct readings first = {0};
    struct readings second = {0};
    level_zero_sensors_read(sensors, &first);
    now_us += 1000000;
    level_zero_sensors_read(sensors, &second);
    level_zero_sensors_close(sensors);
    return second.present[reading] ? second.values[reading] : ABSENT;
}

START_TEST(finds_cards_and_tiles_by_uuid_and_never_starts_both_ways)
{
    struct failure failure;
    rig_set("ZES_ENABLE_SYSMAN", "1");
    add(POWER, 0, TILE_1, 70);
    ck_assert_double_eq(measure(TILE_1, READING_POWER), 70);
    assert_fails(open_at(TILE_0, &failure), NOT_AVAILABLE, "no sensor");
    assert_fails(open_at(NOWHERE, &failure), NOT_AVAILABLE, "has no device");

    driver_can_search = false;
    ck_assert_double_eq(measure(CARD, READING_POWER), 70);
    assert_fails(open_at(TILE_1, &failure), NOT_AVAILABLE, "has no device");
    ck_assert_uint_eq(spy.init_calls, 0);
    ck_assert_ptr_null(getenv("ZES_ENABLE_SYSMAN"));
}
END_TEST

START_TEST(power_counts_each_watt_once)
{
    add(POWER, 0, TILE_0, 50);
    denied = add(POWER, 0, TILE_1, 70);
    ck_assert_double_eq(measure(CARD, READING_POWER), ABSENT);
    ck_assert_double_eq(measure(CARD, READING_ENERGY), ABSENT);
    denied = NULL;
    ck_assert_double_eq(measure(CARD, READING_POWER), 120);
    add(POWER, 0, CARD, 150);
    const struct fake_component *outermost = add(POWER, 0, CARD, 180);
    ck_assert_double_eq(measure(CARD, READING_POWER), 150);
    card_domain = outermost;
    ck_assert_double_eq(measure(CARD, READING_POWER), 180);
    ck_assert_double_eq(measure(TILE_0, READING_POWER), 50);
}
END_TEST

START_TEST(utilization_is_that_of_all_engines_or_else_of_the_busiest)
{
    add(ENGINE, ZES_ENGINE_GROUP_RENDER_SINGLE, TILE_0, 0.125);
    add(ENGINE, ZES_ENGINE_GROUP_COMPUTE_SINGLE, TILE_0, 0.5);
    ck_assert_double_eq(measure(CARD, READING_UTILIZATION), 0.5);
    add(ENGINE, ZES_ENGINE_GROUP_ALL, TILE_0, 0.25);
    add(ENGINE, ZES_ENGINE_GROUP_ALL, TILE_1, 1.01);
    ck_assert_double_eq(measure(TILE_1, READING_UTILIZATION), 1);
    ck_assert_double_eq(measure(CARD, READING_UTILIZATION), 0.625);
}
END_TEST

static unsigned privilege_remarks;

static void count_remark(UNUSED enum log_level level, UNUSED const struct log_subject *subject,
                         const char *line)
{
    privilege_remarks += strstr(line, "CAP_PERFMON and the system call perf_event_open") != NULL;
}

START_TEST(the_log_says_what_a_missing_utilization_needs)
{
    log_set_sink(count_remark);
    add(POWER, 0, CARD, 150);
    ck_assert_double_eq(measure(CARD, READING_UTILIZATION), ABSENT);
    ck_assert_uint_eq(privilege_remarks, 1);
    denied = add(ENGINE, ZES_ENGINE_GROUP_ALL, CARD, 0.25);
    ck_assert_double_eq(measure(CARD, READING_UTILIZATION), ABSENT);
    ck_assert_uint_eq(privilege_remarks, 2);
    denied = NULL;
    ck_assert_double_eq(measure(CARD, READING_UTILIZATION), 0.25);
    ck_assert_uint_eq(privilege_remarks, 2);
}
END_TEST

START_TEST(a_temperature_is_the_hottest_of_its_part)
{
    add(HEAT, ZES_TEMP_SENSORS_GLOBAL, CARD, 99);
    add(HEAT, ZES_TEMP_SENSORS_GPU, TILE_0, 61);
    add(HEAT, ZES_TEMP_SENSORS_GPU, TILE_1, 48);
    add(HEAT, ZES_TEMP_SENSORS_MEMORY, TILE_0, 0);
    add(HEAT, ZES_TEMP_SENSORS_MEMORY, TILE_1, 52);
    ck_assert_double_eq(measure(CARD, READING_GPU_TEMPERATURE), 61);
    ck_assert_double_eq(measure(TILE_1, READING_MEMORY_TEMPERATURE), 52);
    ck_assert_double_eq(measure(CARD, READING_MEMORY_TEMPERATURE), ABSENT);
}
END_TEST

START_TEST(a_card_lists_the_processes_that_use_it)
{
    static struct driver_processes processes;
    struct failure failure;
    add(POWER, 0, CARD, 150);
    add(POWER, 0, TILE_0, 70);
    struct level_zero_sensors *card = open_at(CARD, &failure);
    struct level_zero_sensors *tile = open_at(TILE_0, &failure);
    ck_assert(level_zero_sensors_list_processes(card, &processes));
    ck_assert_uint_eq(processes.count, 2);
    ck_assert_uint_eq(processes.all[0].pid, 7);
    ck_assert_uint_eq(processes.all[0].memory_bytes, 4096);
    ck_assert(processes.all[0].has_memory && !processes.all[0].has_utilization);
    ck_assert_uint_eq(processes.all[1].pid, 9);
    ck_assert(!level_zero_sensors_list_processes(tile, &processes));
    denied = parts;
    ck_assert(!level_zero_sensors_list_processes(card, &processes));
    level_zero_sensors_close(card);
    level_zero_sensors_close(tile);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("level_zero Sysman");
    TCase *tcase = test_case(suite, "two tiles");
    tcase_add_test(tcase, finds_cards_and_tiles_by_uuid_and_never_starts_both_ways);
    tcase_add_test(tcase, power_counts_each_watt_once);
    tcase_add_test(tcase, utilization_is_that_of_all_engines_or_else_of_the_busiest);
    tcase_add_test(tcase, the_log_says_what_a_missing_utilization_needs);
    tcase_add_test(tcase, a_temperature_is_the_hottest_of_its_part);
    tcase_add_test(tcase, a_card_lists_the_processes_that_use_it);
    return suite;
}
