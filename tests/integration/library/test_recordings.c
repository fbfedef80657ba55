/* Recordings: replayed as recorded, changed between replays, and good across faults and queues. */
#include "tests/harness/raw.h"
#include "tests/harness/session.h"

static xpud_recording *recording;
static uint64_t *number;
static uint64_t expected;

static void set_up(void)
{
    assert_ok(xpud_recording_open(the.context, &recording));
    number = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *number);
    *number = expected = 0;
}

/* Such a queue gives whole recordings to the driver, and the default one their steps. */
static void time_only_batches(void)
{
    xpud_queue_close(the.queue);
    the.queue =
        session_open_queue_with(&the, (xpud_queue_options){.profiling = XPUD_PROFILING_BATCHES});
}

static void tear_down(void)
{
    xpud_recording_close(recording);
}

static uint32_t record_digit(xpud_recording *into, uint64_t *target, uint32_t digit)
{
    uint32_t step;
    assert_ok(xpud_record_launch(into, session_kernel(&the, "append_digit"), RANGE(1),
                                 ARGS(xpud_arg_pointer(target), xpud_arg_u32(digit)), &step));
    return step;
}

static void expect_digit(uint32_t digit)
{
    expected = expected * 31 + digit;
}

static void assert_number(xpud_queue *queue)
{
    assert_ok(xpud_queue_wait(queue, XPUD_FOREVER));
    ck_assert_uint_eq(*number, expected);
}

START_TEST(replays_and_single_jobs_run_in_order)
{
    xpud_queue *queue =
        session_open_queue_with(&the, (xpud_queue_options){.profiling = (xpud_profiling)_i});
    for (uint32_t i = 0; i < 20; i++)
        ck_assert_uint_eq(record_digit(recording, number, i), i);
    ck_assert_uint_eq(*number, 0);
    for (uint32_t round = 0; round < 30; round++) {
        assert_ok(xpud_replay(queue, recording, NULL));
        for (uint32_t i = 0; i < 20; i++)
            expect_digit(i);
        if (round % 3 == 0) {
            session_launch(&the, queue, "append_digit",
                           ARGS(xpud_arg_pointer(number), xpud_arg_u32(round)));
            expect_digit(round);
        }
    }
    assert_number(queue);
    xpud_queue_close(queue);
}
END_TEST

START_TEST(copies_fills_and_steps_that_do_nothing_take_their_turn)
{
    uint64_t *scratch = session_alloc(&the, XPUD_MEMORY_DEVICE, 4096);
    const uint64_t pattern[4] = {7, 8, 9, 10};
    assert_ok(xpud_record_fill(recording, scratch, pattern, sizeof pattern, 4096));
    assert_ok(xpud_record_copy(recording, scratch + 510, number, sizeof *number));
    assert_ok(xpud_record_copy(recording, NULL, NULL, 0));
    assert_ok(
        xpud_record_launch(recording, session_kernel(&the, "empty"), RANGE(0), NULL, 0, NULL));
    record_digit(recording, scratch + 510, 1);
    uint32_t step = record_digit(recording, scratch + 510, 2);
    assert_ok(xpud_record_copy(recording, number, scratch + 510, sizeof *number));
    for (uint32_t round = 0; round < 3; round++) {
        assert_ok(xpud_recording_set_arg(recording, step, 1, xpud_arg_u32(round)));
        assert_ok(xpud_replay(the.queue, recording, NULL));
        expect_digit(1);
        expect_digit(round);
    }
    assert_number(the.queue);
    uint64_t tail[4] = {0};
    assert_ok(xpud_copy(the.queue, tail, scratch + 508, sizeof tail, NULL));
    ck_assert(tail[0] == 7 && tail[1] == 8 && tail[2] == expected && tail[3] == 10);
}
END_TEST

START_TEST(a_change_affects_only_later_replays)
{
    record_digit(recording, number, 1);
    uint32_t step = record_digit(recording, number, 0);
    struct held_kernel hold = hold_start(&the, the.queue);
    for (uint32_t round = 0; round < 100; round++) {
        assert_ok(xpud_recording_set_arg(recording, step, 1, xpud_arg_u32(round)));
        if (round == 50)
            record_digit(recording, number, 77);
        assert_ok(xpud_replay(the.queue, recording, NULL));
        expect_digit(1);
        expect_digit(round);
        if (round >= 50)
            expect_digit(77);
    }
    xpud_recording_close(recording);
    recording = NULL;
    hold_release(&hold);
    assert_number(the.queue);
}
END_TEST

