/* Host tasks, waits between queues, and the descriptor for an event loop. */
#include "tests/harness/session.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

static uint64_t *new_number(const struct session *session)
{
    uint64_t *number = session_alloc(session, XPUD_MEMORY_SHARED, sizeof *number);
    *number = 0;
    return number;
}

static xpud_event append(xpud_queue *queue, uint64_t *number, uint32_t digit)
{
    return session_launch(&the, queue, "append_digit",
                          ARGS(xpud_arg_pointer(number), xpud_arg_u32(digit)));
}

static xpud_status append_seven(void *number, xpud_status status)
{
    if (status == XPUD_OK)
        *(uint64_t *)number = *(uint64_t *)number * 31 + 7;
    return XPUD_OK;
}

/* A host task that stays until it is let go. */
struct gate {
    sem_t entered;
    sem_t released;
    xpud_status status;
    xpud_event event;
};

static xpud_status wait_at_gate(void *data, xpud_status status)
{
    struct gate *gate = data;
    gate->status = status;
    sem_post(&gate->entered);
    sem_wait(&gate->released);
    return XPUD_OK;
}

static void gate_submit(struct gate *gate, xpud_queue *queue)
{
    sem_init(&gate->entered, 0, 0);
    sem_init(&gate->released, 0, 0);
    assert_ok(xpud_host_task(queue, wait_at_gate, gate, &gate->event));
}

START_TEST(host_tasks_run_in_queue_order)
{
    uint64_t *number = new_number(&the);
    uint64_t expected = 0;
    xpud_event task;
    for (uint32_t digit = 0; digit < 300; digit++) {
        append(the.queue, number, digit);
        expected = expected * 31 + digit;
        for (uint32_t i = 0; i < digit % 3; i++) {
            assert_ok(xpud_host_task(the.queue, append_seven, number, &task));
            expected = expected * 31 + 7;
        }
    }
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_uint_eq(*number, expected);
    assert_status(xpud_event_duration(task, &expected), XPUD_ERROR_NOT_AVAILABLE, "not available");
}
END_TEST

START_TEST(a_stalled_task_holds_back_only_its_own_queue)
{
    uint64_t *number = new_number(&the);
    struct gate gate;
    gate_submit(&gate, the.queue);
    xpud_event behind = append(the.queue, number, 2);
    sem_wait(&gate.entered);

    xpud_queue *other = session_open_queue(&the);
    append(other, number, 1);
    assert_ok(xpud_host_task(other, append_seven, number, NULL));
    xpud_queue_close(other);
    assert_status(xpud_event_test(behind), XPUD_ERROR_NOT_READY, "");
    sem_post(&gate.released);
    assert_ok(xpud_event_wait(behind, XPUD_FOREVER));
    ck_assert_uint_eq(*number, (1 * 31 + 7) * 31 + 2);
}
END_TEST

static xpud_status stop_process(UNUSED void *data, UNUSED xpud_status status)
{
    raise(SIGSTOP);
    return XPUD_OK;
}

