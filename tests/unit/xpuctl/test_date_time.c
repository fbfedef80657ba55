/* Times as people type them. */
#include "client/xpuctl/output/date_time.h"

#include <stdlib.h>

#include "proto/base/util.h"
#include "tests/support/test.h"

#define SECOND 1000000000LL
#define HOUR (3600 * SECOND)
#define MARCH_30_UTC (1774828800 * SECOND) /* of 2026; summer time began the day before */
#define NOW (MARCH_30_UTC + 10 * HOUR)

static struct failure failure;

static void use_central_european_time(void)
{
    ck_assert_int_eq(setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1), 0);
    tzset();
}

static const struct {
    const char *text;
    int64_t ns;
} right[] = {
    {"now", NOW},
    {"10min", NOW - 600 * SECOND},
    {"1.5 h ago", NOW - 5400 * SECOND},
    {"Today", MARCH_30_UTC - 2 * HOUR},
    {"yesterday", MARCH_30_UTC - 25 * HOUR}, /* a day of 23 hours */
    {"9:30", MARCH_30_UTC + 7 * HOUR + 1800 * SECOND},
    {"2026-03-30", MARCH_30_UTC - 2 * HOUR},
    {"2026-03-28 12:00", MARCH_30_UTC - 37 * HOUR},
    {"2026-03-30T02:00:01.25", MARCH_30_UTC + 1250000000},
    {"2026-03-30T00:00:00,0000000019Z", MARCH_30_UTC + 1},
    {"2026-03-30T05:30+05:30", MARCH_30_UTC},
    {"2026-03-30 00:00:00 -0100", MARCH_30_UTC + HOUR},
    {"2026-03-30T03:00:00+03", MARCH_30_UTC},
    {"2024-02-29T00:00Z", 1709164800 * SECOND},
    {"1970-01-01T00:00Z", 1},
    {"0001-01-01", 1},
    {"100000d", 1},
};

START_TEST(a_time_is_read)
{
    use_central_european_time();
    int64_t ns;
    assert_succeeds(date_time_parse(right[_i].text, NOW, &ns, &failure));
    ck_assert_int_eq(ns, right[_i].ns);
}
END_TEST

static const char *const wrong[] = {
    "",           "2026",        "soon",       "-5min",          " ago",
    "2026-02-29", "2026-00-10",  "2026-03-00", "2026-13-01",     "2026-3-1",
    "24:00",      "12:60",       "12:3",       "12:30:00.",      "12:30pm",
    ":30",        "2026-03-30T", "03/30/2026", "2026-03-30T12Z", "2026-03-30T12:00+5",
};

START_TEST(anything_else_is_refused_with_the_forms)
{
    int64_t ns;
    assert_fails(date_time_parse(wrong[_i], NOW, &ns, &failure), INVALID_ARGUMENT, "how long ago");
}
END_TEST

START_TEST(a_time_past_64_bits_is_refused)
{
    int64_t ns;
    assert_fails(date_time_parse("9999-12-31", NOW, &ns, &failure), INVALID_ARGUMENT, "too late");
}
END_TEST

START_TEST(a_time_is_shown_as_it_is_read)
{
    use_central_european_time();
    ck_assert_str_eq(date_time_text(NOW).text, "2026-03-30 12:00:00");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("moment");
    TCase *tcase = test_case(suite, "moment");
    tcase_add_loop_test(tcase, a_time_is_read, 0, LENGTH(right));
    tcase_add_loop_test(tcase, anything_else_is_refused_with_the_forms, 0, LENGTH(wrong));
    tcase_add_test(tcase, a_time_past_64_bits_is_refused);
    tcase_add_test(tcase, a_time_is_shown_as_it_is_read);
    return suite;
}