START_TEST(a_change_keeps_every_other_kind_of_argument)
{
    int32_t *values = session_alloc(&the, XPUD_MEMORY_SHARED, 17 * sizeof *values);
    double *out = session_alloc(&the, XPUD_MEMORY_SHARED, 8 * sizeof *out);
    for (int i = 0; i < 17; i++)
        values[i] = i;
    const float vector[4] = {1, 2, 3, 4};
    const struct {
        char small;
        double wide;
        int last;
    } mixed = {1, 0.5, 100};
    assert_ok(xpud_record_launch(
        recording, session_kernel(&the, "echo_arguments"), RANGE(1),
        ARGS(xpud_arg_pointer(out), xpud_arg_scalar(XPUD_TYPE_I8, &(int8_t){-3}),
             xpud_arg_scalar(XPUD_TYPE_U16, &(uint16_t){9}), xpud_arg_i32(5), xpud_arg_u64(6),
             xpud_arg_f32(7), xpud_arg_f64(8), xpud_arg_bytes(vector, sizeof vector),
             xpud_arg_bytes(&mixed, sizeof mixed)),
        NULL));
    assert_ok(xpud_record_launch(
        recording, session_kernel(&the, "group_sums"), &(xpud_range){1, {16}, {16}},
        ARGS(xpud_arg_pointer(number), xpud_arg_pointer(values), xpud_arg_local(64)), NULL));
    assert_ok(xpud_replay(the.queue, recording, NULL));
    assert_ok(xpud_recording_set_arg(recording, 0, 3, xpud_arg_i32(-50)));
    assert_ok(xpud_recording_set_arg(recording, 1, 1, xpud_arg_pointer(values + 1)));
    assert_ok(xpud_recording_set_arg(recording, 1, 2, xpud_arg_local(1024)));
    assert_ok(xpud_replay(the.queue, recording, NULL));
    expected = 136;
    assert_number(the.queue);
    ck_assert_mem_eq(out, ((double[]){-3, 9, -50, 6, 7, 8, 41, 101.5}), 8 * sizeof *out);
}
END_TEST

START_TEST(a_replay_is_one_job_with_one_duration)
{
    xpud_event event;
    uint64_t duration_ns;
    assert_ok(xpud_replay(the.queue, recording, &event));
    assert_ok(xpud_event_wait(event, XPUD_FOREVER));
    assert_status(xpud_event_duration(event, &duration_ns), XPUD_ERROR_NOT_AVAILABLE, "");

    record_digit(recording, number, 1);
    record_digit(recording, number, 2);
    assert_ok(xpud_queue_set_label(the.queue, "frame"));
    assert_ok(xpud_replay(the.queue, recording, &event));
    ck_assert_uint_eq(event.sequence, 2);
    assert_ok(xpud_event_wait(event, XPUD_FOREVER));
    assert_ok(xpud_event_duration(event, &duration_ns));
    Xpud__Reply *reply = daemon_jobs(&shared_daemon, 2);
    const Xpud__JobRow *row = reply->jobs->jobs[0];
    ck_assert_str_eq(row->kind, "replay");
    ck_assert_str_eq(row->label, "frame");
    ck_assert(row->measured && row->duration_ns == duration_ns && duration_ns > 0);
    ck_assert_str_eq(reply->jobs->jobs[1]->kind, "marker");
    message_free(reply);
}
END_TEST

/* More steps than a queue has on the device at a time, and one of them is long. */
#define LONG_RECORDING 300
#define HELD_STEP 150

static volatile uint32_t *record_with_held_step(void)
{
    uint32_t *flags = session_alloc(&the, XPUD_MEMORY_SHARED, 2 * sizeof *flags);
    flags[0] = flags[1] = 0;
    for (uint32_t i = 0; i < LONG_RECORDING; i++) {
        if (i == HELD_STEP) {
            assert_ok(xpud_record_launch(recording, session_kernel(&the, "hold"), RANGE(1),
                                         ARGS(xpud_arg_pointer(flags)), NULL));
        } else {
            record_digit(recording, number, i);
            expect_digit(i);
        }
    }
    return flags;
}

