/* Batches, replays and priorities, on the CPU driver with the validation layer on. */
#include <stdatomic.h>

#include "tests/unit/level_zero/rig.h"

#define MOST_DIGITS 8

static uint64_t host;   /* the flags of the kernel that holds */
static uint64_t number; /* where digits are appended */

struct digits {
    uint32_t values[MOST_DIGITS];
    struct launch_plan plans[MOST_DIGITS];
    struct backend_job jobs[MOST_DIGITS];
};

static void start(void)
{
    spy.ignores_event_reuse = true;
    rig_validate();
    rig_load("cpu");
    rig_open(0);
    rig_load_module();
    host = rig_import(2 * MIB)->address;
    number = host + 64;
}

static void make_digits(struct digits *digits, uint32_t first)
{
    for (uint32_t i = 0; i < MOST_DIGITS; i++) {
        digits->values[i] = first + i;
        struct launch_arg args[] = {rig_pointer(&number), rig_value(&digits->values[i], sizeof i)};
        digits->plans[i] = rig_plan(args, LENGTH(args));
        digits->jobs[i] =
            (struct backend_job){.kind = JOB_KIND_KERNEL,
                                 .launch = {rig.module, KERNEL_APPEND_DIGIT, &digits->plans[i]}};
    }
}

static uint64_t with_digits(uint64_t value, uint32_t first, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        value = value * 31 + first + i;
    return value;
}

static uint64_t read_number(void)
{
    return *(uint64_t *)address_to_pointer(number);
}

static struct backend_job hold_job(struct launch_plan *plan)
{
    struct launch_arg arg = rig_pointer(&host);
    *plan = rig_plan(&arg, 1);
    return (struct backend_job){.kind = JOB_KIND_KERNEL, .launch = {rig.module, KERNEL_HOLD, plan}};
}

static void start_holding(void)
{
    struct launch_plan plan;
    struct backend_job job = hold_job(&plan);
    atomic_store((atomic_uint *)address_to_pointer(host), 0);
    rig_submit(&job, 1, XPUD__TIMING__TIMING_NONE);
}

/* Twice round the slots, and with more spans in flight than there are regular lists. */
START_TEST(keeps_a_full_queue_of_batches_and_replays_in_order)
{
    Xpud__Timing timing = _i ? XPUD__TIMING__TIMING_NONE : XPUD__TIMING__TIMING_BATCHES;
    struct digits digits;
    uint64_t expected = 0;
    start();
    make_digits(&digits, 1000);
    struct backend_recording *recording = rig_record(digits.jobs, 3);
    for (int round = 0; round < 2; round++) {
        start_holding();
        for (uint32_t span = 1; span < BACKEND_QUEUE_DEPTH; span++) {
            uint32_t count = span % 5;
            make_digits(&digits, span);
            if (count == 0)
                rig_replay(recording, timing);
            else
                rig_submit(digits.jobs, count, timing);
            expected = count ? with_digits(expected, span, count) : with_digits(expected, 1000, 3);
        }
        if (round == 1)
            rig.backend->recording_close(recording);
        rig_release_hold(host);
        ck_assert(!rig_finish().measured);
        for (uint32_t span = 1; span < BACKEND_QUEUE_DEPTH; span++)
            ck_assert_int_eq(rig_finish().measured, !_i);
        ck_assert_uint_eq(read_number(), expected);
    }
    ck_assert_int_eq(spy.timestamp_queries > 0, !_i);

    /* The driver would refuse to destroy a kernel that a list still names, and leak it. */
    rig.backend->module_unload(rig.device, rig.module);
    rig.module = NULL;
    ck_assert_uint_eq(spy.kernels_destroyed, KERNEL_COUNT);
}
END_TEST

START_TEST(replays_without_appending_again)
{
    struct digits digits;
    start();
    make_digits(&digits, 1);
    struct backend_recording *recording = rig_record(digits.jobs, MOST_DIGITS);
    uint64_t expected = 0;
    for (int i = 0; i < 10; i++) {
        rig_replay(recording, XPUD__TIMING__TIMING_JOBS);
        ck_assert(rig_finish().measured);
        expected = with_digits(expected, 1, MOST_DIGITS);
    }
    ck_assert_uint_eq(read_number(), expected);
    ck_assert_uint_eq(spy.launches, MOST_DIGITS);
    ck_assert_uint_eq(spy.executions, 10);
    rig.backend->recording_close(recording);
}
END_TEST

