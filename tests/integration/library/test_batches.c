/* A backlog gives the same results at every profiling level, and no duration is made up. */
#include "tests/harness/raw.h"
#include "tests/harness/session.h"

#define BACKLOG 600

static xpud_queue *open_queue(xpud_profiling profiling)
{
    return session_open_queue_with(&the, (xpud_queue_options){.profiling = profiling});
}

/* Kernels of two geometries and signatures, fills and copies, each needing the one before. */
START_TEST(a_mixed_backlog_keeps_its_order)
{
    xpud_queue *queue = open_queue((xpud_profiling)_i);
    uint64_t *number = session_alloc(&the, XPUD_MEMORY_DEVICE, 2 * sizeof *number);
    uint32_t *counts = session_alloc(&the, XPUD_MEMORY_SHARED, 64 * sizeof *counts);
    uint64_t *result = session_alloc(&the, XPUD_MEMORY_HOST, sizeof *result);
    uint64_t expected = 0;
    uint32_t expected_counts[64] = {0};
    memset(counts, 0, sizeof expected_counts);

    struct held_kernel hold = hold_start(&the, queue);
    assert_ok(xpud_fill(queue, number, &expected, sizeof expected, 2 * sizeof expected, NULL));
    size_t side = 0;
    for (uint32_t i = 0; i < BACKLOG; i++) {
        session_launch(&the, queue, "append_digit",
                       ARGS(xpud_arg_pointer(number + side), xpud_arg_u32(i)));
        expected = expected * 31 + i;
        if (i % 7 == 0) {
            uint32_t items = i % 2 ? 32 : 64;
            assert_ok(xpud_launch(queue, session_kernel(&the, "increment"), RANGE(items),
                                  ARGS(xpud_arg_pointer(counts)), NULL));
            for (uint32_t j = 0; j < items; j++)
                expected_counts[j]++;
        }
        if (i % 97 == 96) {
            assert_ok(xpud_copy(queue, number + !side, number + side, sizeof *number, NULL));
            assert_ok(xpud_fill(queue, number + side, &i, sizeof i, sizeof *number, NULL));
            assert_ok(xpud_copy(queue, NULL, NULL, 0, NULL));
            side = !side;
        }
    }
    assert_ok(xpud_copy(queue, result, number + side, sizeof *result, NULL));
    hold_release(&hold);
    assert_ok(xpud_queue_wait(queue, XPUD_FOREVER));
    ck_assert_uint_eq(*result, expected);
    ck_assert_mem_eq(counts, expected_counts, sizeof expected_counts);
    xpud_queue_close(queue);
}
END_TEST

/* The same place in a batch gets other kernels, ranges and amounts of local memory in turn. */
START_TEST(launches_with_local_memory_change_places)
{
    xpud_queue *queue = open_queue(XPUD_PROFILING_NONE);
    int32_t *values = session_alloc(&the, XPUD_MEMORY_SHARED, 64 * sizeof *values);
    int32_t *sums = session_alloc(&the, XPUD_MEMORY_SHARED, BACKLOG * sizeof *sums);
    for (int i = 0; i < 64; i++)
        values[i] = i + 1;
    struct held_kernel hold = hold_start(&the, queue);
    for (uint32_t i = 0; i < BACKLOG; i++) {
        uint32_t items = i % 3 ? 16 : 64;
        sums[i] = -1;
        assert_ok(xpud_launch(queue, session_kernel(&the, "group_sums"),
                              &(xpud_range){1, {items}, {items}},
                              ARGS(xpud_arg_pointer(sums + i), xpud_arg_pointer(values),
                                   xpud_arg_local(items * sizeof *values)),
                              NULL));
        if (i % 5 == 0)
            session_launch(&the, queue, "empty", NULL, 0);
    }
    hold_release(&hold);
    assert_ok(xpud_queue_wait(queue, XPUD_FOREVER));
    uint32_t right = 0;
    while (right < BACKLOG && sums[right] == (right % 3 ? 136 : 2080))
        right++;
    ck_assert_uint_eq(right, BACKLOG);
    xpud_queue_close(queue);
}
END_TEST

static void run_backlog(xpud_queue *queue, xpud_event events[BACKLOG])
{
    struct held_kernel hold = hold_start(&the, queue);
    assert_ok(xpud_queue_set_label(queue, "backlog"));
    for (size_t i = 0; i < BACKLOG; i++)
        events[i] = session_launch(&the, queue, "empty", NULL, 0);
    assert_ok(xpud_queue_set_label(queue, NULL));
    hold_release(&hold);
    assert_ok(xpud_queue_wait(queue, XPUD_FOREVER));
}

