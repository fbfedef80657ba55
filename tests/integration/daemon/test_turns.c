/*
 * Workers that take turns. tests/unit/supervisor/ checks the shares in simulated time, and the
 * benchmark in real time. These check what jobs meet while they wait.
 */
#include "tests/harness/busy.h"
#include "tests/harness/server.h"
#include "tests/harness/xpuctl.h"

#include <signal.h>
#include <sys/wait.h>

#define NEIGHBOUR 54321

/* One job puts the tenant in debt for hours. */
#define TINY_CAP "[limits]\nmax_share = 0.000001%\n"

static struct session neighbour;

static void start_two_tenants(void)
{
    server_start("");
    server_open_to_others();
    session_open(&the, &server);
    server_open_session_as(NEIGHBOUR, &neighbour);
}

static void stop_two_tenants(void)
{
    session_close(&the);
    session_close(&neighbour);
    server_stop();
}

/* Runs jobs until one has to wait for its turn, and checks that this one times out unrun. */
static void spend_the_cap(void)
{
    xpud_queue *queue =
        session_open_queue_with(&the, (xpud_queue_options){.job_timeout_ns = 200 * NS_PER_MS});
    uint32_t *counter = counter_new(&the);
    uint32_t ran = 0;
    xpud_status status;
    while ((status = xpud_event_wait(counter_increment(&the, queue, counter), XPUD_FOREVER)) ==
           XPUD_OK)
        ran++;
    assert_status(status, XPUD_ERROR_JOB_TIMEOUT, "did not start within its limit");
    ck_assert_uint_eq(*counter, ran);
    xpud_queue_close(queue);
}

START_TEST(a_job_over_the_cap_waits_until_a_reload_lifts_it)
{
    server_start(TINY_CAP);
    session_open(&the, &server);
    spend_the_cap();
    uint32_t *counter = counter_new(&the);
    xpud_event waiting = counter_increment(&the, the.queue, counter);

    /* A job that does not need the device needs no turn. */
    xpud_queue *other = session_open_queue(&the);
    uint32_t *unused = counter_new(&the);
    assert_ok(xpud_launch(other, session_kernel(&the, "increment"), RANGE(0),
                          ARGS(xpud_arg_pointer(unused)), NULL));
    assert_ok(xpud_queue_wait(other, XPUD_FOREVER));
    xpud_queue_close(other);
    ck_assert_uint_eq(*counter, 0);
    wait_until(strstr(XPUCTL(&server, "status")->output, "has used up its max_share of device"));

    server_write_config("");
    kill(server.pid, SIGHUP);
    assert_ok(xpud_event_wait(waiting, XPUD_FOREVER));
    ck_assert_uint_eq(*counter, 1);
    ck_assert_ptr_null(strstr(XPUCTL(&server, "status")->output, "max_share"));
    session_close(&the);
}
END_TEST

static bool is_last_job_cancelled(void)
{
    Xpud__Reply *reply = daemon_jobs(&server, 1);
    bool cancelled = strcmp(reply->jobs->jobs[0]->status, "cancelled") == 0;
    message_free(reply);
    return cancelled;
}

START_TEST(the_waiting_job_of_a_client_that_leaves_is_cancelled)
{
    server_start(TINY_CAP);
    pid_t client = check_fork();
    if (client == 0) {
        session_open(&the, &server);
        spend_the_cap();
        counter_increment(&the, the.queue, counter_new(&the));
        _exit(0);
    }
    int status;
    ck_assert(waitpid(client, &status, 0) == client && status == 0);
    wait_until(is_last_job_cancelled());
}
END_TEST

#define ROUNDS 10
#define STEPS 150
#define ITEMS 65536

