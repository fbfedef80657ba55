/* A driver that loses its device, or never returns, costs the jobs in flight and nothing else. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "tests/harness/busy.h"
#include "tests/harness/raw.h"
#include "tests/sweep/rig.h"

#define MARK 0x5eed

static const struct {
    enum fault_effect effect;
    const char *cause;
} troubles[] = {
    {EFFECT_HANG, "a driver call did not return within 1"},
    {EFFECT_DEVICE_LOSS, "the driver lost the device"},
};

static struct daemon xpud;
static uint32_t *marked;

static void start_with_timeout(const char *driver_timeout)
{
    rig_start(&xpud, driver_timeout);
    session_open(&the, &xpud);
    marked = session_make_marked(&the, MARK);
}

static void start(void)
{
    start_with_timeout("1s");
}

static void start_patient(void)
{
    start_with_timeout("60min");
}

static void start_discrete(void)
{
    setenv("XPUD_CPU_DISCRETE", "1", 1);
    start_patient();
}

static void start_discrete_and_impatient(void)
{
    setenv("XPUD_CPU_DISCRETE", "1", 1);
    start();
}

static void stop(void)
{
    session_close(&the);
    daemon_stop(&xpud);
}

static void arm(const char *function, enum fault_effect effect)
{
    struct fault fault = {.target = TARGET_BACKEND, .effect = effect, .nth = 1};
    snprintf(fault.only, sizeof fault.only, "%s", function);
    rig_arm(&fault);
}

/* Starts a process that runs `xpuctl status` as soon as the fault strikes. */
static int watch_status(void)
{
    struct path xpuctl = test_build_path("bin/xpuctl");
    struct path output = test_scratch_path("status");
    int pid = fork();
    if (pid == 0) {
        wait_until(board->fired);
        setenv("XPUD_SOCKET", xpud.socket.text, 1);
        if (freopen(output.text, "w", stdout))
            execl(xpuctl.text, xpuctl.text, "status", "--json", NULL);
        _exit(127);
    }
    ck_assert_int_gt(pid, 0);
    return pid;
}

static void assert_status_answered(int watcher)
{
    struct failure failure;
    struct blob output;
    ck_assert_int_eq(waitpid(watcher, NULL, 0), watcher);
    assert_succeeds(file_read(test_scratch_path("status").text, 1 << 20, &output, &failure));
    ck_assert_ptr_nonnull(memmem(output.data, output.size, "\"healthy\"", strlen("\"healthy\"")));
    blob_fini(&output);
}

static void assert_recovers(void)
{
    assert_ok(xpud_queue_clear_error(the.queue));
    assert_ok(xpud_event_wait(session_launch(&the, the.queue, "empty", NULL, 0), XPUD_FOREVER));
    session_assert_marked(&the, marked, MARK);
}