/* Checks the last backlog's history against its events, and returns how many batches it had. */
static size_t count_batches(const xpud_event events[BACKLOG])
{
    Xpud__Reply *reply = daemon_jobs(&shared_daemon, 2 * BACKLOG);
    size_t batches = 0;
    size_t members_due = 0;
    size_t left = BACKLOG;
    for (Xpud__JobRow **row = reply->jobs->jobs; left > 0; row++) {
        ck_assert(row < reply->jobs->jobs + reply->jobs->n_jobs);
        ck_assert_str_eq((*row)->kernel, "empty");
        ck_assert_str_eq((*row)->label, "backlog");
        if (strcmp((*row)->kind, "batch") == 0) {
            ck_assert((*row)->measured && members_due == 0);
            batches++;
            members_due = 2;
            continue;
        }
        uint64_t duration_ns = 0;
        xpud_status status = xpud_event_duration(events[--left], &duration_ns);
        ck_assert_int_eq(status, (*row)->measured ? XPUD_OK : XPUD_ERROR_NOT_AVAILABLE);
        ck_assert_uint_eq(duration_ns, (*row)->duration_ns);
        ck_assert(!(*row)->measured || members_due == 0);
        members_due -= members_due > 0;
    }
    message_free(reply);
    return batches;
}

START_TEST(a_batch_has_a_duration_and_its_jobs_have_none)
{
    static xpud_event events[BACKLOG];
    xpud_queue *queue = open_queue(XPUD_PROFILING_BATCHES);
    double jobs_before = daemon_metric(&shared_daemon, "xpud_jobs_total", "");
    /* Only jobs that have been short are batched, and on a busy machine none may be. */
    int backlogs = 0;
    do {
        run_backlog(queue, events);
        backlogs++;
    } while (count_batches(events) == 0);
    ck_assert_double_eq(daemon_metric(&shared_daemon, "xpud_jobs_total", ""),
                        jobs_before + backlogs * (BACKLOG + 1));

    uint64_t duration_ns;
    xpud_event lone = session_launch(&the, queue, "empty", NULL, 0);
    assert_ok(xpud_event_wait(lone, XPUD_FOREVER));
    assert_ok(xpud_event_duration(lone, &duration_ns));
    xpud_queue_close(queue);
}
END_TEST

START_TEST(the_other_levels_time_every_job_or_none)
{
    static xpud_event events[BACKLOG];
    xpud_queue *queue = open_queue(_i ? XPUD_PROFILING_NONE : XPUD_PROFILING_JOBS);
    run_backlog(queue, events);
    ck_assert_uint_eq(count_batches(events), 0);
    size_t timed = 0;
    uint64_t duration_ns;
    for (size_t i = 0; i < BACKLOG; i++)
        timed += xpud_event_duration(events[i], &duration_ns) == XPUD_OK;
    ck_assert_uint_eq(timed, _i ? 0 : BACKLOG);
    xpud_queue_close(queue);
}
END_TEST

/* Long enough for a backend's prepared batches to be used again. */
START_TEST(timed_jobs_of_a_backlog_end_one_by_one)
{
    volatile uint32_t *flags = session_alloc(&the, XPUD_MEMORY_SHARED, 2 * sizeof *flags);
    for (uint32_t place = 200; place < 216; place += 5) {
        xpud_event before;
        xpud_event after;
        uint64_t short_ns;
        uint64_t long_ns;
        struct held_kernel gate = hold_start(&the, the.queue);
        flags[0] = flags[1] = 0;
        for (uint32_t i = 0; i < place; i++)
            before = session_launch(&the, the.queue, "empty", NULL, 0);
        xpud_event held =
            session_launch(&the, the.queue, "hold", ARGS(xpud_arg_pointer((void *)flags)));
        for (uint32_t i = 0; i < 40; i++)
            after = session_launch(&the, the.queue, "empty", NULL, 0);
        hold_release(&gate);

        assert_ok(xpud_event_wait(before, XPUD_FOREVER));
        wait_until(flags[1] == 1);
        assert_status(xpud_event_wait(held, 20 * NS_PER_MS), XPUD_ERROR_NOT_READY, "");
        flags[0] = 1;
        assert_ok(xpud_event_wait(after, XPUD_FOREVER));
        assert_ok(xpud_event_duration(before, &short_ns));
        assert_ok(xpud_event_duration(held, &long_ns));
        ck_assert_uint_ge(long_ns, 19 * NS_PER_MS);
        ck_assert_uint_ne(short_ns, long_ns);
    }
}
END_TEST

