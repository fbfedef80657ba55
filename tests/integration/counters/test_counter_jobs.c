/* Signals and waits in queues and recordings: their order, times and cancellation. */
#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "proto/limits.h"
#include "tests/harness/busy.h"
#include "tests/integration/counters/fixture.h"

START_TEST(a_parked_queue_blocks_no_other_and_has_no_time_limit)
{
    uint64_t *number = new_number();
    xpud_queue *queue =
        session_open_queue_with(&the, (xpud_queue_options){.job_timeout_ns = NS_PER_MS});
    xpud_event wait = submit_wait(queue, set, 1, 5);
    xpud_event signal = submit_signal(queue, set, 2, 1);
    assert_ok(xpud_queue_wait_for_event(the.queue, signal));
    xpud_event behind = append(the.queue, number, 2);

    xpud_queue *other = session_open_queue(&the);
    append(other, number, 1);
    submit_signal(other, set, 1, 4);
    xpud_queue_close(other);
    wait_until_worker_sleeps(&the, &shared_daemon);
    assert_status(xpud_event_wait(wait, 10 * NS_PER_MS), XPUD_ERROR_NOT_READY, "");

    assert_ok(xpud_counter_set(set, 1, 5));
    assert_ok(xpud_event_wait(behind, XPUD_FOREVER));
    ck_assert_uint_eq(*number, 1 * 31 + 2);
    xpud_queue_close(queue);
}
END_TEST

START_TEST(a_parked_queue_sees_a_pulse_and_a_passing_failure)
{
    xpud_event wait = submit_wait(the.queue, set, 0, 1);
    wait_until_worker_sleeps(&the, &shared_daemon);
    int worker = daemon_worker_pid(&shared_daemon);
    suspend_process(worker);
    assert_ok(_i ? xpud_counter_fail(set, 0, XPUD_ERROR_SYSTEM) : xpud_counter_set(set, 0, 1));
    assert_ok(xpud_counter_set(set, 0, 0));
    kill(worker, SIGCONT);
    assert_status(xpud_event_wait(wait, XPUD_FOREVER), _i ? XPUD_ERROR_CANCELLED : XPUD_OK, "");
}
END_TEST

#define CHAIN_LENGTH 2000

/* Each queue waits for the other's signal after every kernel, and one is submitted wholly first. */
START_TEST(two_queues_take_turns)
{
    const xpud_queue_options options = {.profiling = (xpud_profiling)_i};
    uint64_t *number = new_number();
    uint64_t expected = 0;
    xpud_queue *queues[2];
    for (uint32_t side = 0; side < 2; side++) {
        queues[side] = session_open_queue_with(&the, options);
        for (uint32_t turn = side; turn < CHAIN_LENGTH / 4; turn += 2) {
            submit_wait(queues[side], set, 0, turn);
            append(queues[side], number, turn);
            submit_signal(queues[side], set, 0, turn + 1);
        }
    }
    for (uint32_t turn = 0; turn < CHAIN_LENGTH / 4; turn++)
        expected = expected * 31 + turn;
    assert_ok(xpud_counter_wait(set, 0, CHAIN_LENGTH / 4, XPUD_FOREVER));
    ck_assert_uint_eq(*number, expected);
    xpud_queue_close(queues[0]);
    xpud_queue_close(queues[1]);
}
END_TEST

static double count_jobs(const char *labels)
{
    return daemon_metric(&shared_daemon, "xpud_jobs_total", labels);
}

START_TEST(a_signal_never_comes_before_its_kernel_and_is_not_in_the_history)
{
    xpud_queue *queue =
        session_open_queue_with(&the, (xpud_queue_options){.profiling = (xpud_profiling)_i});
    volatile uint32_t *count = counter_new(&the);
    double jobs_before = count_jobs("");
    submit_wait(queue, set, 1, 1);
    for (uint32_t i = 1; i <= CHAIN_LENGTH / 2; i++) {
        counter_increment(&the, queue, (uint32_t *)count);
        submit_signal(queue, set, 0, i);
        submit_wait(queue, set, 0, i);
    }
    assert_ok(xpud_counter_set(set, 1, 1));
    for (uint32_t i = 1; i <= CHAIN_LENGTH / 2; i++) {
        assert_ok(xpud_counter_wait(set, 0, i, XPUD_FOREVER));
        ck_assert_uint_ge(*count, i);
    }
    xpud_queue_close(queue);
    ck_assert_double_eq(count_jobs("") - jobs_before, CHAIN_LENGTH / 2.0);
}
END_TEST

