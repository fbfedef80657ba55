/* A worker's death fails the jobs that it had, and nothing else. */
#include "tests/harness/session.h"

#include <signal.h>
#include <sys/wait.h>

static double restarts(void)
{
    return daemon_metric(&shared_daemon, "xpud_worker_restarts_total", "");
}

static void assert_recorded(const char *kernel, const char *status)
{
    Xpud__Reply *reply = daemon_jobs(&shared_daemon, 10);
    size_t found = 0;
    for (size_t i = 0; i < reply->jobs->n_jobs; i++) {
        const Xpud__JobRow *row = reply->jobs->jobs[i];
        found += strcmp(row->kernel, kernel) == 0 && strcmp(row->status, status) == 0;
    }
    message_free(reply);
    ck_assert_uint_eq(found, 1);
}

START_TEST(a_null_pointer_fails_its_job_and_memory_survives)
{
    struct session neighbour;
    session_open(&neighbour, &shared_daemon);
    uint32_t *theirs = session_make_marked(&neighbour, 0x1111);
    uint32_t *ours = session_make_marked(&the, 0x2222);
    double restarts_before = restarts();

    xpud_event before = session_launch(&the, the.queue, "empty", NULL, 0);
    assert_ok(xpud_event_wait(before, XPUD_FOREVER));
    xpud_event faulty = session_launch_faulty(&the, the.queue);
    assert_status(xpud_event_wait(faulty, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT,
                  test_device_is_cpu() ? "SIGSEGV" : "was lost");
    assert_status(xpud_fill(the.queue, ours, "", 1, 4, NULL), XPUD_ERROR_CANCELLED,
                  "xpud_queue_clear_error");
    assert_recorded("store_at", "device_fault");
    ck_assert_double_eq(restarts(), restarts_before + 1);

    assert_ok(xpud_queue_clear_error(the.queue));
    assert_status(xpud_event_test(faulty), XPUD_ERROR_DEVICE_FAULT, "was lost");
    assert_ok(xpud_event_test(before));
    assert_ok(xpud_event_wait(session_launch(&the, the.queue, "empty", NULL, 0), XPUD_FOREVER));
    session_assert_marked(&the, ours, 0x2222);
    session_assert_marked(&neighbour, theirs, 0x1111);
    session_close(&neighbour);
}
END_TEST

START_TEST(an_endless_kernel_is_stopped_at_its_queues_limit)
{
    struct session neighbour;
    session_open(&neighbour, &shared_daemon);
    uint32_t *theirs = session_make_marked(&neighbour, 10);
    uint32_t *buffer = session_make_marked(&the, 9);
    xpud_queue *limited =
        session_open_queue_with(&the, (xpud_queue_options){.job_timeout_ns = 500 * NS_PER_MS});
    uint32_t *flags = session_alloc(&the, XPUD_MEMORY_SHARED, 8);
    flags[0] = 0;
    xpud_event endless = session_launch(&the, limited, "hold", ARGS(xpud_arg_pointer(flags)));
    xpud_event behind = session_launch(&the, limited, "empty", NULL, 0);

    assert_status(xpud_queue_wait(limited, XPUD_FOREVER), XPUD_ERROR_JOB_TIMEOUT,
                  "limit of 500 ms");
    assert_recorded("hold", "job_timeout");
    for (int cleared = 0; cleared < 2; cleared++) {
        assert_status(xpud_event_test(endless), XPUD_ERROR_JOB_TIMEOUT, "limit of 500 ms");
        assert_status(xpud_event_test(behind), XPUD_ERROR_CANCELLED, "earlier job");
        assert_ok(xpud_queue_clear_error(limited));
    }
    assert_ok(xpud_event_wait(session_launch(&the, limited, "empty", NULL, 0), XPUD_FOREVER));
    xpud_queue_close(limited);
    session_assert_marked(&the, buffer, 9);
    session_assert_marked(&neighbour, theirs, 10);
    session_close(&neighbour);
}
END_TEST

START_TEST(a_killed_worker_interrupts_running_and_waiting_jobs)
{
    uint32_t *count = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *count);
    *count = 0;
    struct held_kernel hold = hold_start(&the, the.queue);
    xpud_event behind = session_launch(&the, the.queue, "increment", ARGS(xpud_arg_pointer(count)));
    kill(daemon_worker_pid(&shared_daemon), SIGKILL);
    assert_status(xpud_event_wait(hold.event, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, "SIGKILL");
    assert_status(xpud_event_wait(behind, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, "SIGKILL");

    assert_ok(xpud_queue_clear_error(the.queue));
    session_launch(&the, the.queue, "increment", ARGS(xpud_arg_pointer(count)));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_uint_eq(*count, 1);
}
END_TEST

START_TEST(a_killed_client_gives_everything_back)
{
    int ready[2];
    ck_assert_int_eq(pipe(ready), 0);
    double used_before = daemon_metric(&shared_daemon, "xpud_memory_used_bytes", "");
    int child = fork();
    if (child == 0) {
        struct session doomed;
        session_open(&doomed, &shared_daemon);
        uint32_t *buffer = session_alloc(&doomed, XPUD_MEMORY_DEVICE, 8 << 20);
        for (int i = 0; i < 1000000; i++) {
            session_launch(&doomed, doomed.queue, "increment", ARGS(xpud_arg_pointer(buffer)));
            if (i == 500)
                close(ready[1]);
        }
        _exit(1);
    }
    char byte;
    close(ready[1]);
    ck_assert_int_eq(read(ready[0], &byte, 1), 0);
    close(ready[0]);
    ck_assert_double_ge(daemon_metric(&shared_daemon, "xpud_memory_used_bytes", ""),
                        used_before + (8 << 20));
    double restarts_before = restarts();
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);

    wait_until(daemon_metric(&shared_daemon, "xpud_memory_used_bytes", "") <= used_before);
    session_assert_marked(&the, session_make_marked(&the, 3), 3);
    ck_assert_double_eq(restarts(), restarts_before);
}
END_TEST

START_TEST(an_endless_job_is_stopped_once_its_client_has_left)
{
    session_close(&the);
    int child = fork();
    if (child == 0) {
        session_open(&the, &shared_daemon);
        hold_start(&the, the.queue);
        _exit(0);
    }
    waitpid(child, NULL, 0);
    wait_until(strstr(daemon_log(&shared_daemon), "a job whose client had left did not end"));
    assert_recorded("hold", "cancelled");
    session_open(&the, &shared_daemon);
    session_assert_marked(&the, session_make_marked(&the, 3), 3);
}
END_TEST

START_TEST(a_failed_queue_does_not_keep_freed_memory_from_reuse)
{
    void *block = session_alloc(&the, XPUD_MEMORY_DEVICE, 32 << 20);
    struct held_kernel hold = hold_start(&the, the.queue);
    kill(daemon_worker_pid(&shared_daemon), SIGKILL);
    assert_status(xpud_event_wait(hold.event, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, "was lost");
    assert_ok(xpud_free(the.context, block));
    ck_assert_ptr_eq(session_alloc(&the, XPUD_MEMORY_DEVICE, 32 << 20), block);
}
END_TEST

START_TEST(a_forked_child_must_connect_anew)
{
    uint32_t *buffer = session_make_marked(&the, 8);
    int child = fork();
    if (child == 0) {
        void *pointer;
        assert_status(xpud_alloc(the.context, XPUD_MEMORY_HOST, 1, &pointer),
                      XPUD_ERROR_DISCONNECTED, "parent process");
        assert_status(xpud_fill(the.queue, buffer, "", 1, 4, NULL), XPUD_ERROR_DISCONNECTED,
                      "parent process");
        session_close(&the);
        session_open(&the, &shared_daemon);
        session_assert_marked(&the, session_make_marked(&the, 4), 4);
        _exit(0);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
    session_assert_marked(&the, buffer, 8);
}
END_TEST

/* Submits two jobs, and returns once the worker has taken both. */
static struct held_kernel start_two_jobs(void)
{
    struct held_kernel hold = hold_start(&the, the.queue);
    session_launch(&the, the.queue, "empty", NULL, 0);
    session_let_worker_catch_up(&the);
    return hold;
}

/* The first pair leaves the journal's free slots in the other order. */
START_TEST(lost_jobs_are_recorded_in_their_order)
{
    for (int i = 0; i < _i; i++) {
        struct held_kernel hold = start_two_jobs();
        hold_release(&hold);
        assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    }
    start_two_jobs();
    kill(daemon_worker_pid(&shared_daemon), SIGKILL);
    assert_status(xpud_queue_wait(the.queue, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, "");
    Xpud__Reply *reply = daemon_jobs(&shared_daemon, 2);
    ck_assert_str_eq(reply->jobs->jobs[0]->kernel, "empty");
    ck_assert_str_eq(reply->jobs->jobs[1]->kernel, "hold");
    message_free(reply);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("faults");
    TCase *tcase = session_case(suite, "faults");
    tcase_add_test(tcase, a_null_pointer_fails_its_job_and_memory_survives);
    tcase_add_test(tcase, an_endless_kernel_is_stopped_at_its_queues_limit);
    tcase_add_test(tcase, a_killed_worker_interrupts_running_and_waiting_jobs);
    tcase_add_test(tcase, a_killed_client_gives_everything_back);
    tcase_add_test(tcase, an_endless_job_is_stopped_once_its_client_has_left);
    tcase_add_test(tcase, a_failed_queue_does_not_keep_freed_memory_from_reuse);
    tcase_add_test(tcase, a_forked_child_must_connect_anew);
    tcase_add_loop_test(session_case(suite, "history"), lost_jobs_are_recorded_in_their_order, 0,
                        2);
    return suite;
}