static void check_queue_call(const char *function, size_t trouble)
{
    int worker = daemon_worker_pid(&xpud);
    arm(function, troubles[trouble].effect);
    int watcher = watch_status();
    xpud_event pending = session_launch(&the, the.queue, "empty", NULL, 0);
    assert_status_answered(watcher);
    assert_status(xpud_event_wait(pending, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT,
                  troubles[trouble].cause);
    assert_recovers();
    ck_assert_int_ne(daemon_worker_pid(&xpud), worker);
}

START_TEST(trouble_in_submit_fails_the_job)
{
    check_queue_call("submit", _i);
}
END_TEST

START_TEST(trouble_in_poll_fails_the_job)
{
    check_queue_call("poll", _i);
}
END_TEST

static xpud_status wait_for_flag(void *flag, UNUSED xpud_status status)
{
    wait_until(*(atomic_bool *)flag);
    return XPUD_OK;
}

/*
 * The daemon repeats the allocation with the next worker. A host task keeps the job pending,
 * because a long kernel would excuse the driver.
 */
START_TEST(trouble_in_a_memory_call_costs_no_pending_job)
{
    /* Before the task starts a thread: a fork beside one can inherit a locked allocator. */
    int watcher = watch_status();
    static atomic_bool allocated;
    assert_ok(xpud_host_task(the.queue, wait_for_flag, &allocated, NULL));
    xpud_event behind = session_launch(&the, the.queue, "empty", NULL, 0);
    arm("memory_import", troubles[_i].effect);
    uint8_t *block = session_alloc(&the, XPUD_MEMORY_SHARED, 16 << 20);
    allocated = true;
    assert_status_answered(watcher);
    assert_ok(xpud_event_wait(behind, XPUD_FOREVER));
    assert_contains(daemon_log(&xpud), troubles[_i].cause);
    assert_recovers();

    assert_ok(xpud_fill(the.queue, block, "x", 1, 4, NULL));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_mem_eq(block, "xxxx", 5);
}
END_TEST

/* The client hears that the device cannot be started, unless the next worker is there in time. */
START_TEST(trouble_in_device_open_delays_recovery)
{
    struct held_kernel hold = hold_start(&the, the.queue);
    arm("device_open", troubles[_i].effect);
    int watcher = watch_status();
    kill(daemon_worker_pid(&xpud), SIGKILL);
    assert_status_answered(watcher);
    ck_assert_int_ne(xpud_event_wait(hold.event, XPUD_FOREVER), XPUD_OK);
    for (xpud_status status; (status = xpud_queue_clear_error(the.queue)) != XPUD_OK; test_pause())
        assert_status(status, XPUD_ERROR_NO_DEVICE, troubles[_i].cause);
    assert_contains(daemon_log(&xpud), "SIGKILL");
    assert_contains(strstr(daemon_log(&xpud), "SIGKILL"), troubles[_i].cause);
    assert_recovers();
}
END_TEST

/*
 * Makes the worker lose its device, with the supervisor stopped. A traced process's end is hidden
 * from its parent until the tracer has waited for it, so it seems as slow to end as on a GPU.
 */
static xpud_event lose_device_and_linger(int worker)
{
    session_kernel(&the, "empty"); /* the first look-up needs the supervisor */
    ck_assert_int_eq(ptrace(PTRACE_SEIZE, worker, NULL, NULL), 0);
    suspend_process(xpud.pid);
    arm("poll", EFFECT_DEVICE_LOSS);
    xpud_event lost = session_launch(&the, the.queue, "empty", NULL, 0);
    wait_until(board->fired);
    return lost;
}

START_TEST(the_next_worker_starts_while_the_last_is_ending)
{
    int worker = daemon_worker_pid(&xpud);
    xpud_queue *other = session_open_queue_with(&the, (xpud_queue_options){0});
    unsigned started = board->workers_started;
    xpud_event lost = lose_device_and_linger(worker);
    kill(xpud.pid, SIGCONT);
    wait_until(board->workers_started > started);
    xpud_event later = session_launch(&the, other, "empty", NULL, 0);
    assert_status(xpud_event_wait(later, 50 * NS_PER_MS), XPUD_ERROR_NOT_READY, "");

    ck_assert_int_eq(waitpid(worker, NULL, 0), worker);
    assert_status(xpud_event_wait(lost, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, "lost the device");
    assert_ok(xpud_event_wait(later, XPUD_FOREVER));
    assert_recovers();
    ck_assert_uint_eq(board->workers_started, started + 1);
    xpud_queue_close(other);
}
END_TEST

/* As on a GPU too full for two contexts. The failure comes before the last has gone, or after. */
START_TEST(a_failed_start_beside_the_last_worker_costs_nothing)
{
    int worker = daemon_worker_pid(&xpud);
    xpud_queue *other = session_open_queue_with(&the, (xpud_queue_options){0});
    lose_device_and_linger(worker);
    arm("device_open", EFFECT_FAILURE);
    if (_i == 0) {
        kill(xpud.pid, SIGCONT);
        wait_until(strstr(daemon_log(&xpud), "could not start beside the last"));
    }
    ck_assert_int_eq(waitpid(worker, NULL, 0), worker);
    xpud_event later = session_launch(&the, other, "empty", NULL, 0);
    kill(xpud.pid, SIGCONT);
    assert_ok(xpud_event_wait(later, XPUD_FOREVER));
    assert_recovers();
    assert_contains(daemon_log(&xpud), "beside the last: the driver refused device_open");
    ck_assert_double_eq(daemon_metric(&xpud, "xpud_worker_restarts_total", ""), 1);
    xpud_queue_close(other);
}
END_TEST

/* The poll that would see the first job end hangs, so only the next kernel's start tells of it. */
START_TEST(a_job_before_the_faulty_kernel_is_not_lost)
{
    struct held_kernel hold = hold_start(&the, the.queue);
    xpud_event faulty = session_launch_faulty(&the, the.queue);
    session_let_worker_catch_up(&the);
    arm("poll", EFFECT_HANG);
    hold_release(&hold);
    assert_status(xpud_event_wait(faulty, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT,
                  "kernel store_at of this program faulted");
    assert_ok(xpud_event_test(hold.event));

    Xpud__Reply *reply = daemon_jobs(&xpud, 2);
    ck_assert_str_eq(reply->jobs->jobs[0]->status, "device_fault");
    ck_assert_str_eq(reply->jobs->jobs[1]->kernel, "hold");
    ck_assert_str_eq(reply->jobs->jobs[1]->status, "ok");
    message_free(reply);
    rig_disarm();
    assert_recovers();
    assert_ok(xpud_event_test(hold.event));
}
END_TEST

/* The watchdog's limit is too long to end the hang, so the answer must have come during it. */
START_TEST(status_and_metrics_answer_during_a_hang)
{
    int worker = daemon_worker_pid(&xpud);
    arm("submit", EFFECT_HANG);
    int watcher = watch_status();
    xpud_event pending = session_launch(&the, the.queue, "empty", NULL, 0);
    assert_status_answered(watcher);
    ck_assert_double_gt(daemon_metric(&xpud, "xpud_memory_used_bytes", ""), 0);
    assert_status(xpud_event_test(pending), XPUD_ERROR_NOT_READY, "");

    kill(worker, SIGKILL);
    assert_status(xpud_event_wait(pending, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, "SIGKILL");
    assert_recovers();
}
END_TEST

START_TEST(memory_that_cannot_survive_is_reported_lost)
{
    struct held_kernel hold = hold_start(&the, the.queue);
    kill(daemon_worker_pid(&xpud), SIGKILL);
    assert_status(xpud_event_wait(hold.event, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, "SIGKILL");
    assert_status(xpud_queue_clear_error(the.queue), XPUD_ERROR_MEMORY_LOST, "did not survive");

    struct session fresh;
    session_open(&fresh, &xpud);
    session_assert_marked(&fresh, session_make_marked(&fresh, MARK), MARK);
    session_close(&fresh);
    session_close(&the);
    wait_until(daemon_metric(&xpud, "xpud_memory_used_bytes", "") == 0);
}
END_TEST

/* In these two tests a stopped worker stands for one that its driver blocks. */
START_TEST(a_running_kernel_excuses_the_driver_until_its_own_limit)
{
    const uint64_t limit_ns = 3 * NS_PER_S;
    xpud_queue *queue =
        session_open_queue_with(&the, (xpud_queue_options){.job_timeout_ns = limit_ns});
    uint64_t submitted_ns = monotonic_ns();
    struct held_kernel hold = hold_start(&the, queue);
    suspend_process(daemon_worker_pid(&xpud));
    assert_status(xpud_event_wait(hold.event, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT,
                  "a driver call did not return");
    ck_assert_uint_ge(monotonic_ns() - submitted_ns, limit_ns + NS_PER_S);
    xpud_queue_close(queue);
}
END_TEST

START_TEST(a_kernel_whose_client_is_gone_excuses_nothing)
{
    hold_start(&the, the.queue);
    suspend_process(daemon_worker_pid(&xpud));
    Xpud__Reply *reply = daemon_status(&xpud);
    for (size_t i = 0; i < reply->status->n_clients; i++) {
        Xpud__Kick kick = XPUD__KICK__INIT;
        kick.client = reply->status->clients[i]->id;
        message_free(raw_ask_and_close(raw_connect(&xpud), &RAW_REQUEST(KICK, kick, &kick)));
    }
    message_free(reply);
    wait_until(strstr(daemon_log(&xpud), "a driver call did not return"));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("driver faults");
    if (!test_device_is_cpu()) {
        test_skip("driver faults", "they are staged on the CPU device only");
        return suite;
    }
    TCase *tcase = test_case(suite, "integrated");
    tcase_add_checked_fixture(tcase, start, stop);
    tcase_add_loop_test(tcase, trouble_in_submit_fails_the_job, 0, LENGTH(troubles));
    tcase_add_loop_test(tcase, trouble_in_poll_fails_the_job, 0, LENGTH(troubles));
    tcase_add_loop_test(tcase, trouble_in_a_memory_call_costs_no_pending_job, 0, LENGTH(troubles));
    tcase_add_loop_test(tcase, trouble_in_device_open_delays_recovery, 0, LENGTH(troubles));

    tcase = test_case(suite, "patient");
    tcase_add_checked_fixture(tcase, start_patient, stop);
    tcase_add_test(tcase, status_and_metrics_answer_during_a_hang);
    tcase_add_test(tcase, a_job_before_the_faulty_kernel_is_not_lost);
    tcase_add_test(tcase, the_next_worker_starts_while_the_last_is_ending);
    tcase_add_loop_test(tcase, a_failed_start_beside_the_last_worker_costs_nothing, 0, 2);

    tcase = test_case(suite, "discrete");
    tcase_add_checked_fixture(tcase, start_discrete, stop);
    tcase_add_test(tcase, memory_that_cannot_survive_is_reported_lost);

    tcase = test_case(suite, "blocked");
    tcase_add_checked_fixture(tcase, start_discrete_and_impatient, stop);
    tcase_add_test(tcase, a_running_kernel_excuses_the_driver_until_its_own_limit);
    tcase_add_test(tcase, a_kernel_whose_client_is_gone_excuses_nothing);
    return suite;
}