START_TEST(signals_do_not_end_batches)
{
    xpud_queue *queue =
        session_open_queue_with(&the, (xpud_queue_options){.profiling = XPUD_PROFILING_BATCHES});
    assert_ok(xpud_queue_set_label(queue, "chain"));
    submit_wait(queue, set, 1, 1);
    for (uint32_t i = 1; i <= CHAIN_LENGTH / 2; i++) {
        session_launch(&the, queue, "empty", NULL, 0);
        submit_signal(queue, set, 0, i);
        submit_wait(queue, set, 0, i);
    }
    assert_ok(xpud_counter_set(set, 1, 1));
    xpud_queue_close(queue);

    size_t batches = 0;
    Xpud__Reply *reply = daemon_jobs(&shared_daemon, CHAIN_LENGTH);
    for (size_t i = 0; i < reply->jobs->n_jobs; i++) {
        const Xpud__JobRow *row = reply->jobs->jobs[i];
        batches += strcmp(row->kind, "batch") == 0 && strcmp(row->label, "chain") == 0;
    }
    message_free(reply);
    ck_assert_uint_gt(batches, 0);
}
END_TEST

START_TEST(a_wait_sees_the_reset_that_comes_before_it)
{
    assert_ok(xpud_counter_set(set, 0, 1));
    struct held_kernel hold = hold_start(&the, the.queue);
    submit_signal(the.queue, set, 0, 1);
    xpud_event reset = submit_signal(the.queue, set, 0, 0);
    xpud_event wait = submit_wait(the.queue, set, 0, 1);
    session_let_worker_catch_up(&the);
    hold_release(&hold);
    assert_ok(xpud_event_wait(reset, XPUD_FOREVER));
    wait_until_worker_sleeps(&the, &shared_daemon);
    assert_status(xpud_event_test(wait), XPUD_ERROR_NOT_READY, "");
    assert_ok(xpud_counter_set(set, 0, 1));
    assert_ok(xpud_event_wait(wait, XPUD_FOREVER));
}
END_TEST

START_TEST(a_signal_has_the_times_of_the_job_before_it)
{
    int64_t started_ns;
    int64_t ended_ns;
    int64_t job_started_ns;
    uint64_t duration_ns;
    xpud_event job = append(the.queue, new_number(), 1);
    submit_signal(the.queue, set, 0, 1);
    submit_signal(the.queue, set, 1, 1);
    submit_wait(the.queue, set, 1, 1);
    submit_signal(the.queue, set, 2, 1);
    assert_ok(xpud_counter_wait(set, 2, 1, XPUD_FOREVER));
    assert_ok(xpud_event_start_time(job, &job_started_ns));
    assert_ok(xpud_event_duration(job, &duration_ns));
    for (uint32_t i = 0; i < 2; i++) {
        assert_ok(xpud_counter_times(set, i, &started_ns, &ended_ns));
        ck_assert_int_eq(started_ns, job_started_ns);
        ck_assert_int_eq(ended_ns, job_started_ns + (int64_t)duration_ns);
    }
    assert_ok(xpud_counter_times(set, 2, &started_ns, &ended_ns));
    ck_assert(started_ns == ended_ns && started_ns > 0);
}
END_TEST

static xpud_status give_up(UNUSED void *data, UNUSED xpud_status status)
{
    return XPUD_ERROR_SYSTEM;
}