START_TEST(each_step_has_its_own_duration_in_the_history)
{
    xpud_event event;
    volatile uint32_t *flags = record_with_held_step();
    assert_ok(xpud_queue_set_label(the.queue, "frame"));
    assert_ok(xpud_replay(the.queue, recording, &event));
    wait_until(flags[1] == 1);
    uint64_t running_ns = monotonic_ns();
    assert_status(xpud_event_wait(event, 20 * NS_PER_MS), XPUD_ERROR_NOT_READY, "");
    uint64_t held_ns = monotonic_ns() - running_ns;
    flags[0] = 1;
    assert_number(the.queue);

    Xpud__Reply *reply = daemon_jobs(&shared_daemon, LONG_RECORDING + 1);
    Xpud__JobRow **latest = reply->jobs->jobs;
    ck_assert_str_eq(latest[0]->kind, "replay");
    ck_assert(!latest[0]->measured);
    uint64_t steps_ns = 0;
    for (uint32_t i = 0; i < LONG_RECORDING; i++) {
        const Xpud__JobRow *row = latest[LONG_RECORDING - i];
        ck_assert_str_eq(row->kernel, i == HELD_STEP ? "hold" : "append_digit");
        ck_assert_str_eq(row->label, "frame");
        ck_assert(row->measured && (i != HELD_STEP || row->duration_ns >= held_ns * 99 / 100));
        steps_ns += row->duration_ns;
    }
    message_free(reply);
    uint64_t whole_ns;
    assert_ok(xpud_event_duration(event, &whole_ns));
    ck_assert_uint_ge(whole_ns, steps_ns * 99 / 100);
}
END_TEST

START_TEST(a_replay_outlives_its_recording_and_module)
{
    volatile uint32_t *flags = record_with_held_step();
    assert_ok(xpud_replay(the.queue, recording, NULL));
    wait_until(flags[1] == 1);
    xpud_recording_close(recording);
    recording = NULL;
    xpud_module_unload(the.module);
    the.module = NULL;
    flags[0] = 1;
    assert_number(the.queue);
}
END_TEST

START_TEST(no_step_runs_after_one_that_passes_the_time_limit)
{
    xpud_queue *queue =
        session_open_queue_with(&the, (xpud_queue_options){.job_timeout_ns = 300 * NS_PER_MS});
    volatile uint32_t *flags = record_with_held_step();
    assert_ok(xpud_replay(queue, recording, NULL));
    assert_status(xpud_queue_wait(queue, XPUD_FOREVER), XPUD_ERROR_JOB_TIMEOUT, "");
    if (flags[1])
        assert_contains(xpud_last_error(), "kernel hold");
    assert_ok(xpud_queue_clear_error(queue));
    /* On a busy machine the time may run out before the held step. */
    expected = 0;
    for (uint32_t i = 0; i < HELD_STEP && (flags[1] || expected != *number); i++)
        expect_digit(i);
    assert_number(queue);
    xpud_queue_close(queue);
}
END_TEST

START_TEST(each_queue_gets_the_changes_that_it_missed)
{
    xpud_queue *queues[] = {the.queue, session_open_queue(&the)};
    uint32_t digits[3] = {0};
    for (size_t i = 0; i < LENGTH(digits); i++)
        record_digit(recording, number, 0);
    for (uint32_t round = 0; round < 12; round++) {
        xpud_queue *queue = queues[round % 4 == 0];
        digits[round % 3] = round;
        assert_ok(xpud_recording_set_arg(recording, round % 3, 1, xpud_arg_u32(round)));
        assert_ok(xpud_replay(queue, recording, NULL));
        for (size_t i = 0; i < LENGTH(digits); i++)
            expect_digit(digits[i]);
        assert_number(queue);
    }
    xpud_queue_close(queues[1]);
}
END_TEST

START_TEST(more_recordings_than_a_queue_keeps_take_turns)
{
    xpud_recording *many[LIMIT_QUEUE_RECORDINGS + 2];
    for (uint32_t i = 0; i < LENGTH(many); i++) {
        assert_ok(xpud_recording_open(the.context, &many[i]));
        for (uint32_t steps = 3 - i % 3; steps > 0; steps--)
            record_digit(many[i], number, i);
    }
    for (uint32_t turn = 0; turn < 2 * LENGTH(many); turn++) {
        uint32_t i = turn % LENGTH(many);
        assert_ok(xpud_replay(the.queue, many[i], NULL));
        for (uint32_t steps = 3 - i % 3; steps > 0; steps--)
            expect_digit(i);
    }
    assert_number(the.queue);
    for (size_t i = 0; i < LENGTH(many); i++)
        xpud_recording_close(many[i]);
}
END_TEST

