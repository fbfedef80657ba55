/* Interrupting, kicking or timing out one program costs the others in its worker no job. */
#include "tests/harness/busy.h"
#include "tests/harness/raw.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum ending {
    INTERRUPTED,
    KICKED,
    TIMED_OUT,
    ENDING_COUNT
};

/* Another program, which submits one job and is then interrupted, kicked or timed out. */
struct victim {
    enum ending ending;
    pid_t pid;
    int socket; /* a byte on it says "go on" in one direction, and "done" in the other */
};

typedef void victim_job_fn(const struct session *session, xpud_queue *queue);

static void send_byte(int socket)
{
    ck_assert_int_eq(write(socket, "", 1), 1);
}

static void receive_byte(int socket)
{
    char byte;
    ck_assert_int_eq(read(socket, &byte, 1), 1);
}

static void run_victim(int socket, enum ending ending, xpud_priority priority,
                       victim_job_fn *submit)
{
    struct session session;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    session_open(&session, &shared_daemon);
    xpud_queue *queue = session_open_queue_with(
        &session, (xpud_queue_options){.priority = priority,
                                       .job_timeout_ns = ending == TIMED_OUT ? NS_PER_S : 0});
    counter_increment(&session, session.queue, counter_new(&session));
    assert_ok(xpud_queue_wait(session.queue, XPUD_FOREVER));
    send_byte(socket);
    receive_byte(socket);
    submit(&session, queue);
    send_byte(socket);
    _exit((int)xpud_queue_wait(queue, XPUD_FOREVER));
}

/*
 * Starts the other program, and waits until it has its memory and its kernels. It submits nothing
 * until victim_submit.
 */