START_TEST(ends_no_span_before_its_fence)
{
    struct failure failure;
    struct backend_times times;
    struct digits digits;
    start();
    make_digits(&digits, 1);
    spy.holds_fences = true;
    rig_submit(digits.jobs, MOST_DIGITS, XPUD__TIMING__TIMING_NONE);
    while (spy.fence_queries == 0)
        ck_assert_int_eq(rig.backend->poll(rig.queue, &times, &failure), BACKEND_RUNNING);
    spy.holds_fences = false;
    rig_finish();
}
END_TEST

/* A batch on the immediate list, one on a regular list, and a replay. */
START_TEST(times_a_span_from_its_first_job_to_its_last)
{
    const uint64_t hold_ns = 5 * NS_PER_MS;
    struct digits digits;
    start();
    atomic_uint *flags = address_to_pointer(host);
    size_t count = _i == 0 ? 2 : 3;
    for (size_t place = 0; place < count; place++) {
        make_digits(&digits, 1);
        digits.jobs[place] = hold_job(&digits.plans[place]);
        flags[0] = flags[1] = 0;
        struct backend_recording *recording = _i == 2 ? rig_record(digits.jobs, count) : NULL;
        uint64_t before_ns = monotonic_ns();
        if (recording) {
            rig_replay(recording, XPUD__TIMING__TIMING_BATCHES);
            rig.backend->recording_close(recording);
        } else {
            rig_submit(digits.jobs, count, XPUD__TIMING__TIMING_BATCHES);
        }
        rig_release_hold_after(host, hold_ns);
        struct backend_times times = rig_finish();
        ck_assert(times.measured && times.started_ns >= before_ns);
        ck_assert_uint_ge(times.duration_ns, hold_ns * 9 / 10);
        ck_assert_uint_le(times.duration_ns, monotonic_ns() - before_ns);
    }
}
END_TEST

static void make_fills(Xpud__Fill *fills, struct backend_job *jobs, uint32_t *patterns,
                       uint32_t first)
{
    for (uint32_t i = 0; i < BACKEND_BATCH_JOBS; i++) {
        patterns[i] = first + i;
        fills[i] = (Xpud__Fill){.destination = host + patterns[i] * 2048ULL,
                                .size = 2048,
                                .pattern = {sizeof i, (uint8_t *)&patterns[i]}};
        jobs[i] = (struct backend_job){.kind = JOB_KIND_FILL, .fill = &fills[i]};
    }
}

/* The second run has more wide patterns than one list takes. */
START_TEST(keeps_the_patterns_of_batches_and_recordings_apart)
{
    enum {
        BATCHES = 10,
        RECORDED = 5
    };
    struct failure failure;
    Xpud__Fill fills[BACKEND_BATCH_JOBS];
    struct backend_job jobs[BACKEND_BATCH_JOBS];
    uint32_t patterns[BACKEND_BATCH_JOBS];
    rig_set("XPUD_CPU_MAX_FILL_PATTERN", _i ? "128" : "1");
    start();
    start_holding();
    struct backend_recording *recording = rig_record(NULL, 0);
    for (uint32_t group = 0; group < RECORDED + BATCHES; group++) {
        make_fills(fills, jobs, patterns, 1 + group * BACKEND_BATCH_JOBS);
        if (group >= RECORDED)
            rig_submit(jobs, LENGTH(jobs), XPUD__TIMING__TIMING_NONE);
        for (size_t i = 0; group < RECORDED && i < LENGTH(jobs); i++)
            assert_succeeds(rig.backend->recording_add(recording, &jobs[i], &failure));
    }
    rig_replay(recording, XPUD__TIMING__TIMING_NONE);
    rig_replay(recording, XPUD__TIMING__TIMING_NONE);
    rig.backend->recording_close(recording);
    rig_release_hold(host);
    for (int i = 0; i < 1 + BATCHES + 2; i++)
        rig_finish();
    uint32_t right = 1;
    while (*(uint32_t *)address_to_pointer(host + right * 2048ULL + 2044) == right)
        right++;
    ck_assert_uint_eq(right, 1 + (RECORDED + BATCHES) * BACKEND_BATCH_JOBS);
}
END_TEST