START_TEST(the_longest_recording_passes_through_a_smaller_ring)
{
    for (uint32_t i = 0; i < LIMIT_RECORDING_STEPS; i++) {
        record_digit(recording, number, i);
        expect_digit(i);
    }
    assert_status(xpud_record_copy(recording, NULL, NULL, 0), XPUD_ERROR_LIMIT, "4096 steps");
    assert_ok(xpud_replay(the.queue, recording, NULL));
    assert_number(the.queue);
}
END_TEST

START_TEST(a_freed_block_is_refused_until_its_arguments_change)
{
    uint64_t *doomed = session_alloc_publishable(&the, XPUD_MEMORY_DEVICE, 8);
    record_digit(recording, number, 1);
    assert_ok(xpud_record_launch(
        recording, session_kernel(&the, "saxpy"), RANGE(1),
        ARGS(xpud_arg_pointer(doomed), xpud_arg_pointer(doomed), xpud_arg_f32(1), xpud_arg_u32(1)),
        NULL));
    assert_ok(xpud_replay(the.queue, recording, NULL));
    assert_ok(xpud_free(the.context, doomed));
    assert_status(xpud_replay(the.queue, recording, NULL), XPUD_ERROR_BAD_POINTER, "step 1: ");
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    assert_ok(xpud_pool_trim(the.context));

    float *y = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *y);
    *y = 4;
    assert_ok(xpud_recording_set_arg(recording, 1, 0, xpud_arg_pointer(y)));
    assert_status(xpud_replay(the.queue, recording, NULL), XPUD_ERROR_BAD_POINTER, "argument 2");
    assert_ok(xpud_recording_set_arg(recording, 1, 1, xpud_arg_pointer(y)));
    assert_ok(xpud_replay(the.queue, recording, NULL));
    expect_digit(1);
    expect_digit(1);
    assert_number(the.queue);
    ck_assert_float_eq(*y, 8);
}
END_TEST

START_TEST(a_recording_keeps_its_module_and_outlives_its_worker)
{
    xpud_module *module;
    const xpud_kernel *kernel;
    assert_ok(
        xpud_module_load_file(the.context, test_build_path(BASIC_BUNDLE).text, NULL, &module));
    assert_ok(xpud_module_find_kernel(module, "append_digit", &kernel));
    assert_ok(xpud_record_launch(recording, kernel, RANGE(1),
                                 ARGS(xpud_arg_pointer(number), xpud_arg_u32(3)), NULL));
    xpud_module_unload(module);
    xpud_queue *idle = session_open_queue(&the);
    for (int round = 0; round < 2; round++) {
        if (round > 0)
            session_assert_faults(&the);
        assert_ok(xpud_replay(the.queue, recording, NULL));
        expect_digit(3);
        assert_number(the.queue);
        assert_ok(xpud_replay(idle, recording, NULL));
        expect_digit(3);
        assert_number(idle);
    }
    xpud_queue_close(idle);
}
END_TEST

START_TEST(mistakes_are_refused_and_change_nothing)
{
    uint64_t plain;
    record_digit(recording, number, 4);
    assert_ok(xpud_record_copy(recording, NULL, NULL, 0));
    assert_status(xpud_record_copy(recording, &plain, number, sizeof plain), XPUD_ERROR_BAD_POINTER,
                  "not this context's memory");
    assert_status(xpud_record_fill(recording, number, "abc", 3, 6), XPUD_ERROR_INVALID_ARGUMENT,
                  "pattern");
    assert_status(xpud_record_launch(recording, session_kernel(&the, "append_digit"), RANGE(1),
                                     NULL, 0, NULL),
                  XPUD_ERROR_INVALID_ARGUMENT, "it takes 2 arguments");
    for (uint32_t step = 1; step <= 2; step++)
        assert_status(xpud_recording_set_arg(recording, step, 0, xpud_arg_u32(1)),
                      XPUD_ERROR_INVALID_ARGUMENT, "no launch as step");
    assert_status(xpud_recording_set_arg(recording, 0, 2, xpud_arg_u32(1)),
                  XPUD_ERROR_INVALID_ARGUMENT, "none at index 2");
    assert_status(xpud_recording_set_arg(recording, 0, 1, xpud_arg_f32(1)),
                  XPUD_ERROR_INVALID_ARGUMENT, "does not fit");
    assert_status(xpud_recording_set_arg(recording, 0, 0, xpud_arg_pointer(&plain)),
                  XPUD_ERROR_BAD_POINTER, "argument 1");

    struct session other;
    session_open(&other, &shared_daemon);
    assert_status(xpud_replay(other.queue, recording, NULL), XPUD_ERROR_INVALID_ARGUMENT,
                  "another context");
    assert_status(
        xpud_record_launch(recording, session_kernel(&other, "empty"), RANGE(1), NULL, 0, NULL),
        XPUD_ERROR_INVALID_ARGUMENT, "another context");
    session_close(&other);

    assert_ok(xpud_replay(the.queue, recording, NULL));
    expect_digit(4);
    assert_number(the.queue);
}
END_TEST

