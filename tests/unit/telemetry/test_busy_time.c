/* The time that overlapping jobs cover, against counting each nanosecond. */
#include <stdlib.h>

#include "daemon/telemetry/busy_time.h"
#include "proto/base/util.h"
#include "tests/support/test.h"

#define EPOCH_NS (1700000000 * NS_PER_S)

static struct busy_time busy;
static unsigned short seed[3] = {1, 2, 3};

static uint64_t random_below(uint64_t limit)
{
    return (uint64_t)nrand48(seed) % limit;
}

static void add(uint64_t start_ns, uint64_t end_ns)
{
    busy_time_add(&busy, EPOCH_NS + start_ns, EPOCH_NS + end_ns);
}

/* The reference that busy_time is compared with: a flag for each nanosecond. */
static bool covered[1 << 22];
static uint64_t covered_ns;

static void add_to_both(uint64_t start_ns, uint64_t end_ns)
{
    add(start_ns, end_ns);
    for (uint64_t ns = start_ns; ns < end_ns; ns++) {
        covered_ns += !covered[ns];
        covered[ns] = true;
    }
}

START_TEST(overlaps_count_once)
{
    add(10, 20);
    add(30, 40);
    add(12, 14);
    add(50, 50);
    ck_assert_uint_eq(busy.total_ns, 20);
    add(15, 35);
    ck_assert_uint_eq(busy.total_ns, 30);
    add(0, 100);
    ck_assert_uint_eq(busy.total_ns, 100);
}
END_TEST

START_TEST(jobs_that_are_roughly_in_order_are_counted_exactly)
{
    for (uint64_t now_ns = 0; now_ns < 4000000; now_ns += 100) {
        uint64_t start_ns = now_ns + random_below(500);
        add_to_both(start_ns, start_ns + random_below(100));
    }
    ck_assert_uint_eq(busy.total_ns, covered_ns);
}
END_TEST

START_TEST(a_long_job_is_reported_after_the_many_that_ran_beside_it)
{
    for (uint64_t now_ns = 0; now_ns < 4000000; now_ns += 40)
        add_to_both(now_ns, now_ns + (now_ns < 2000000 ? 30 : 5));
    add_to_both(2500000, 4000000);
    ck_assert_double_eq_tol((double)busy.total_ns, (double)covered_ns, 4000);
}
END_TEST

/* Each worker's journal is read in turn, so thousands of jobs arrive late together. */
START_TEST(two_workers_report_in_batches)
{
    const uint64_t batch_ns = 400000;
    for (uint64_t batch = 0; batch < 20; batch++) {
        uint64_t now_ns = batch / 2 * batch_ns;
        for (uint64_t end_ns = now_ns + batch_ns; now_ns < end_ns;) {
            uint64_t duration_ns = 20 + random_below(batch % 2 ? 200 : 40);
            add_to_both(now_ns, now_ns + duration_ns);
            now_ns += duration_ns + random_below(100);
        }
    }
    ck_assert_double_eq_tol((double)busy.total_ns, (double)covered_ns, 0.02 * (double)covered_ns);
}
END_TEST

START_TEST(false_times_neither_overflow_it_nor_turn_it_back)
{
    bool sound = true;
    for (int i = 0; i < 100000; i++) {
        uint64_t before_ns = busy.total_ns;
        uint64_t start_ns = random_below(1U << 31) << random_below(32);
        busy_time_add(&busy, start_ns, start_ns + (1ULL << random_below(i < 90000 ? 8 : 62)));
        sound &= busy.total_ns >= before_ns && busy.count <= BUSY_TIME_SPANS;
    }
    ck_assert(sound);
    ck_assert_uint_le(busy.total_ns, INT64_MAX);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("busy time");
    TCase *tcase = test_case(suite, "busy time");
    tcase_add_test(tcase, overlaps_count_once);
    tcase_add_test(tcase, jobs_that_are_roughly_in_order_are_counted_exactly);
    tcase_add_test(tcase, a_long_job_is_reported_after_the_many_that_ran_beside_it);
    tcase_add_test(tcase, two_workers_report_in_batches);
    tcase_add_test(tcase, false_times_neither_overflow_it_nor_turn_it_back);
    return suite;
}