static struct victim victim_start_with(enum ending ending, xpud_priority priority,
                                       victim_job_fn *submit)
{
    int sockets[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    struct victim victim = {ending, fork(), sockets[0]};
    if (victim.pid == 0)
        run_victim(sockets[1], ending, priority, submit);
    close(sockets[1]);
    receive_byte(victim.socket);
    return victim;
}

static struct victim victim_start(enum ending ending, victim_job_fn *submit)
{
    return victim_start_with(ending, XPUD_PRIORITY_NORMAL, submit);
}

static void victim_submit(const struct victim *victim)
{
    send_byte(victim->socket);
    receive_byte(victim->socket);
}

static void kick(pid_t pid)
{
    Xpud__Kick kick = XPUD__KICK__INIT;
    Xpud__Reply *reply = daemon_status(&shared_daemon);
    for (size_t i = 0; i < reply->status->n_clients; i++) {
        if (reply->status->clients[i]->pid == (uint32_t)pid)
            kick.client = reply->status->clients[i]->id;
    }
    message_free(reply);
    message_free(raw_ask_and_close(raw_connect(&shared_daemon), &RAW_REQUEST(KICK, kick, &kick)));
}

static void victim_end(const struct victim *victim)
{
    if (victim->ending == INTERRUPTED)
        kill(victim->pid, SIGKILL);
    if (victim->ending == KICKED)
        kick(victim->pid);
    int status;
    ck_assert_int_eq(waitpid(victim->pid, &status, 0), victim->pid);
    close(victim->socket);
    if (victim->ending == TIMED_OUT)
        ck_assert_int_eq(WEXITSTATUS(status), XPUD_ERROR_JOB_TIMEOUT);
    else
        ck_assert_int_ne(status, 0);
}

static void submit_short_job(const struct session *session, xpud_queue *queue)
{
    session_launch(session, queue, "empty", NULL, 0);
    session_let_worker_catch_up(session);
}

static void submit_endless_job(const struct session *session, xpud_queue *queue)
{
    hold_start(session, queue);
}

static void submit_job_that_fills_the_device(const struct session *session, xpud_queue *queue)
{
    hold_whole_device(session, queue);
}

static size_t count_given_up(const char *kernel)
{
    return count_recorded(kernel, "cancelled") + count_recorded(kernel, "job_timeout");
}

START_TEST(a_job_that_has_not_begun_is_cancelled_and_nothing_else_happens)
{
    struct victim victim = victim_start((enum ending)_i, submit_short_job);
    const size_t given_up = count_given_up("empty");
    const double restarts = count_restarts();
    struct held_kernel healthy = hold_whole_device(&the, the.queue);
    victim_submit(&victim);
    victim_end(&victim);
    /* A GPU cannot take a job back, so one whose program has left runs when its turn comes. */
    if (test_device_is_cpu() || victim.ending == TIMED_OUT)
        wait_until(count_given_up("empty") == given_up + 1);

    assert_status(xpud_event_test(healthy.event), XPUD_ERROR_NOT_READY, "");
    hold_release(&healthy);
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    session_assert_marked(&the, session_make_marked(&the, 5), 5);
    ck_assert_double_eq(count_restarts(), restarts);
}
END_TEST

START_TEST(a_running_job_finishes_while_new_ones_go_to_the_next_worker)
{
    struct victim victim = victim_start((enum ending)_i, submit_endless_job);
    struct session busy;
    session_open(&busy, &shared_daemon);
    uint32_t *marked = session_make_marked(&the, 7);
    uint32_t *counter = counter_new(&the);
    uint32_t *busy_counter = counter_new(&busy);
    const size_t given_up = count_given_up("hold");
    const int first_worker = daemon_worker_pid(&shared_daemon);
    const double restarts = count_restarts();

    struct held_kernel healthy = hold_start(&busy, busy.queue);
    counter_increment(&busy, busy.queue, busy_counter);
    victim_submit(&victim);
    victim_end(&victim);
    if (victim.ending ==
        KICKED) /* it has heard of that at once, and not when its job was stopped */
        ck_assert_uint_eq(count_given_up("hold"), given_up);
    wait_until(daemon_worker_pid(&shared_daemon) != first_worker);
    counter_increment(&the, the.queue, counter);
    session_assert_marked(&the, marked, 7);
    ck_assert_uint_eq(*counter, 1);

    ck_assert_double_eq(count_restarts(), restarts);
    assert_status(xpud_event_test(healthy.event), XPUD_ERROR_NOT_READY, "");
    hold_release(&healthy);
    wait_until(count_restarts() == restarts + 1);
    assert_ok(xpud_queue_wait(busy.queue, XPUD_FOREVER));
    ck_assert_uint_eq(*busy_counter, 1);
    session_close(&busy);
}
END_TEST

START_TEST(jobs_that_wait_behind_a_runaway_run_once_each)
{
    enum {
        ROUNDS = 50
    };
    struct victim victim = victim_start((enum ending)_i, submit_job_that_fills_the_device);
    uint32_t *counter = counter_new(&the);
    uint32_t *copies = session_alloc(&the, XPUD_MEMORY_SHARED, ROUNDS * sizeof *copies);
    xpud_queue *batched =
        session_open_queue_with(&the, (xpud_queue_options){.profiling = XPUD_PROFILING_NONE});
    uint32_t *batched_counter = counter_new(&the);
    for (int i = 0; i < ROUNDS; i++)
        counter_increment(&the, batched, batched_counter);
    assert_ok(xpud_queue_wait(batched, XPUD_FOREVER));

    victim_submit(&victim);
    for (int i = 0; i < ROUNDS; i++) {
        counter_increment(&the, the.queue, counter);
        assert_ok(xpud_copy(the.queue, &copies[i], counter, sizeof *counter, NULL));
        counter_increment(&the, batched, batched_counter);
    }
    victim_end(&victim);
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    assert_ok(xpud_queue_wait(batched, XPUD_FOREVER));
    for (uint32_t i = 0; i < ROUNDS; i++)
        ck_assert_uint_eq(copies[i], i + 1);
    ck_assert_uint_eq(*batched_counter, 2ULL * ROUNDS);
    xpud_queue_close(batched);
}
END_TEST

/* One thread of the CPU device is taken, so this gets the others, and has groups left for that. */
static void submit_wide_endless_job(const struct session *session, xpud_queue *queue)
{
    hold_device_except(session, queue, 1);
}

/*
 * A thread comes free while a launch waits and a runaway has groups to spare. If the launch gets
 * the thread, it runs. If the runaway does, the launch has not begun and runs on the next worker.
 */
START_TEST(a_launch_that_competes_with_a_wide_runaway_for_a_thread_is_not_lost)
{
    const xpud_priority runaway_priority = _i ? XPUD_PRIORITY_HIGH : XPUD_PRIORITY_NORMAL;
    struct victim victim = victim_start_with(KICKED, runaway_priority, submit_wide_endless_job);
    struct session bystander;
    session_open(&bystander, &shared_daemon);
    uint32_t *counter = counter_new(&bystander);
    const int first_worker = daemon_worker_pid(&shared_daemon);

    struct held_kernel narrow = hold_start(&the, the.queue);
    victim_submit(&victim);
    counter_increment(&bystander, bystander.queue, counter);
    session_let_worker_catch_up(&bystander);
    ck_assert_uint_eq(*counter, 0);
    hold_release(&narrow);
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    if (runaway_priority == XPUD_PRIORITY_HIGH)
        ck_assert_uint_eq(*counter, 0);
    else
        assert_ok(xpud_queue_wait(bystander.queue, XPUD_FOREVER));

    victim_end(&victim);
    assert_ok(xpud_queue_wait(bystander.queue, XPUD_FOREVER));
    wait_until(daemon_worker_pid(&shared_daemon) != first_worker);
    ck_assert_uint_eq(*counter, 1);
    session_close(&bystander);
}
END_TEST

/* The host releases each job after a tenth of the limit, and together they take twice the limit. */
START_TEST(batched_jobs_each_have_the_whole_time_limit)
{
    enum {
        JOBS = 20,
        JOB_MS = 90,
        LIMIT_MS = 900,
    };
    xpud_queue *queue =
        session_open_queue_with(&the, (xpud_queue_options){.profiling = (xpud_profiling)_i,
                                                           .job_timeout_ns = LIMIT_MS * NS_PER_MS});
    struct held_kernel holds[JOBS];
    for (size_t i = 0; i < JOBS; i++) {
        holds[i].flags = session_alloc(&the, XPUD_MEMORY_SHARED, 2 * sizeof(uint32_t));
        holds[i].flags[0] = holds[i].flags[1] = 0;
    }
    /* Short jobs make the worker send large batches. */
    for (int i = 0; i < 2000; i++)
        session_launch(&the, queue, "empty", NULL, 0);
    for (size_t i = 0; i < JOBS; i++)
        holds[i].event =
            session_launch(&the, queue, "hold", ARGS(xpud_arg_pointer((void *)holds[i].flags)));
    for (size_t i = 0; i < JOBS; i++) {
        wait_until(holds[i].flags[1] || xpud_event_test(holds[i].event) != XPUD_ERROR_NOT_READY);
        usleep(JOB_MS * 1000);
        hold_release(&holds[i]);
    }
    assert_ok(xpud_queue_wait(queue, XPUD_FOREVER));
    xpud_queue_close(queue);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("neighbours");
    tcase_add_loop_test(session_case(suite, "waiting"),
                        a_job_that_has_not_begun_is_cancelled_and_nothing_else_happens, 0,
                        ENDING_COUNT);
    tcase_add_loop_test(session_case(suite, "moving"),
                        a_running_job_finishes_while_new_ones_go_to_the_next_worker, 0,
                        ENDING_COUNT);
    tcase_add_loop_test(session_case(suite, "behind"),
                        jobs_that_wait_behind_a_runaway_run_once_each, 0, ENDING_COUNT);
    if (test_device_is_cpu() && sysconf(_SC_NPROCESSORS_ONLN) > 1)
        tcase_add_loop_test(session_case(suite, "competing"),
                            a_launch_that_competes_with_a_wide_runaway_for_a_thread_is_not_lost, 0,
                            2);
    else
        test_skip("competing", "it needs the CPU device, with two threads or more");
    tcase_add_loop_test(session_case(suite, "batches"), batched_jobs_each_have_the_whole_time_limit,
                        XPUD_PROFILING_BATCHES, XPUD_PROFILING_NONE + 1);
    return suite;
}