START_TEST(a_cancelled_signal_fails_its_waiters_until_it_is_set_again)
{
    uint64_t *number = new_number();
    xpud_queue *waiter = session_open_queue(&the);
    submit_wait(waiter, set, 0, 1);
    append(waiter, number, 1);
    submit_signal(waiter, set, 1, 1);
    submit_wait(the.queue, set, 2, 1);
    assert_ok(xpud_host_task(the.queue, give_up, NULL, NULL));
    for (int i = 0; i < CHAIN_LENGTH; i++)
        submit_signal(the.queue, set, 0, 1);
    assert_ok(xpud_counter_set(set, 2, 1));

    assert_status(xpud_queue_wait(the.queue, XPUD_FOREVER), XPUD_ERROR_CANCELLED, "host task");
    assert_ok(xpud_queue_clear_error(the.queue));
    assert_status(xpud_counter_wait(set, 1, 1, XPUD_FOREVER), XPUD_ERROR_CANCELLED, "has failed");
    assert_status(xpud_queue_wait(waiter, XPUD_FOREVER), XPUD_ERROR_CANCELLED, "the signal");
    ck_assert_uint_eq(*number, 0);
    assert_ok(xpud_counter_set(set, 0, 7));
    wait_until_worker_sleeps(&the, &shared_daemon);
    ck_assert_uint_eq(value_of(0), 7);
    xpud_queue_close(waiter);
}
END_TEST

static xpud_status note_status(void *data, xpud_status status)
{
    *(xpud_status *)data = status;
    return XPUD_OK;
}

/* The queue that is closed waits for the counter itself, or for a queue that does. */
START_TEST(closing_cancels_a_wait_that_nothing_satisfies)
{
    uint64_t *number = new_number();
    uint64_t value;
    xpud_status task_status = XPUD_OK;
    xpud_queue *queue = session_open_queue(&the);
    xpud_event wait = submit_wait(_i ? the.queue : queue, set, 0, 1);
    assert_ok(xpud_queue_wait_for_event(queue, wait));
    append(queue, number, 1);
    assert_ok(xpud_host_task(queue, note_status, &task_status, NULL));
    submit_signal(queue, set, 1, 1);
    wait_until_worker_sleeps(&the, &shared_daemon);
    xpud_queue_close(queue);
    ck_assert_uint_eq(*number, 0);
    ck_assert_int_eq(task_status, XPUD_ERROR_CANCELLED);
    assert_status(xpud_counter_read(set, 1, &value), XPUD_ERROR_CANCELLED, "has failed");
}
END_TEST

static xpud_status later_task_status;

/* If the wait is cancelled at once, the queue has stopped, and refuses the later task. */
static xpud_status wait_again(void *queue, UNUSED xpud_status status)
{
    assert_ok(xpud_queue_clear_error(queue));
    submit_wait(queue, set, 0, 1);
    xpud_status submitted = xpud_host_task(queue, note_status, &later_task_status, NULL);
    if (submitted != XPUD_OK)
        later_task_status = submitted;
    return submitted;
}

START_TEST(closing_cancels_a_wait_that_a_cancelled_task_submits)
{
    xpud_queue *queue = session_open_queue(&the);
    submit_wait(queue, set, 0, 1);
    assert_ok(xpud_host_task(queue, wait_again, queue, NULL));
    xpud_queue_close(queue);
    ck_assert_int_eq(later_task_status, XPUD_ERROR_CANCELLED);
}
END_TEST

static void *close_queue(void *queue)
{
    xpud_queue_close(queue);
    return NULL;
}

START_TEST(closing_waits_for_a_signal_that_is_on_its_way)
{
    uint64_t *number = new_number();
    xpud_queue *queue = session_open_queue(&the);
    submit_wait(queue, set, 0, 1);
    append(queue, number, 1);
    submit_signal(queue, set, 1, 1);
    struct held_kernel hold = hold_start(&the, the.queue);
    submit_signal(the.queue, set, 0, 1);
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, close_queue, queue), 0);
    assert_status(xpud_counter_wait(set, 1, 1, 20 * NS_PER_MS), XPUD_ERROR_NOT_READY, "");
    hold_release(&hold);
    pthread_join(thread, NULL);
    ck_assert_uint_eq(*number, 1);
}
END_TEST

static uint32_t record_append(xpud_recording *recording, uint64_t *number, uint32_t digit)
{
    uint32_t step;
    assert_ok(xpud_record_launch(recording, session_kernel(&the, "append_digit"), RANGE(1),
                                 ARGS(xpud_arg_pointer(number), xpud_arg_u32(digit)), &step));
    return step;
}

