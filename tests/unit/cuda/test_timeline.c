/* The timeline against a simulated device, whose clock drifts and whose distances are floats. */
#include "daemon/backend/cuda/timeline.h"

#include <stdlib.h>

#include "proto/base/util.h"
#include "tests/support/test.h"

#define LAUNCH_NS (4 * NS_PER_US)
#define HOUR_NS (3600 * NS_PER_S)

struct simulated_device {
    struct cuda_timeline timeline;
    double clock_rate;
    uint64_t notice_ns; /* from a job's end until it is seen */
    uint64_t anchor_ns; /* when the anchor's job truly started */
};

/* Gives the timeline a job, and returns the error in the start time that it reports. */
static int64_t place(struct simulated_device *device, uint64_t submitted_ns, uint64_t started_ns,
                     uint64_t duration_ns)
{
    double distance_ns = (double)(int64_t)(started_ns - device->anchor_ns) * device->clock_rate;
    struct cuda_timeline_job job = {
        .since_anchor_ms = (float)(distance_ns / NS_PER_MS),
        .duration_ns = duration_ns,
        .earliest_start_ns = submitted_ns,
        .latest_end_ns = started_ns + duration_ns + device->notice_ns,
    };
    bool becomes_anchor;
    uint64_t placed_ns = cuda_timeline_place(&device->timeline, &job, &becomes_anchor);
    if (becomes_anchor)
        device->anchor_ns = started_ns;
    return (int64_t)(placed_ns - started_ns);
}

static const double clock_rates[] = {1, 1.00005, 0.99995};

START_TEST(it_stays_within_microseconds_for_hours)
{
    struct simulated_device device = {.clock_rate = clock_rates[_i % 3],
                                      .notice_ns = _i < 3 ? 2000 : 30000};
    int64_t worst_ns = 0;
    for (uint64_t now_ns = 1000 * HOUR_NS; now_ns < 1010 * HOUR_NS; now_ns += 40 * NS_PER_MS) {
        int64_t prompt_ns = place(&device, now_ns - LAUNCH_NS, now_ns, 10 * NS_PER_US);
        /* Another process delays this job's start, which only the anchor can reveal. */
        int64_t delayed_ns = place(&device, now_ns, now_ns + 5 * NS_PER_MS, 10 * NS_PER_US);
        worst_ns = MAX(worst_ns, MAX(llabs(prompt_ns), llabs(delayed_ns)));
    }
    ck_assert_int_le(worst_ns, MAX(LAUNCH_NS, device.notice_ns) + NS_PER_US);
}
END_TEST

START_TEST(an_idle_day_does_not_spoil_the_next_job)
{
    struct simulated_device device = {.clock_rate = clock_rates[_i], .notice_ns = NS_PER_MS};
    place(&device, HOUR_NS - LAUNCH_NS, HOUR_NS, NS_PER_MS);
    int64_t error_ns = place(&device, 25 * HOUR_NS - LAUNCH_NS, 25 * HOUR_NS, NS_PER_MS);
    ck_assert_int_le(llabs(error_ns), LAUNCH_NS);
}
END_TEST

START_TEST(a_job_that_started_before_the_anchor_leaves_it_alone)
{
    struct simulated_device device = {.clock_rate = 1, .notice_ns = NS_PER_MS};
    place(&device, 2 * HOUR_NS - LAUNCH_NS, 2 * HOUR_NS, NS_PER_US);
    ck_assert_int_le(llabs(place(&device, HOUR_NS - LAUNCH_NS, HOUR_NS, HOUR_NS + NS_PER_MS)),
                     LAUNCH_NS);
    ck_assert_uint_eq(device.anchor_ns, 2 * HOUR_NS);
}
END_TEST

/* The host sees one job's end at once, and the next one's late. */
START_TEST(a_kernels_own_readings_stay_within_microseconds)
{
    const uint64_t epoch_ns = 500000 * HOUR_NS;
    struct cuda_clock clock = {0};
    int64_t worst_ns = 0;
    for (uint64_t i = 0; i < 1000000; i++) {
        uint64_t now_ns = HOUR_NS + i * NS_PER_MS;
        struct cuda_timeline_job job = {
            .duration_ns = NS_PER_US,
            .earliest_start_ns = now_ns - 500 * NS_PER_US,
            .latest_end_ns = now_ns + NS_PER_US + (i % 2 ? 400 * NS_PER_US : 2000),
        };
        uint64_t device_ns = epoch_ns + (uint64_t)((double)now_ns * clock_rates[_i]);
        worst_ns =
            MAX(worst_ns, llabs((int64_t)(cuda_clock_place(&clock, device_ns, &job) - now_ns)));
    }
    ck_assert_int_le(worst_ns, 2500);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cuda timeline");
    TCase *tcase = test_case(suite, "timeline");
    tcase_add_loop_test(tcase, it_stays_within_microseconds_for_hours, 0, 2 * LENGTH(clock_rates));
    tcase_add_loop_test(tcase, an_idle_day_does_not_spoil_the_next_job, 0, LENGTH(clock_rates));
    tcase_add_test(tcase, a_job_that_started_before_the_anchor_leaves_it_alone);
    tcase_add_loop_test(tcase, a_kernels_own_readings_stay_within_microseconds, 0,
                        LENGTH(clock_rates));
    return suite;
}
