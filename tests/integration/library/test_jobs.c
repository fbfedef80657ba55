/* Launches, copies and fills give the right results, in order, with their durations. */
#include "tests/harness/session.h"

#include <pthread.h>
#include <stdlib.h>

static const xpud_memory_kind kinds[] = {XPUD_MEMORY_HOST, XPUD_MEMORY_DEVICE, XPUD_MEMORY_SHARED};

static void finish(void)
{
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
}

START_TEST(a_kernel_computes_in_each_kind_of_memory)
{
    enum {
        COUNT = 100003
    };
    const size_t size = COUNT * sizeof(float);
    float *host = session_alloc(&the, XPUD_MEMORY_HOST, size);
    float *x = session_alloc(&the, kinds[_i], size);
    float *y = session_alloc(&the, kinds[_i], size);
    for (int i = 0; i < COUNT; i++)
        host[i] = (float)i;

    const float one = 1;
    assert_ok(xpud_copy(the.queue, x, host, size, NULL));
    assert_ok(xpud_fill(the.queue, y, &one, sizeof one, size, NULL));
    assert_ok(xpud_launch(
        the.queue, session_kernel(&the, "saxpy"), RANGE(COUNT),
        ARGS(xpud_arg_pointer(y), xpud_arg_pointer(x), xpud_arg_f32(2), xpud_arg_u32(COUNT)),
        NULL));
    assert_ok(xpud_copy(the.queue, host, y, size, NULL));
    finish();

    int right = 0;
    for (int i = 0; i < COUNT; i++)
        right += host[i] == (float)(2 * i + 1);
    ck_assert_int_eq(right, COUNT);
}
END_TEST

START_TEST(ranges_have_one_to_three_dimensions)
{
    static const xpud_range ranges[] = {
        {1, {5}, {35}}, {2, {4, 3}, {12, 9}}, {3, {2, 3, 4}, {6, 9, 8}}, {3, {0}, {7, 11, 13}}};
    const xpud_range *range = &ranges[_i];
    uint64_t width = range->global[0];
    uint64_t height = MAX(range->global[1], 1);
    uint64_t items = width * height * MAX(range->global[2], 1);
    uint32_t group = range->local[0] * MAX(range->local[1], 1) * MAX(range->local[2], 1);
    uint32_t *out = session_alloc(&the, XPUD_MEMORY_SHARED, items * 4 * sizeof *out);
    assert_ok(xpud_launch(the.queue, session_kernel(&the, "coordinates"), range,
                          ARGS(xpud_arg_pointer(out)), NULL));
    finish();

    uint64_t right = 0;
    for (uint64_t i = 0; i < items; i++) {
        const uint32_t *seen = &out[4 * i];
        right += seen[0] == i % width && seen[1] == i / width % height &&
                 seen[2] == i / width / height && (group ? seen[3] == group : seen[3] > 1);
    }
    ck_assert_uint_eq(right, items);
}
END_TEST

START_TEST(work_groups_share_local_memory)
{
    enum {
        GROUP = 64,
        GROUPS = 50
    };
    int *values = session_alloc(&the, XPUD_MEMORY_SHARED, GROUP * GROUPS * sizeof(int));
    int *sums = session_alloc(&the, XPUD_MEMORY_SHARED, GROUPS * sizeof(int));
    int expected[GROUPS] = {0};
    for (int i = 0; i < GROUP * GROUPS; i++)
        expected[i / GROUP] += values[i] = i * 7 % 101 - 50;
    assert_ok(xpud_launch(
        the.queue, session_kernel(&the, "group_sums"), &(xpud_range){1, {GROUP}, {GROUP * GROUPS}},
        ARGS(xpud_arg_pointer(sums), xpud_arg_pointer(values), xpud_arg_local(GROUP * sizeof(int))),
        NULL));
    assert_ok(xpud_launch(the.queue, session_kernel(&the, "three_locals"), RANGE(16),
                          ARGS(xpud_arg_pointer(values), xpud_arg_local(17), xpud_arg_local(64)),
                          NULL));
    finish();
    ck_assert_mem_eq(sums, expected, sizeof expected);
    for (int lane = 0; lane < 16; lane++)
        ck_assert_int_eq(values[lane], 10101 * (15 - lane));
}
END_TEST