START_TEST(a_client_that_stops_or_dies_in_a_task_blocks_nobody)
{
    int child = fork();
    if (child == 0) {
        session_open(&the, &shared_daemon);
        assert_ok(xpud_host_task(the.queue, stop_process, NULL, NULL));
        xpud_event_wait(session_launch(&the, the.queue, "empty", NULL, 0), XPUD_FOREVER);
        _exit(1);
    }
    int status;
    ck_assert(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
    session_assert_marked(&the, session_make_marked(&the, 1), 1);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    session_assert_marked(&the, session_make_marked(&the, 2), 2);
}
END_TEST

static xpud_status use_own_queue(void *data, UNUSED xpud_status status)
{
    uint64_t *number = data;
    uint64_t plain;
    append(the.queue, number, 5);
    assert_status(xpud_queue_wait(the.queue, XPUD_FOREVER), XPUD_ERROR_INVALID_ARGUMENT,
                  "cannot wait");
    assert_status(xpud_copy(the.queue, &plain, number, 8, NULL), XPUD_ERROR_INVALID_ARGUMENT,
                  "cannot wait");
    xpud_status last;
    while ((last = xpud_copy(the.queue, NULL, NULL, 0, NULL)) == XPUD_OK)
        ;
    assert_status(last, XPUD_ERROR_LIMIT, "the queue is full");
    return XPUD_OK;
}

START_TEST(a_task_may_submit_but_cannot_wait_for_itself)
{
    uint64_t *number = new_number(&the);
    xpud_event task;
    assert_ok(xpud_host_task(the.queue, use_own_queue, number, &task));
    assert_ok(xpud_event_wait(task, XPUD_FOREVER));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_uint_eq(*number, 5);
}
END_TEST

static xpud_status give_up(UNUSED void *data, UNUSED xpud_status status)
{
    return XPUD_ERROR_SYSTEM;
}

START_TEST(a_task_that_fails_cancels_what_follows)
{
    uint64_t *number = new_number(&the);
    struct gate gate;
    gate_submit(&gate, the.queue);
    assert_ok(xpud_queue_set_label(the.queue, _i ? "its job is longer with a label" : NULL));
    assert_ok(xpud_host_task(the.queue, give_up, NULL, NULL));
    append(the.queue, number, 1);
    sem_post(&gate.released);
    assert_status(xpud_queue_wait(the.queue, XPUD_FOREVER), XPUD_ERROR_CANCELLED, "a host task");
    ck_assert_uint_eq(*number, 0);
}
END_TEST

START_TEST(a_fault_does_not_end_a_task_that_is_running)
{
    struct gate gate;
    gate_submit(&gate, the.queue);
    sem_wait(&gate.entered);
    int worker = daemon_worker_pid(&shared_daemon);
    double restarts = daemon_metric(&shared_daemon, "xpud_worker_restarts_total", "");
    kill(worker, SIGKILL);
    wait_until(daemon_metric(&shared_daemon, "xpud_worker_restarts_total", "") > restarts &&
               kill(worker, 0) < 0);
    assert_status(xpud_event_wait(gate.event, 5 * NS_PER_MS), XPUD_ERROR_NOT_READY, "");
    sem_post(&gate.released);
    assert_ok(xpud_event_wait(gate.event, XPUD_FOREVER));
    assert_ok(xpud_copy(the.queue, new_number(&the), &gate, sizeof(uint64_t), NULL));
}
END_TEST

static xpud_queue *closing_queue;

static xpud_status count_to_200(void *count, UNUSED xpud_status status)
{
    for (int i = 0; i < 200; i++)
        session_launch(&the, closing_queue, "increment", ARGS(xpud_arg_pointer(count)));
    return XPUD_OK;
}

static xpud_status close_own_queue(void *queue, UNUSED xpud_status status)
{
    /* No thread can start meanwhile, since there is no room for its stack. */
    pthread_attr_t usual;
    pthread_attr_t impossible;
    ck_assert_int_eq(pthread_getattr_default_np(&usual), 0);
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, 1ULL << 60);
    ck_assert_int_eq(pthread_setattr_default_np(&impossible), 0);
    xpud_queue_close(queue);
    ck_assert_int_eq(pthread_setattr_default_np(&usual), 0);
    pthread_attr_destroy(&impossible);
    pthread_attr_destroy(&usual);
    return XPUD_OK;
}

START_TEST(closing_waits_for_what_tasks_submit_and_may_come_from_a_task)
{
    uint64_t *count = new_number(&the);
    closing_queue = session_open_queue(&the);
    assert_ok(xpud_host_task(closing_queue, count_to_200, count, NULL));
    if (_i == 0) {
        xpud_queue_close(closing_queue);
    } else {
        assert_ok(xpud_host_task(closing_queue, close_own_queue, closing_queue, NULL));
        wait_until(!test_has_thread("xpud-tasks"));
    }
    ck_assert_uint_eq(*count, 200);
}
END_TEST

START_TEST(an_upload_sees_what_an_earlier_task_wrote)
{
    uint64_t *number = new_number(&the);
    uint64_t plain = 0;
    for (int i = 0; i < 50; i++) {
        assert_ok(xpud_host_task(the.queue, append_seven, &plain, NULL));
        assert_ok(xpud_copy(the.queue, number, &plain, sizeof plain, NULL));
        assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
        ck_assert_uint_eq(*number, plain);
    }
}
END_TEST

/* A queue of this context, or of another. */
static xpud_queue *open_second_queue(struct session *other, bool other_context)
{
    session_open(other, &shared_daemon);
    return session_open_queue(other_context ? other : &the);
}

START_TEST(a_queue_waits_for_another_queues_event)
{
    struct session other;
    xpud_queue *first = open_second_queue(&other, _i);
    uint64_t *number = new_number(&the);
    struct gate gate;
    xpud_event produced;
    gate_submit(&gate, first);
    assert_ok(xpud_host_task(first, append_seven, number, &produced));
    assert_ok(xpud_queue_wait_for_event(the.queue, produced));
    xpud_event consumed = append(the.queue, number, 3);
    assert_status(xpud_event_wait(consumed, 5 * NS_PER_MS), XPUD_ERROR_NOT_READY, "");

    sem_post(&gate.released);
    xpud_queue_close(first);
    session_close(&other);
    assert_ok(xpud_event_wait(consumed, XPUD_FOREVER));
    ck_assert_uint_eq(*number, 7 * 31 + 3);
    assert_ok(xpud_queue_wait_for_event(the.queue, consumed));
}
END_TEST

START_TEST(waiting_for_a_job_that_fails_cancels_what_follows)
{
    struct session other;
    xpud_queue *first = open_second_queue(&other, _i);
    uint64_t *number = new_number(&the);
    struct held_kernel hold = hold_start(_i ? &other : &the, first);
    struct gate gate;
    assert_ok(xpud_queue_wait_for_event(the.queue, hold.event));
    gate_submit(&gate, the.queue);
    xpud_event behind = append(the.queue, number, 3);
    kill(daemon_worker_pid(&shared_daemon), SIGKILL);

    sem_wait(&gate.entered);
    sem_post(&gate.released);
    ck_assert_int_ne(gate.status, XPUD_OK);
    ck_assert_int_ne(xpud_event_wait(behind, XPUD_FOREVER), XPUD_OK);
    assert_ok(xpud_queue_clear_error(the.queue));
    assert_status(xpud_queue_wait_for_event(the.queue, hold.event), XPUD_ERROR_DEVICE_FAULT,
                  "was lost");
    assert_ok(xpud_host_task(the.queue, append_seven, number, NULL));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_uint_eq(*number, 7);
    xpud_queue_close(first);
    session_close(&other);
}
END_TEST

