/* Jobs of known length on a simulated clock, seen as a polling queue would see them. */
#include "daemon/backend/level_zero/timeline.h"
#include "proto/base/util.h"
#include "tests/support/test.h"

#define HERTZ 12000000
#define WRAP_32_NS 357913941333ULL
#define BOOT_NS (1000 * NS_PER_S)
#define TICK_NS 84

static const uint32_t widths[] = {32, 36, 64};

struct simulation {
    uint32_t bits;
    uint64_t ticks_at_boot;
    double speed; /* of the device's clock, against the host's */
    bool anchored;
    uint64_t delay_ns; /* from submission, at BOOT_NS, to the start */
    uint64_t length_ns;
    uint64_t poll_lag_ns;
};

static uint64_t ticks_at(const struct simulation *job, uint64_t ns)
{
    double elapsed = (double)(ns - BOOT_NS) * job->speed * HERTZ / NS_PER_S;
    uint64_t ticks = job->ticks_at_boot + (uint64_t)elapsed;
    return job->bits == 64 ? ticks : ticks & ((1ULL << job->bits) - 1);
}

static struct backend_times simulate(const struct simulation *job)
{
    struct found_device device = {.properties = {.timerResolution = HERTZ,
                                                 .timestampValidBits = MAX(job->bits, 36),
                                                 .kernelTimestampValidBits = job->bits}};
    uint64_t start_ns = BOOT_NS + job->delay_ns;
    uint64_t end_ns = start_ns + job->length_ns;
    struct timeline_observation seen = {
        .start_ticks = ticks_at(job, start_ns),
        .end_ticks = ticks_at(job, end_ns),
        .earliest_ns = BOOT_NS,
        .running_ns = end_ns - MIN(job->length_ns, NS_PER_MS),
        .ended_ns = end_ns + job->poll_lag_ns,
    };
    struct level_zero_timeline timeline;
    level_zero_timeline_init(&timeline, &device);
    timeline.anchored = job->anchored;
    timeline.anchor_ns = seen.ended_ns + NS_PER_US;
    timeline.anchor_ticks = ticks_at(job, timeline.anchor_ns);
    return level_zero_timeline_place(&timeline, &seen);
}

static void assert_near(uint64_t actual, uint64_t expected, uint64_t error)
{
    ck_assert_uint_le(actual, expected + error);
    ck_assert_uint_ge(actual + error, expected);
}

static void assert_exact(const struct simulation *job)
{
    struct backend_times times = simulate(job);
    ck_assert(times.measured);
    assert_near(times.duration_ns, job->length_ns, TICK_NS);
    assert_near(times.started_ns, BOOT_NS + job->delay_ns, 3 * TICK_NS);
}

static struct simulation usual(uint32_t bits, uint64_t length_ns)
{
    return (struct simulation){.bits = bits,
                               .speed = 1,
                               .anchored = true,
                               .delay_ns = 10 * NS_PER_US,
                               .length_ns = length_ns,
                               .poll_lag_ns = 300 * NS_PER_US};
}

START_TEST(crosses_the_wrap)
{
    struct simulation job = usual(widths[_i], 5 * NS_PER_MS);
    /* The wrap falls before the start, inside the job, and between its end and the poll. */
    static const uint64_t ticks_to_wrap[] = {1, 30000, 61000};
    for (size_t i = 0; i < LENGTH(ticks_to_wrap); i++) {
        job.ticks_at_boot = -ticks_to_wrap[i];
        assert_exact(&job);
    }
}
END_TEST

START_TEST(counts_whole_wraps)
{
    static const uint64_t lengths[] = {WRAP_32_NS - NS_PER_S, WRAP_32_NS, WRAP_32_NS + 500,
                                       3 * WRAP_32_NS + NS_PER_S, 40 * WRAP_32_NS};
    for (size_t i = 0; i < LENGTH(lengths); i++) {
        struct simulation job = usual(widths[_i], lengths[i]);
        assert_exact(&job);
    }
}
END_TEST

START_TEST(does_not_count_waiting_as_a_wrap)
{
    struct simulation job = usual(32, NS_PER_MS);
    job.delay_ns = WRAP_32_NS * 7 / 10;
    job.poll_lag_ns = WRAP_32_NS * 7 / 10;
    assert_exact(&job);
}
END_TEST

START_TEST(keeps_a_wrap_when_the_clocks_drift)
{
    struct simulation job = usual(32, 2 * WRAP_32_NS + NS_PER_S);
    job.speed = _i ? 1.0005 : 0.9995;
    struct backend_times times = simulate(&job);
    assert_near(times.duration_ns, (uint64_t)((double)job.length_ns * job.speed), TICK_NS);
    ck_assert_uint_ge(times.started_ns, BOOT_NS);
}
END_TEST

START_TEST(ends_at_the_poll_without_a_device_clock)
{
    struct simulation job = usual(32, WRAP_32_NS + NS_PER_S);
    job.anchored = false;
    struct backend_times times = simulate(&job);
    assert_near(times.duration_ns, job.length_ns, TICK_NS);
    assert_near(times.started_ns, BOOT_NS + job.delay_ns + job.poll_lag_ns, TICK_NS);
}
END_TEST

START_TEST(gives_no_time_that_it_cannot_know)
{
    struct simulation unwatched = usual(32, NS_PER_MS);
    unwatched.poll_lag_ns = 2 * WRAP_32_NS;
    ck_assert(!simulate(&unwatched).measured);

    struct simulation impossible = usual(64, NS_PER_S);
    impossible.speed = 2;
    ck_assert(!simulate(&impossible).measured);

    struct level_zero_timeline no_timer;
    level_zero_timeline_init(&no_timer, &(struct found_device){0});
    struct timeline_observation seen = {.end_ticks = 5, .earliest_ns = 10, .ended_ns = 20};
    ck_assert(!level_zero_timeline_place(&no_timer, &seen).measured);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("level_zero timeline");
    TCase *tcase = test_case(suite, "ticks");
    tcase_add_loop_test(tcase, crosses_the_wrap, 0, LENGTH(widths));
    tcase_add_loop_test(tcase, counts_whole_wraps, 0, LENGTH(widths));
    tcase_add_test(tcase, does_not_count_waiting_as_a_wrap);
    tcase_add_loop_test(tcase, keeps_a_wrap_when_the_clocks_drift, 0, 2);
    tcase_add_test(tcase, ends_at_the_poll_without_a_device_clock);
    tcase_add_test(tcase, gives_no_time_that_it_cannot_know);
    return suite;
}