START_TEST(a_replay_signals_and_waits_between_its_steps)
{
    uint64_t *number = new_number();
    uint64_t expected = 0;
    xpud_recording *recording;
    assert_ok(xpud_recording_open(the.context, &recording));
    record_append(recording, number, 1);
    assert_ok(xpud_record_signal(recording, set, 0, 1));
    assert_ok(xpud_record_wait(recording, set, 1, 1));
    assert_ok(xpud_record_signal(recording, set, 1, 0));
    record_append(recording, number, 2);
    uint32_t last = record_append(recording, number, 0);

    for (uint32_t round = 0; round < 3; round++) {
        xpud_event event;
        assert_ok(xpud_recording_set_arg(recording, last, 1, xpud_arg_u32(round)));
        assert_ok(xpud_replay(the.queue, recording, &event));
        assert_ok(xpud_counter_wait(set, 0, 1, XPUD_FOREVER));
        wait_until_worker_sleeps(&the, &shared_daemon);
        expected = expected * 31 + 1;
        ck_assert_uint_eq(*number, expected);
        assert_status(xpud_event_test(event), XPUD_ERROR_NOT_READY, "");
        assert_ok(xpud_counter_set(set, 0, 0));
        assert_ok(xpud_counter_set(set, 1, 1));
        assert_ok(xpud_event_wait(event, XPUD_FOREVER));
        expected = (expected * 31 + 2) * 31 + round;
        ck_assert_uint_eq(*number, expected);
    }
    xpud_recording_close(recording);
}
END_TEST

START_TEST(the_most_signals_of_a_recording_fit_in_the_ring)
{
    char label[LIMIT_LABEL_BYTES + 1] = "";
    uint32_t *word = counter_new(&the);
    xpud_recording *recording;
    assert_ok(xpud_queue_set_label(the.queue, memset(label, 'x', LIMIT_LABEL_BYTES)));
    assert_ok(xpud_recording_open(the.context, &recording));
    for (uint32_t i = 1; i <= LIMIT_RECORDING_COUNTER_STEPS; i++) {
        assert_ok(xpud_record_fill(recording, word, &i, sizeof i, sizeof i));
        assert_ok(xpud_record_signal(recording, set, SET_SIZE - 1, UINT64_MAX - i));
    }
    assert_status(xpud_record_wait(recording, set, 0, 0), XPUD_ERROR_LIMIT, "1024 signals");
    for (int i = 0; i < 3; i++)
        assert_ok(xpud_replay(the.queue, recording, NULL));
    xpud_recording_close(recording);
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_uint_eq(*word, LIMIT_RECORDING_COUNTER_STEPS);
    ck_assert_uint_eq(value_of(SET_SIZE - 1), UINT64_MAX - LIMIT_RECORDING_COUNTER_STEPS);
}
END_TEST

Suite *test_suite(void)
{
    const int profilings = XPUD_PROFILING_NONE + 1;
    Suite *suite = suite_create("counter_jobs");
    TCase *tcase = counters_case(suite, "jobs");
    tcase_add_test(tcase, a_parked_queue_blocks_no_other_and_has_no_time_limit);
    tcase_add_loop_test(tcase, a_parked_queue_sees_a_pulse_and_a_passing_failure, 0, 2);
    tcase_add_loop_test(tcase, two_queues_take_turns, 0, profilings);
    tcase_add_loop_test(tcase, a_signal_never_comes_before_its_kernel_and_is_not_in_the_history, 0,
                        profilings);
    tcase_add_test(tcase, signals_do_not_end_batches);
    tcase_add_test(tcase, a_wait_sees_the_reset_that_comes_before_it);
    tcase_add_test(tcase, a_signal_has_the_times_of_the_job_before_it);
    tcase_add_test(tcase, a_cancelled_signal_fails_its_waiters_until_it_is_set_again);
    tcase_add_loop_test(tcase, closing_cancels_a_wait_that_nothing_satisfies, 0, 2);
    tcase_add_test(tcase, closing_cancels_a_wait_that_a_cancelled_task_submits);
    tcase_add_test(tcase, closing_waits_for_a_signal_that_is_on_its_way);
    tcase_add_test(tcase, a_replay_signals_and_waits_between_its_steps);
    tcase_add_test(tcase, the_most_signals_of_a_recording_fit_in_the_ring);
    return suite;
}