/* Another daemon's job fails, so our own worker is well and only the wait can cancel anything. */
START_TEST(a_failure_travels_along_a_chain_of_waits)
{
    struct daemon elsewhere;
    struct session other;
    daemon_init(&elsewhere, "elsewhere");
    daemon_start(&elsewhere, NULL);
    session_open(&other, &elsewhere);
    struct held_kernel hold = hold_start(&other, other.queue);
    uint64_t *number = new_number(&the);
    xpud_queue *last = session_open_queue(&the);
    assert_ok(xpud_queue_wait_for_event(the.queue, hold.event));
    assert_ok(xpud_queue_wait_for_event(last, append(the.queue, number, 1)));
    append(last, number, 2);

    kill(daemon_worker_pid(&elsewhere), SIGKILL);
    assert_status(xpud_queue_wait(the.queue, XPUD_FOREVER), XPUD_ERROR_CANCELLED,
                  "did not succeed");
    assert_ok(xpud_queue_clear_error(the.queue));
    assert_status(xpud_queue_wait(last, XPUD_FOREVER), XPUD_ERROR_CANCELLED, "did not succeed");
    ck_assert_uint_eq(*number, 0);
    xpud_queue_close(last);
    session_close(&other);
    daemon_stop(&elsewhere);
}
END_TEST

static bool is_readable(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) == 1;
}

static xpud_status poll_until_ended(int fd, xpud_event event)
{
    xpud_status status;
    do {
        ck_assert(is_readable(fd, -1));
        xpud_queue_acknowledge(event.queue);
    } while ((status = xpud_event_test(event)) == XPUD_ERROR_NOT_READY);
    return status;
}

START_TEST(an_event_loop_can_poll_for_jobs)
{
    int fd;
    xpud_event early = session_launch(&the, the.queue, "empty", NULL, 0);
    assert_ok(xpud_event_wait(early, XPUD_FOREVER));
    assert_ok(xpud_queue_get_fd(the.queue, &fd));
    assert_ok(poll_until_ended(fd, early));

    struct held_kernel hold = hold_start(&the, the.queue);
    ck_assert(!is_readable(fd, 0));
    hold_release(&hold);
    assert_ok(poll_until_ended(fd, hold.event));
    for (int i = 0; i < 500; i++)
        assert_ok(poll_until_ended(fd, session_launch(&the, the.queue, "empty", NULL, 0)));

    hold = hold_start(&the, the.queue);
    kill(daemon_worker_pid(&shared_daemon), SIGKILL);
    assert_status(poll_until_ended(fd, hold.event), XPUD_ERROR_DEVICE_FAULT, "was lost");
    assert_status(xpud_queue_acknowledge(the.queue), XPUD_ERROR_DEVICE_FAULT, "was lost");
    ck_assert(!is_readable(fd, 0));
    assert_ok(xpud_queue_clear_error(the.queue));
    assert_ok(poll_until_ended(fd, session_launch(&the, the.queue, "empty", NULL, 0)));
}
END_TEST

START_TEST(a_library_can_keep_the_context_that_it_was_handed)
{
    uint32_t *buffer = session_make_marked(&the, 11);
    struct session library = {.context = xpud_context_retain(the.context)};
    session_close(&the);
    library.queue = session_open_queue(&library);
    session_assert_marked(&library, buffer, 11);
    session_close(&library);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ordering");
    TCase *tcase = session_case(suite, "ordering");
    tcase_add_test(tcase, host_tasks_run_in_queue_order);
    tcase_add_test(tcase, a_stalled_task_holds_back_only_its_own_queue);
    tcase_add_test(tcase, a_client_that_stops_or_dies_in_a_task_blocks_nobody);
    tcase_add_test(tcase, a_task_may_submit_but_cannot_wait_for_itself);
    tcase_add_loop_test(tcase, a_task_that_fails_cancels_what_follows, 0, 2);
    tcase_add_test(tcase, a_fault_does_not_end_a_task_that_is_running);
    tcase_add_loop_test(tcase, closing_waits_for_what_tasks_submit_and_may_come_from_a_task, 0, 2);
    tcase_add_test(tcase, an_upload_sees_what_an_earlier_task_wrote);
    tcase_add_loop_test(tcase, a_queue_waits_for_another_queues_event, 0, 2);
    tcase_add_loop_test(tcase, waiting_for_a_job_that_fails_cancels_what_follows, 0, 2);
    tcase_add_test(tcase, a_failure_travels_along_a_chain_of_waits);
    tcase_add_test(tcase, an_event_loop_can_poll_for_jobs);
    tcase_add_test(tcase, a_library_can_keep_the_context_that_it_was_handed);
    return suite;
}
