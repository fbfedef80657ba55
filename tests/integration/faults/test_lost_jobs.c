/* When a worker dies, only a kernel that may have been running is lost, and its program is told
 * why. */
#include "tests/harness/busy.h"

#include <signal.h>

#define BACKLOG 500

static void assert_fault(xpud_status status, xpud_status expected, xpud_fault fault,
                         const char *part)
{
    assert_status(status, expected, part);
    ck_assert_int_eq(xpud_last_fault(), fault);
}

/* A kernel's first lookup may need the worker, so that of "increment" comes before it stops. */
static int suspend_worker(void)
{
    session_kernel(&the, "increment");
    const int worker = daemon_worker_pid(&shared_daemon);
    suspend_process(worker);
    return worker;
}

START_TEST(jobs_that_had_not_begun_run_on_the_next_worker)
{
    uint32_t *counter = counter_new(&the);
    const size_t recorded = count_recorded("increment", "ok");
    const int worker = suspend_worker();
    for (int i = 0; i < BACKLOG; i++)
        counter_increment(&the, the.queue, counter);
    kill(worker, SIGKILL);
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_uint_eq(*counter, BACKLOG);
    ck_assert_uint_eq(count_recorded("increment", "ok"), recorded + BACKLOG);
}
END_TEST

START_TEST(every_lost_job_is_in_the_history)
{
    uint32_t *counter = counter_new(&the);
    struct held_kernel hold = hold_start(&the, the.queue);
    const int worker = suspend_worker();
    xpud_event events[BACKLOG];
    for (int i = 0; i < BACKLOG; i++)
        events[i] = counter_increment(&the, the.queue, counter);
    kill(worker, SIGKILL);

    assert_fault(xpud_event_wait(hold.event, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT,
                 XPUD_FAULT_UNKNOWN, "SIGKILL");
    for (int i = 0; i < BACKLOG; i++)
        assert_status(xpud_event_test(events[i]), XPUD_ERROR_DEVICE_FAULT, "SIGKILL");
    ck_assert_uint_eq(count_recorded("increment", "cancelled"), BACKLOG);
    ck_assert_uint_eq(*counter, 0);
}
END_TEST

/* A recording, a wait for another queue, a fill and a copy, all stuck when the worker dies. */
START_TEST(every_kind_of_job_is_carried_over)
{
    struct session neighbour;
    session_open(&neighbour, &shared_daemon);
    xpud_queue *second = session_open_queue(&the);
    uint32_t *counter = counter_new(&the);
    uint32_t *marked = session_make_marked(&the, 1);
    uint32_t *copy = session_make_marked(&the, 2);
    xpud_recording *recording;
    assert_ok(xpud_recording_open(the.context, &recording));
    for (int i = 0; i < 3; i++)
        assert_ok(xpud_record_launch(recording, session_kernel(&the, "increment"), RANGE(1),
                                     ARGS(xpud_arg_pointer(counter)), NULL));
    assert_ok(xpud_replay(the.queue, recording, NULL));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));

    struct held_kernel hold = hold_whole_device(&neighbour, neighbour.queue);
    xpud_event replayed;
    counter_increment(&the, the.queue, counter);
    assert_ok(xpud_replay(the.queue, recording, &replayed));
    assert_ok(xpud_queue_wait_for_event(second, replayed));
    assert_ok(xpud_fill(second, marked, &(uint32_t){9}, sizeof(uint32_t), MARKED_BYTES, NULL));
    assert_ok(xpud_copy(second, copy, marked, MARKED_BYTES, NULL));
    session_let_worker_catch_up(&the);
    kill(daemon_worker_pid(&shared_daemon), SIGKILL);

    assert_status(xpud_event_wait(hold.event, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, "SIGKILL");
    assert_ok(xpud_queue_wait(second, XPUD_FOREVER));
    ck_assert_uint_eq(*counter, 7);
    session_assert_marked(&the, copy, 9);
    xpud_recording_close(recording);
    xpud_queue_close(second);
    session_close(&neighbour);
}
END_TEST

