/* Sensor readings as they arrive from another process. */
#include "daemon/backend/readings.h"

#include "proto/base/util.h"
#include "tests/support/test.h"

START_TEST(a_peers_readings_are_checked)
{
    Xpud__Reading items[] = {
        {.sensor = XPUD__SENSOR__SENSOR_TEMPERATURE, .part = "memory", .value = 60},
        {.sensor = XPUD__SENSOR__SENSOR_TEMPERATURE, .part = "fan\"}", .value = 60},
        {.sensor = XPUD__SENSOR__SENSOR_UTILIZATION, .part = "", .value = 1.5},
        {.sensor = XPUD__SENSOR__SENSOR_POWER, .part = "", .value = __builtin_nan("")},
        {.sensor = XPUD__SENSOR__SENSOR_ENERGY, .part = "", .value = __builtin_inf()},
        {.sensor = XPUD__SENSOR__SENSOR_MEMORY_USED, .part = "", .value = -1},
        {.sensor = 77, .part = "", .value = 1},
    };
    Xpud__Reading *messages[10 * LENGTH(items)];
    for (size_t i = 0; i < LENGTH(messages); i++)
        messages[i] = &items[i % LENGTH(items)];
    struct readings readings = {.present[READING_POWER] = true};
    struct reading_messages kept;
    readings_from_messages(&readings, messages, LENGTH(messages));
    ck_assert_uint_eq(readings_to_messages(&readings, &kept), 1);
    ck_assert_str_eq(kept.list[0]->part, "memory");
    ck_assert_double_eq(kept.list[0]->value, 60);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("readings");
    TCase *tcase = test_case(suite, "readings");
    tcase_add_test(tcase, a_peers_readings_are_checked);
    return suite;
}