/* Each round has a wide launch, and a replay with more steps than fit on the device at once. */
static uint32_t *submit_rounds(const struct session *session, xpud_recording **recording)
{
    uint32_t *values = session_alloc(session, XPUD_MEMORY_SHARED, ITEMS * sizeof *values);
    memset(values, 0, ITEMS * sizeof *values);
    const xpud_kernel *kernel = session_kernel(session, "increment");
    assert_ok(xpud_recording_open(session->context, recording));
    for (int i = 0; i < STEPS; i++)
        assert_ok(xpud_record_launch(*recording, kernel, RANGE(ITEMS),
                                     ARGS(xpud_arg_pointer(values)), NULL));
    for (int i = 0; i < ROUNDS; i++) {
        assert_ok(xpud_launch(session->queue, kernel, RANGE(ITEMS), ARGS(xpud_arg_pointer(values)),
                              NULL));
        assert_ok(xpud_replay(session->queue, *recording, NULL));
    }
    return values;
}

START_TEST(jobs_and_replays_of_competing_tenants_each_run_once)
{
    xpud_recording *recordings[2];
    const uint32_t *own = submit_rounds(&the, &recordings[0]);
    const uint32_t *other = submit_rounds(&neighbour, &recordings[1]);
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    assert_ok(xpud_queue_wait(neighbour.queue, XPUD_FOREVER));
    size_t wrong = 0;
    for (size_t i = 0; i < ITEMS; i++)
        wrong += own[i] != ROUNDS * (STEPS + 1) || other[i] != ROUNDS * (STEPS + 1);
    ck_assert_uint_eq(wrong, 0);
    xpud_recording_close(recordings[0]);
    xpud_recording_close(recordings[1]);
}
END_TEST

/* With a stopped worker too, if `_i` is 1. */
START_TEST(an_endless_kernel_does_not_keep_the_turn)
{
    struct held_kernel hold = hold_whole_device(&the, the.queue);
    const int worker = daemon_worker_pid(&server);
    if (_i)
        suspend_process(worker);
    uint32_t *counter = counter_new(&neighbour);
    for (int i = 0; i < 200; i++)
        assert_ok(
            xpud_event_wait(counter_increment(&neighbour, neighbour.queue, counter), XPUD_FOREVER));
    ck_assert_uint_eq(*counter, 200);
    kill(worker, SIGCONT);
    hold_release(&hold);
    assert_ok(xpud_event_wait(hold.event, XPUD_FOREVER));
}
END_TEST

START_TEST(a_kernel_that_waits_for_a_later_one_ends_even_over_the_cap)
{
    server_start("");
    session_open(&the, &server);
    session_kernel(&the, "increment");
    xpud_queue *other = session_open_queue(&the);
    assert_ok(xpud_event_wait(counter_increment(&the, other, counter_new(&the)), XPUD_FOREVER));
    struct held_kernel hold = hold_start(&the, the.queue);
    server_write_config(TINY_CAP);
    kill(server.pid, SIGHUP);
    wait_until(strstr(daemon_log(&server), "reloaded"));
    uint32_t *counter = counter_new(&the);
    for (int i = 0; i < 200; i++)
        assert_ok(xpud_event_wait(counter_increment(&the, other, counter), XPUD_FOREVER));
    counter_increment(&the, other, (uint32_t *)hold.flags);
    assert_ok(xpud_event_wait(hold.event, XPUD_FOREVER));
    xpud_queue_close(other);
    session_close(&the);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("turns");
    TCase *caps = test_case(suite, "caps");
    tcase_add_checked_fixture(caps, NULL, server_stop);
    tcase_add_test(caps, a_job_over_the_cap_waits_until_a_reload_lifts_it);
    tcase_add_test(caps, the_waiting_job_of_a_client_that_leaves_is_cancelled);
    tcase_add_test(caps, a_kernel_that_waits_for_a_later_one_ends_even_over_the_cap);
    if (test_skip_without_other_users("two tenants"))
        return suite;
    TCase *tenants = test_case(suite, "two tenants");
    tcase_add_checked_fixture(tenants, start_two_tenants, stop_two_tenants);
    tcase_add_test(tenants, jobs_and_replays_of_competing_tenants_each_run_once);
    tcase_add_loop_test(tenants, an_endless_kernel_does_not_keep_the_turn, 0, 2);
    return suite;
}
