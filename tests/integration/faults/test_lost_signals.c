/* Counters and parked queues when a worker, a job or the daemon is lost. */
#include "tests/harness/busy.h"

#include <signal.h>
#include <stdio.h>
#include <stdnoreturn.h>
#include <string.h>
#include <sys/wait.h>

#include "proto/limits.h"
#include "tests/harness/counters.h"
#include "tests/harness/server.h"

/* Parked in the middle of a replay, with a second queue parked for the first. */
START_TEST(parked_queues_go_on_with_the_next_worker)
{
    xpud_counters *set = session_open_counters(&the, 2);
    xpud_queue *second = session_open_queue(&the);
    uint32_t *count = counter_new(&the);
    xpud_recording *recording;
    xpud_event replayed;
    assert_ok(xpud_recording_open(the.context, &recording));
    for (uint32_t i = 0; i < 2; i++) {
        assert_ok(xpud_record_wait(recording, set, 0, i));
        assert_ok(xpud_record_launch(recording, session_kernel(&the, "increment"), RANGE(1),
                                     ARGS(xpud_arg_pointer(count)), NULL));
        assert_ok(xpud_record_signal(recording, set, 1, i + 1));
    }
    assert_ok(xpud_replay(the.queue, recording, &replayed));
    assert_ok(xpud_queue_wait_for_event(second, replayed));
    counter_increment(&the, second, count);
    assert_ok(xpud_counter_wait(set, 1, 1, XPUD_FOREVER));
    wait_until_worker_sleeps(&the, &shared_daemon);

    const int worker = daemon_worker_pid(&shared_daemon);
    const double restarts = count_restarts();
    const bool pulses_unseen = _i;
    suspend_process(worker);
    if (pulses_unseen) {
        assert_ok(xpud_counter_set(set, 0, 1));
        assert_ok(xpud_counter_set(set, 0, 0));
    }
    kill(worker, SIGKILL);
    wait_until(count_restarts() > restarts);
    if (!pulses_unseen) {
        wait_until_worker_sleeps(&the, &shared_daemon);
        ck_assert_uint_eq(*count, 1);
        assert_ok(xpud_counter_set(set, 0, 1));
    }
    assert_ok(xpud_queue_wait(second, XPUD_FOREVER));
    assert_ok(xpud_counter_wait(set, 1, 2, 0));
    ck_assert_uint_eq(*count, 3);
    xpud_recording_close(recording);
    xpud_queue_close(second);
    xpud_counters_close(set);
}
END_TEST