static const struct {
    uint32_t recording;
    uint32_t index;
    bool foreign;
    Xpud__Code code;
    const char *part;
} raw_cases[] = {
    {0, 0, false, XPUD__CODE__OK, ""},
    {0, 0, true, XPUD__CODE__BAD_POINTER, "step 0: "},
    {0, 1, false, XPUD__CODE__INVALID_ARGUMENT, "had only 0"},
    {LIMIT_QUEUE_RECORDINGS, 0, false, XPUD__CODE__LIMIT, "0 to 127"},
};

START_TEST(the_worker_checks_steps_for_itself)
{
    struct raw_client client = raw_client_open(&shared_daemon);
    uint8_t *own = address_to_pointer(raw_lease(&client, XPUD__MEMORY_KIND__MEMORY_SHARED));
    int queue = raw_open_queue(&client, false);
    Xpud__Fill fill = XPUD__FILL__INIT;
    fill.destination = raw_cases[_i].foreign ? (uintptr_t)number : (uintptr_t)own;
    fill.size = 1;
    fill.pattern = (ProtobufCBinaryData){1, (uint8_t *)"x"};
    Xpud__Step step = XPUD__STEP__INIT;
    step.recording = raw_cases[_i].recording;
    step.index = raw_cases[_i].index;
    step.body_case = XPUD__STEP__BODY_FILL;
    step.fill = &fill;
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = XPUD__JOB__BODY_STEP;
    job.step = &step;
    raw_send(queue, &job.base, -1);

    Xpud__Replay replay = XPUD__REPLAY__INIT;
    job.body_case = XPUD__JOB__BODY_REPLAY;
    job.replay = &replay;
    raw_run(queue, &job, raw_cases[_i].code, raw_cases[_i].part);
    ck_assert_int_eq(*own, _i == 0 ? 'x' : 0);
    ck_assert_uint_eq(*number, 0);
    close(queue);
    close(client.socket);
}
END_TEST

static void add_common_tests(TCase *tcase)
{
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, copies_fills_and_steps_that_do_nothing_take_their_turn);
    tcase_add_test(tcase, a_change_affects_only_later_replays);
    tcase_add_test(tcase, a_change_keeps_every_other_kind_of_argument);
    tcase_add_test(tcase, each_queue_gets_the_changes_that_it_missed);
    tcase_add_test(tcase, more_recordings_than_a_queue_keeps_take_turns);
    tcase_add_test(tcase, the_longest_recording_passes_through_a_smaller_ring);
    tcase_add_test(tcase, a_freed_block_is_refused_until_its_arguments_change);
    tcase_add_test(tcase, a_replay_outlives_its_recording_and_module);
    tcase_add_test(tcase, a_recording_keeps_its_module_and_outlives_its_worker);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("recordings");
    TCase *tcase = session_case(suite, "step by step");
    add_common_tests(tcase);
    tcase_add_loop_test(tcase, replays_and_single_jobs_run_in_order, 0, 3);
    tcase_add_test(tcase, each_step_has_its_own_duration_in_the_history);
    tcase_add_test(tcase, no_step_runs_after_one_that_passes_the_time_limit);
    tcase_add_test(tcase, mistakes_are_refused_and_change_nothing);
    tcase_add_loop_test(tcase, the_worker_checks_steps_for_itself, 0, LENGTH(raw_cases));

    tcase = session_case(suite, "whole");
    tcase_add_checked_fixture(tcase, time_only_batches, NULL);
    add_common_tests(tcase);
    tcase_add_test(tcase, a_replay_is_one_job_with_one_duration);
    return suite;
}