START_TEST(scalars_vectors_and_structs_arrive_whole)
{
    double *out = session_alloc(&the, XPUD_MEMORY_SHARED, 8 * sizeof *out);
    const int8_t a = -3;
    const uint16_t b = 65000;
    const float vector[4] = {1, 2, 3, 4};
    const struct {
        char small;
        double wide;
        int last;
    } mixed = {5, 0.25, 700};
    session_launch(&the, the.queue, "echo_arguments",
                   ARGS(xpud_arg_pointer(out), xpud_arg_scalar(XPUD_TYPE_I8, &a),
                        xpud_arg_scalar(XPUD_TYPE_U16, &b), xpud_arg_i32(-70000),
                        xpud_arg_u64(1ULL << 40), xpud_arg_f32(1.5F), xpud_arg_f64(1e100),
                        xpud_arg_bytes(vector, sizeof vector),
                        xpud_arg_bytes(&mixed, sizeof mixed)));
    finish();
    const double expected[8] = {-3, 65000, -70000, 0x1p40, 1.5, 1e100, 41, 705.25};
    for (int i = 0; i < 8; i++)
        ck_assert_double_eq(out[i], expected[i]);
}
END_TEST

START_TEST(a_fill_repeats_its_pattern_and_stops)
{
    enum {
        SIZE = 128 * 37,
        MARGIN = 128,
        WHOLE = SIZE + 2 * MARGIN
    };
    uint8_t *buffer = session_alloc(&the, kinds[_i], WHOLE);
    uint8_t *seen = session_alloc(&the, XPUD_MEMORY_HOST, WHOLE);
    uint8_t pattern[128];
    for (size_t width = 1; width <= sizeof pattern; width *= 2) {
        uint8_t expected[WHOLE] = {0};
        for (size_t i = 0; i < SIZE; i++)
            expected[MARGIN + i] = pattern[i % width] = (uint8_t)(width + i % width);
        assert_ok(xpud_fill(the.queue, buffer, "", 1, WHOLE, NULL));
        assert_ok(xpud_fill(the.queue, buffer + MARGIN, pattern, width, SIZE, NULL));
        assert_ok(xpud_copy(the.queue, seen, buffer, WHOLE, NULL));
        finish();
        ck_assert_msg(memcmp(seen, expected, WHOLE) == 0, "a pattern of %zu bytes", width);
    }
}
END_TEST

/* More jobs than the ring holds, so that submitting has to wait and the ring to wrap. */
START_TEST(jobs_run_in_order)
{
    uint64_t *number = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *number);
    uint64_t expected = *number = 0;
    xpud_event first = {0};
    for (uint32_t digit = 0; digit < 12000; digit++) {
        xpud_event event = session_launch(&the, the.queue, "append_digit",
                                          ARGS(xpud_arg_pointer(number), xpud_arg_u32(digit)));
        first = digit ? first : event;
        expected = expected * 31 + digit;
    }
    finish();
    ck_assert_uint_eq(*number, expected);

    uint64_t duration_ns;
    assert_ok(xpud_event_test(first));
    assert_status(xpud_event_duration(first, &duration_ns), XPUD_ERROR_NOT_AVAILABLE,
                  "not available");
}
END_TEST

START_TEST(submitting_does_not_wait)
{
    struct held_kernel hold = hold_start(&the, the.queue);
    xpud_event behind = session_launch(&the, the.queue, "empty", NULL, 0);
    uint64_t duration_ns;
    assert_status(xpud_event_test(hold.event), XPUD_ERROR_NOT_READY, "not ended");
    assert_status(xpud_event_wait(behind, 2 * NS_PER_MS), XPUD_ERROR_NOT_READY, "not ended");
    assert_status(xpud_queue_wait(the.queue, 0), XPUD_ERROR_NOT_READY, "not ended");
    assert_status(xpud_event_duration(hold.event, &duration_ns), XPUD_ERROR_NOT_READY, "");
    hold_release(&hold);
    assert_ok(xpud_event_wait(behind, XPUD_FOREVER));
    assert_ok(xpud_event_test(hold.event));
}
END_TEST

/* The host's clock brackets the job from both sides, however slow the machine is. */
START_TEST(a_duration_is_that_of_its_own_job)
{
    for (int round = 0; round < 3; round++) {
        uint64_t before_ns = monotonic_ns();
        struct held_kernel hold = hold_start(&the, the.queue);
        uint64_t running_ns = monotonic_ns();
        xpud_event quick = session_launch(&the, the.queue, "empty", NULL, 0);
        usleep(30000);
        uint64_t released_ns = monotonic_ns();
        hold_release(&hold);
        finish();
        uint64_t after_ns = monotonic_ns();

        uint64_t long_ns;
        uint64_t short_ns;
        assert_ok(xpud_event_duration(hold.event, &long_ns));
        assert_ok(xpud_event_duration(quick, &short_ns));
        ck_assert_uint_ge(long_ns, (released_ns - running_ns) * 99 / 100);
        ck_assert_uint_le(long_ns, (after_ns - before_ns) * 101 / 100);
        ck_assert_uint_le(short_ns, after_ns - released_ns);
    }
}
END_TEST