START_TEST(a_signal_behind_a_faulty_kernel_fails_its_waiters)
{
    xpud_counters *set = session_open_counters(&the, 3);
    xpud_queue *waiter = session_open_queue(&the);
    uint32_t *count = counter_new(&the);
    submit_wait(waiter, set, 1, 1);
    counter_increment(&the, waiter, count);
    submit_wait(the.queue, set, 2, 1);
    session_launch_faulty(&the, the.queue);
    submit_signal(the.queue, set, 1, 1);
    assert_ok(xpud_counter_set(set, 2, 1));

    assert_status(xpud_counter_wait(set, 1, 1, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, "failed");
    assert_status(xpud_queue_wait(waiter, XPUD_FOREVER), XPUD_ERROR_CANCELLED, "the signal");
    ck_assert_uint_eq(*count, 0);

    assert_status(xpud_queue_wait(the.queue, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, "");
    assert_ok(xpud_queue_clear_error(the.queue));
    assert_ok(xpud_event_wait(submit_signal(the.queue, set, 1, 5), XPUD_FOREVER));
    assert_ok(xpud_counter_wait(set, 1, 5, 0));
    xpud_queue_close(waiter);
    xpud_counters_close(set);
}
END_TEST

START_TEST(a_signal_behind_a_runaway_fails_and_a_parked_queue_does_not)
{
    xpud_counters *set = session_open_counters(&the, 3);
    xpud_queue *limited =
        session_open_queue_with(&the, (xpud_queue_options){.job_timeout_ns = 100 * NS_PER_MS});
    uint32_t *flags = session_alloc(&the, XPUD_MEMORY_SHARED, 2 * sizeof *flags);
    flags[0] = 0;
    xpud_event parked = submit_wait(the.queue, set, 0, 1);
    submit_wait(limited, set, 2, 1);
    session_launch(&the, limited, "hold", ARGS(xpud_arg_pointer(flags)));
    submit_signal(limited, set, 1, 1);
    assert_ok(xpud_counter_set(set, 2, 1));

    assert_status(xpud_counter_wait(set, 1, 1, XPUD_FOREVER), XPUD_ERROR_CANCELLED, "has failed");
    assert_status(xpud_queue_wait(limited, XPUD_FOREVER), XPUD_ERROR_JOB_TIMEOUT, "");
    assert_ok(xpud_queue_clear_error(limited));
    submit_signal(limited, set, 0, 1);
    assert_ok(xpud_event_wait(parked, XPUD_FOREVER));
    xpud_queue_close(limited);
    xpud_counters_close(set);
}
END_TEST

START_TEST(a_shutdown_finishes_what_can_run_and_stops_the_waits_that_are_left)
{
    server_start("");
    session_open(&the, &server);
    xpud_counters *set = session_open_counters(&the, 3);
    xpud_queue *waiter = session_open_queue(&the);
    uint32_t *count = counter_new(&the);
    submit_wait(waiter, set, 0, 1);
    counter_increment(&the, waiter, count);
    submit_wait(waiter, set, 1, 1);
    submit_signal(waiter, set, 2, 1);
    struct held_kernel hold = hold_start(&the, the.queue);
    submit_signal(the.queue, set, 0, 1);

    kill(server.pid, SIGTERM);
    wait_until(access(server.socket.text, F_OK) < 0);
    hold_release(&hold);
    assert_status(xpud_queue_wait(waiter, XPUD_FOREVER), XPUD_ERROR_SHUTTING_DOWN,
                  "is shutting down");
    ck_assert_uint_eq(*count, 1);
    ck_assert_int_eq(daemon_wait(&server), 0);
    assert_status(xpud_counter_wait(set, 2, 1, XPUD_FOREVER), XPUD_ERROR_CANCELLED, "has failed");
    xpud_queue_close(waiter);
    xpud_counters_close(set);
    session_close(&the);
}
END_TEST

START_TEST(waiters_notice_a_dead_daemon)
{
    server_start("");
    session_open(&the, &server);
    xpud_counters *set = session_open_counters(&the, 2);
    submit_wait(the.queue, set, 0, 1);
    submit_signal(the.queue, set, 1, 1);
    kill(server.pid, SIGKILL);
    assert_status(xpud_counter_wait(set, 1, 1, XPUD_FOREVER), XPUD_ERROR_DISCONNECTED, "has gone");
    assert_status(xpud_queue_wait(the.queue, XPUD_FOREVER), XPUD_ERROR_DISCONNECTED, "has gone");
    waitpid(server.pid, NULL, 0);
    xpud_counters_close(set);
    session_close(&the);
}
END_TEST

START_TEST(the_daemon_gives_back_the_sets_of_a_client_that_leaves)
{
    server_start("");
    for (int client = 0; client < 2; client++) {
        int child = fork();
        if (child == 0) {
            xpud_counters *set;
            session_open(&the, &server);
            /* The last client's sets go once the worker has cancelled its wait. */
            for (int i = 0; i < LIMIT_TENANT_COUNTERS / XPUD_MAX_COUNTERS; i++)
                wait_until(xpud_counters_open(the.context, XPUD_MAX_COUNTERS, &set) == XPUD_OK);
            submit_wait(the.queue, set, 0, 1);
            _exit(0);
        }
        int status;
        ck_assert(waitpid(child, &status, 0) == child && status == 0);
    }
    server_stop();
}
END_TEST

static bool maps_a_set(int pid)
{
    char line[512];
    snprintf(line, sizeof line, "/proc/%d/maps", pid);
    FILE *maps = fopen(line, "re");
    ck_assert_ptr_nonnull(maps);
    bool found = false;
    while (fgets(line, sizeof line, maps))
        found |= strstr(line, "xpud-counters") || strstr(line, "xpud-doorbell");
    fclose(maps);
    return found;
}

static bool has_set_named(const char *name)
{
    xpud_counters *set;
    xpud_status status = xpud_counters_open_named(the.context, name, &set);
    xpud_counters_close(set);
    return status != XPUD_ERROR_NOT_FOUND;
}

/* Together they have more jobs than the supervisor reads in one turn of its loop. */
#define FULL_QUEUES 72
#define SIGNALS_IN_QUEUE 8000

/* Each queue's last signal is for a counter of its own. */
static noreturn void fill_queues_in_child(void)
{
    struct session child;
    xpud_counters *set;
    session_open(&child, &shared_daemon);
    assert_ok(xpud_counters_open_named(child.context, "flood", &set));
    for (uint32_t i = 0; i < FULL_QUEUES; i++) {
        xpud_queue *queue = session_open_queue(&child);
        submit_wait(queue, set, FULL_QUEUES, 1);
        bool ok = true;
        for (int left = SIGNALS_IN_QUEUE; left-- > 0;)
            ok &= xpud_queue_signal(queue, set, left ? FULL_QUEUES + 1 : i, 1, NULL) == XPUD_OK;
        ck_assert(ok);
    }
    for (;;)
        raise(SIGSTOP);
}

static size_t count_clients(void)
{
    Xpud__Reply *reply = daemon_status(&shared_daemon);
    size_t count = reply->status->n_clients;
    message_free(reply);
    return count;
}

START_TEST(every_signal_of_many_full_rings_fails)
{
    xpud_counters *set = session_open_counters(&the, FULL_QUEUES + 2);
    assert_ok(xpud_counters_publish(set, "flood"));
    int child = fork();
    if (child == 0)
        fill_queues_in_child();
    int status;
    ck_assert(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));

    const int worker = daemon_worker_pid(&shared_daemon);
    const size_t clients = count_clients();
    suspend_process(worker);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    wait_until(count_clients() < clients);
    kill(worker, SIGKILL);
    for (uint32_t i = 0; i < FULL_QUEUES; i++)
        assert_status(xpud_counter_wait(set, i, 1, XPUD_FOREVER), XPUD_ERROR_CANCELLED, "failed");
    xpud_counters_close(set);
    wait_until(!has_set_named("flood"));
}
END_TEST

/* Linux allows a process about 65,000 mappings, which two tenants' sets would use up. */
START_TEST(the_supervisor_keeps_no_set_mapped)
{
    xpud_counters *set = session_open_counters(&the, 2);
    submit_wait(the.queue, set, 0, 1);
    session_launch_faulty(&the, the.queue);
    submit_signal(the.queue, set, 1, 1);
    assert_ok(xpud_counter_set(set, 0, 1));
    assert_status(xpud_queue_wait(the.queue, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, "");
    assert_ok(xpud_queue_clear_error(the.queue));
    ck_assert(maps_a_set(getpid()));
    ck_assert(!maps_a_set(shared_daemon.pid));
    xpud_counters_close(set);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lost signals");
    TCase *workers = session_case(suite, "workers");
    tcase_add_loop_test(workers, parked_queues_go_on_with_the_next_worker, 0, 2);
    tcase_add_test(workers, a_signal_behind_a_faulty_kernel_fails_its_waiters);
    tcase_add_test(workers, a_signal_behind_a_runaway_fails_and_a_parked_queue_does_not);
    tcase_add_test(workers, the_supervisor_keeps_no_set_mapped);
    tcase_add_test(workers, every_signal_of_many_full_rings_fails);
    TCase *daemons = test_case(suite, "daemons");
    tcase_add_test(daemons, a_shutdown_finishes_what_can_run_and_stops_the_waits_that_are_left);
    tcase_add_test(daemons, waiters_notice_a_dead_daemon);
    tcase_add_test(daemons, the_daemon_gives_back_the_sets_of_a_client_that_leaves);
    return suite;
}