START_TEST(starts_a_batch_up_to_a_refused_job)
{
    struct failure failure;
    struct digits digits;
    const struct launch_arg too_short = {XPUD__ARG_KIND__ARG_VALUE, 2, "ab"};
    uint64_t expected = 0;
    start();
    for (uint32_t bad = 0; bad < 5; bad++) {
        make_digits(&digits, 1);
        digits.plans[bad].args[0] = too_short;
        size_t started =
            rig.backend->submit(rig.queue, digits.jobs, 5, XPUD__TIMING__TIMING_BATCHES, &failure);
        ck_assert_uint_eq(started, bad);
        if (bad == 0)
            assert_fails(started, INVALID_ARGUMENT, "argument 1");
        else
            ck_assert(rig_finish().measured);
        expected = with_digits(expected, 1, bad);
        ck_assert_uint_eq(read_number(), expected);
    }
    struct backend_recording *recording = rig_record(digits.jobs, 4);
    assert_fails(rig.backend->recording_add(recording, &digits.jobs[4], &failure), INVALID_ARGUMENT,
                 "argument 1");
    rig.backend->recording_close(recording);
}
END_TEST

START_TEST(goes_on_when_no_more_lists_can_be_made)
{
    struct failure failure;
    struct digits digits;
    start();
    make_digits(&digits, 1);
    struct backend_recording *recording = rig_record(digits.jobs, 2);
    spy.lacks_regular_lists = true;
    assert_fails(rig.backend->recording_open(rig.queue, &failure), OUT_OF_MEMORY, "command list");
    rig_replay(recording, XPUD__TIMING__TIMING_JOBS);
    rig_replay(recording, XPUD__TIMING__TIMING_JOBS);
    rig_submit(digits.jobs, MOST_DIGITS, XPUD__TIMING__TIMING_BATCHES);
    rig.backend->recording_close(recording);
    for (int i = 0; i < 3; i++)
        ck_assert(rig_finish().measured);
    ck_assert_uint_eq(read_number(),
                      with_digits(with_digits(with_digits(0, 1, 2), 1, 2), 1, MOST_DIGITS));
}
END_TEST

START_TEST(notices_a_loss_in_a_batch)
{
    struct failure failure;
    struct backend_times times;
    struct digits digits;
    rig_set("XPUD_CPU_LOSE_DEVICE_AFTER", "3");
    start();
    make_digits(&digits, 1);
    start_holding();
    rig_submit(digits.jobs, MOST_DIGITS, XPUD__TIMING__TIMING_NONE);
    rig_release_hold(host);
    enum backend_progress progress = rig_wait(&times, &failure);
    if (progress == BACKEND_DONE)
        progress = rig_wait(&times, &failure);
    assert_fails(progress != BACKEND_FAILED, DEVICE_FAULT, "the device was lost");
}
END_TEST

START_TEST(reuses_a_closed_queue_only_for_its_priority)
{
    static const struct {
        Xpud__Priority asked;
        ze_command_queue_priority_t given;
    } priorities[] = {
        {XPUD__PRIORITY__PRIORITY_LOW, ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW},
        {XPUD__PRIORITY__PRIORITY_HIGH, ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH},
    };
    start();
    for (size_t i = 0; i < LENGTH(priorities); i++) {
        rig_reopen_queue(priorities[i].asked);
        ck_assert_int_eq(spy.list_priority, priorities[i].given);
    }
    unsigned lists = spy.lists_created;
    for (size_t i = 0; i < LENGTH(priorities); i++) {
        rig_reopen_queue(priorities[i].asked);
        rig.backend->recording_close(rig_record(NULL, 0));
        ck_assert_int_eq(spy.queue_priority, priorities[i].given);
    }
    ck_assert_uint_eq(spy.lists_created, lists);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("level_zero spans");
    TCase *tcase = rig_case(suite, "cpu driver");
    tcase_add_loop_test(tcase, keeps_a_full_queue_of_batches_and_replays_in_order, 0, 2);
    tcase_add_test(tcase, replays_without_appending_again);
    tcase_add_test(tcase, ends_no_span_before_its_fence);
    tcase_add_loop_test(tcase, times_a_span_from_its_first_job_to_its_last, 0, 3);
    tcase_add_loop_test(tcase, keeps_the_patterns_of_batches_and_recordings_apart, 0, 2);
    tcase_add_test(tcase, starts_a_batch_up_to_a_refused_job);
    tcase_add_test(tcase, goes_on_when_no_more_lists_can_be_made);
    tcase_add_test(tcase, notices_a_loss_in_a_batch);
    tcase_add_test(tcase, reuses_a_closed_queue_only_for_its_priority);
    return suite;
}