START_TEST(a_start_time_is_there_when_a_duration_is)
{
    int64_t started_ns;
    xpud_event empty;
    struct held_kernel hold = hold_start(&the, the.queue);
    assert_status(xpud_event_start_time(hold.event, &started_ns), XPUD_ERROR_NOT_READY, "");
    hold_release(&hold);
    assert_ok(xpud_copy(the.queue, NULL, NULL, 0, &empty));
    finish();
    assert_ok(xpud_event_start_time(hold.event, &started_ns));
    assert_status(xpud_event_start_time(empty, &started_ns), XPUD_ERROR_NOT_AVAILABLE, "not timed");
}
END_TEST

START_TEST(empty_jobs_succeed_with_no_duration)
{
    uint32_t *value = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *value);
    *value = 7;
    xpud_event events[3];
    assert_ok(xpud_launch(the.queue, session_kernel(&the, "increment"), RANGE(0),
                          ARGS(xpud_arg_pointer(value)), &events[0]));
    assert_ok(xpud_copy(the.queue, NULL, NULL, 0, &events[1]));
    assert_ok(xpud_fill(the.queue, value, "", 1, 0, &events[2]));
    finish();
    ck_assert_uint_eq(*value, 7);
    uint64_t duration_ns;
    for (size_t i = 0; i < LENGTH(events); i++)
        assert_status(xpud_event_duration(events[i], &duration_ns), XPUD_ERROR_NOT_AVAILABLE,
                      "not available");
}
END_TEST

START_TEST(launches_outlive_their_module)
{
    uint32_t *count = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *count);
    *count = 0;
    struct held_kernel hold = hold_start(&the, the.queue);
    for (int i = 0; i < 200; i++)
        session_launch(&the, the.queue, "increment", ARGS(xpud_arg_pointer(count)));
    xpud_module_unload(the.module);
    the.module = NULL;
    hold_release(&hold);
    finish();
    ck_assert_uint_eq(*count, 200);
}
END_TEST

enum {
    THREADS = 6,
    ROUNDS = 150
};

static void *count_in_thread(void *shared_count)
{
    xpud_queue *own = session_open_queue(&the);
    const uint32_t start = 41;
    for (int round = 0; round < ROUNDS; round++) {
        uint32_t *value = session_alloc(&the, XPUD_MEMORY_SHARED, 4 + 40000 * (size_t)round);
        assert_ok(xpud_fill(own, value, &start, sizeof start, sizeof start, NULL));
        xpud_event mine = session_launch(&the, own, "increment", ARGS(xpud_arg_pointer(value)));
        xpud_event ours =
            session_launch(&the, the.queue, "increment", ARGS(xpud_arg_pointer(shared_count)));
        assert_ok(xpud_event_wait(mine, XPUD_FOREVER));
        assert_ok(xpud_event_wait(ours, XPUD_FOREVER));
        if (*value != start + 1)
            abort();
        assert_ok(xpud_free(the.context, value));
    }
    xpud_queue_close(own);
    return NULL;
}

START_TEST(threads_share_a_context_and_a_queue)
{
    uint32_t *count = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *count);
    *count = 0;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, count_in_thread, count), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    ck_assert_uint_eq(*count, THREADS * ROUNDS);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("jobs");
    TCase *tcase = session_case(suite, "jobs");
    tcase_add_loop_test(tcase, a_kernel_computes_in_each_kind_of_memory, 0, LENGTH(kinds));
    tcase_add_loop_test(tcase, ranges_have_one_to_three_dimensions, 0, 4);
    tcase_add_test(tcase, work_groups_share_local_memory);
    tcase_add_test(tcase, scalars_vectors_and_structs_arrive_whole);
    tcase_add_loop_test(tcase, a_fill_repeats_its_pattern_and_stops, 0, LENGTH(kinds));
    tcase_add_test(tcase, jobs_run_in_order);
    tcase_add_test(tcase, submitting_does_not_wait);
    tcase_add_test(tcase, a_duration_is_that_of_its_own_job);
    tcase_add_test(tcase, a_start_time_is_there_when_a_duration_is);
    tcase_add_test(tcase, empty_jobs_succeed_with_no_duration);
    tcase_add_test(tcase, launches_outlive_their_module);
    tcase_add_test(tcase, threads_share_a_context_and_a_queue);
    return suite;
}