START_TEST(a_fault_in_a_backlog_is_noticed)
{
    xpud_queue *queue = open_queue((xpud_profiling)_i);
    uint32_t *marked = session_make_marked(&the, 5);
    struct held_kernel hold = hold_start(&the, queue);
    for (size_t i = 0; i < 200; i++)
        session_launch(&the, queue, "empty", NULL, 0);
    xpud_event faulty = session_launch_faulty(&the, queue);
    for (size_t i = 0; i < 20; i++)
        session_launch(&the, queue, "empty", NULL, 0);
    assert_ok(xpud_fill(queue, marked, "", 1, MARKED_BYTES, NULL));
    hold_release(&hold);
    assert_status(xpud_event_wait(faulty, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, "was lost");
    assert_ok(xpud_queue_clear_error(queue));
    session_assert_marked(&the, marked, 5);
    xpud_queue_close(queue);
}
END_TEST

START_TEST(an_endless_kernel_in_an_untimed_backlog_is_stopped)
{
    uint32_t *flags = session_alloc(&the, XPUD_MEMORY_SHARED, 2 * sizeof *flags);
    flags[0] = 1;
    session_launch(&the, the.queue, "empty", NULL, 0);
    assert_ok(xpud_event_wait(
        session_launch(&the, the.queue, "hold", ARGS(xpud_arg_pointer(flags))), XPUD_FOREVER));
    flags[0] = 0;
    xpud_queue *queue =
        session_open_queue_with(&the, (xpud_queue_options){.job_timeout_ns = NS_PER_S / 2,
                                                           .profiling = XPUD_PROFILING_NONE});
    for (size_t i = 0; i < 200; i++)
        session_launch(&the, queue, "empty", NULL, 0);
    session_launch(&the, queue, "hold", ARGS(xpud_arg_pointer(flags)));
    assert_status(xpud_queue_wait(queue, XPUD_FOREVER), XPUD_ERROR_JOB_TIMEOUT, "limit of 500 ms");
    xpud_queue_close(queue);
}
END_TEST

/* libxpud would refuse the bad job itself. */
START_TEST(a_refused_job_fails_in_its_place_and_each_gets_its_completion)
{
    enum {
        BAD = 150,
        JOBS = 200
    };
    struct raw_client client = raw_client_open(&shared_daemon);
    uint32_t *words = address_to_pointer(raw_lease(&client, XPUD__MEMORY_KIND__MEMORY_SHARED));
    int queue = raw_open_queue_with(&client, (Xpud__OpenQueue){.timing = (Xpud__Timing)_i});
    for (uint32_t i = 1; i <= JOBS; i++) {
        Xpud__Fill fill = XPUD__FILL__INIT;
        fill.destination = i == BAD ? sizeof i : (uintptr_t)&words[i];
        fill.size = sizeof i;
        fill.pattern = (ProtobufCBinaryData){sizeof i, (uint8_t *)&i};
        Xpud__Job job = XPUD__JOB__INIT;
        job.body_case = XPUD__JOB__BODY_FILL;
        job.fill = &fill;
        raw_send(queue, &job.base, -1);
    }
    for (uint32_t i = 1; i <= JOBS; i++) {
        Xpud__QueueMessage *message = raw_receive(queue, &xpud__queue_message__descriptor, NULL);
        const Xpud__Failure *failure = message->completion->failure;
        Xpud__Code late = i == BAD ? XPUD__CODE__BAD_POINTER : XPUD__CODE__CANCELLED;
        ck_assert_uint_eq(message->completion->sequence, i);
        ck_assert_int_eq(failure ? failure->code : XPUD__CODE__OK, i < BAD ? XPUD__CODE__OK : late);
        ck_assert_uint_eq(words[i], i < BAD ? i : 0);
        message_free(message);
    }
    close(queue);
    close(client.socket);
}
END_TEST

START_TEST(an_unknown_level_is_refused)
{
    xpud_queue *queue;
    xpud_queue_options options = {.struct_size = sizeof options, .profiling = (xpud_profiling)3};
    assert_status(xpud_queue_open(the.context, &options, &queue), XPUD_ERROR_INVALID_ARGUMENT,
                  "no profiling level 3");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("batches");
    TCase *tcase = session_case(suite, "levels");
    tcase_add_loop_test(tcase, a_mixed_backlog_keeps_its_order, 0, 3);
    tcase_add_test(tcase, launches_with_local_memory_change_places);
    tcase_add_test(tcase, a_batch_has_a_duration_and_its_jobs_have_none);
    tcase_add_loop_test(tcase, the_other_levels_time_every_job_or_none, 0, 2);
    tcase_add_loop_test(tcase, a_refused_job_fails_in_its_place_and_each_gets_its_completion, 0, 3);
    tcase_add_test(tcase, timed_jobs_of_a_backlog_end_one_by_one);
    tcase_add_test(tcase, an_unknown_level_is_refused);
    tcase = session_case(suite, "faults");
    tcase_add_loop_test(tcase, a_fault_in_a_backlog_is_noticed, 0, 3);
    tcase_add_test(tcase, an_endless_kernel_in_an_untimed_backlog_is_stopped);
    return suite;
}