START_TEST(a_replay_that_is_carried_over_keeps_its_own_arguments)
{
    struct session neighbour;
    session_open(&neighbour, &shared_daemon);
    uint64_t *number = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *number);
    *number = 0;
    xpud_recording *recording;
    assert_ok(xpud_recording_open(the.context, &recording));
    assert_ok(xpud_record_launch(recording, session_kernel(&the, "append_digit"), RANGE(1),
                                 ARGS(xpud_arg_pointer(number), xpud_arg_u32(1)), NULL));

    struct held_kernel hold = hold_whole_device(&neighbour, neighbour.queue);
    assert_ok(xpud_replay(the.queue, recording, NULL));
    assert_ok(xpud_recording_set_arg(recording, 0, 1, xpud_arg_u32(2)));
    assert_ok(xpud_replay(the.queue, recording, NULL));
    session_let_worker_catch_up(&the);
    kill(daemon_worker_pid(&shared_daemon), SIGKILL);

    assert_status(xpud_event_wait(hold.event, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, "SIGKILL");
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_uint_eq(*number, 1 * 31 + 2);
    xpud_recording_close(recording);
    session_close(&neighbour);
}
END_TEST

START_TEST(a_program_learns_that_its_own_kernel_faulted)
{
    struct session neighbour;
    session_open(&neighbour, &shared_daemon);
    uint32_t *counter = counter_new(&the);
    xpud_event faulty = session_launch_faulty(&the, the.queue);
    const char *const sentence = "kernel store_at of this program faulted";
    assert_fault(xpud_event_wait(faulty, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, XPUD_FAULT_OWN,
                 sentence);
    assert_fault(xpud_fill(the.queue, counter, "", 1, 1, NULL), XPUD_ERROR_CANCELLED,
                 XPUD_FAULT_OWN, sentence);
    assert_ok(xpud_queue_clear_error(the.queue));
    assert_fault(xpud_event_test(faulty), XPUD_ERROR_DEVICE_FAULT, XPUD_FAULT_OWN, sentence);
    assert_fault(xpud_fill(the.queue, NULL, "", 1, 1, NULL), XPUD_ERROR_BAD_POINTER,
                 XPUD_FAULT_NONE, "");
    session_assert_marked(&neighbour, session_make_marked(&neighbour, 3), 3);
    session_close(&neighbour);
}
END_TEST

/* A GPU's driver does not say which of two running kernels faulted. */
START_TEST(an_innocent_kernel_is_never_blamed)
{
    struct session culprit;
    session_open(&culprit, &shared_daemon);
    struct held_kernel hold = hold_start(&the, the.queue);
    xpud_event faulty = session_launch_faulty(&culprit, culprit.queue);
    if (test_device_is_cpu()) {
        assert_fault(xpud_event_wait(hold.event, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT,
                     XPUD_FAULT_NEIGHBOUR, "interrupted by another program's kernel");
        assert_fault(xpud_event_wait(faulty, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, XPUD_FAULT_OWN,
                     "kernel store_at of this program faulted");
    } else {
        assert_fault(xpud_event_wait(hold.event, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT,
                     XPUD_FAULT_UNKNOWN, "kernel hold or another program's kernel faulted");
        assert_fault(xpud_event_wait(faulty, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT,
                     XPUD_FAULT_UNKNOWN, "kernel store_at or another program's kernel faulted");
    }
    session_close(&culprit);
}
END_TEST

START_TEST(a_timeout_is_the_programs_own_fault)
{
    xpud_queue *queue =
        session_open_queue_with(&the, (xpud_queue_options){.job_timeout_ns = 500 * NS_PER_MS});
    hold_start(&the, queue);
    assert_fault(xpud_queue_wait(queue, XPUD_FOREVER), XPUD_ERROR_JOB_TIMEOUT, XPUD_FAULT_OWN,
                 "kernel hold");
    xpud_queue_close(queue);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lost jobs");
    TCase *carried = session_case(suite, "carried over");
    tcase_add_test(carried, jobs_that_had_not_begun_run_on_the_next_worker);
    tcase_add_test(carried, every_lost_job_is_in_the_history);
    tcase_add_test(carried, every_kind_of_job_is_carried_over);
    tcase_add_test(carried, a_replay_that_is_carried_over_keeps_its_own_arguments);
    TCase *blame = session_case(suite, "blame");
    tcase_add_test(blame, a_timeout_is_the_programs_own_fault);
    tcase_add_test(blame, a_program_learns_that_its_own_kernel_faulted);
    tcase_add_test(session_case(suite, "innocent"), an_innocent_kernel_is_never_blamed);
    return suite;
}
