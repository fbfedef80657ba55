/*
 * /healthz against real trouble. The CPU driver is broken by what its workers find under the name
 * of a library that it needs: junk makes their start fail, and a FIFO makes it hang.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "tests/harness/raw.h"
#include "tests/harness/server.h"

#define DRIVER_LIBRARY "libraries/libnettle.so.8"

static void start_server(const char *driver_timeout)
{
    char text[PATH_MAX * 2];
    const char *inherited = getenv("LD_LIBRARY_PATH");
    unlink(test_write_file(DRIVER_LIBRARY, "", 0).text);
    snprintf(text, sizeof text, "%s%s%s", test_scratch_path("libraries").text, inherited ? ":" : "",
             inherited ? inherited : "");
    setenv("LD_LIBRARY_PATH", text, 1);

    /* A worker in the sandbox could not see that folder. */
    snprintf(text, sizeof text, "[daemon]\nsandbox = off\ndriver_timeout = %s\n", driver_timeout);
    server_start(text);
}

static bool is_healthy(void)
{
    return strstr(daemon_http_get(&server, "/healthz"), " 200 ") != NULL;
}

static void make_starts_hang(void)
{
    ck_assert_int_eq(mkfifo(test_scratch_path(DRIVER_LIBRARY).text, 0600), 0);
}

static void assert_fails_and_recovers_alone(const char *cause)
{
    wait_until(!is_healthy());
    ck_assert_ptr_null(strstr(daemon_http_get(&server, "/healthz"), cause));
    ck_assert_double_eq(daemon_metric(&server, "xpud_device_ready", ""), 0);
    Xpud__Reply *reply = daemon_status(&server);
    ck_assert(!reply->status->healthy);
    assert_contains(reply->status->problems[0], cause);
    message_free(reply);

    wait_until(daemon_metric(&server, "xpud_clients", "") == 0);
    unlink(test_scratch_path(DRIVER_LIBRARY).text);
    wait_until(is_healthy());
    ck_assert_double_eq(daemon_metric(&server, "xpud_device_ready", ""), 1);
}

/*
 * A context's own worker would be forgotten with the context, but the supervisor keeps one that
 * failed to start until it has seen a start succeed.
 */
START_TEST(health_fails_while_a_worker_cannot_start)
{
    start_server("60min");
    test_write_file(DRIVER_LIBRARY, "junk", 4);
    int socket = raw_connect(&server);
    Xpud__OpenContext opening = XPUD__OPEN_CONTEXT__INIT;
    opening.own_worker = true;
    raw_expect_refusal(socket, &RAW_REQUEST(OPEN_CONTEXT, open_context, &opening), -1,
                       XPUD__CODE__NO_DEVICE, "cannot be started");
    close(socket);
    ck_assert_double_eq(daemon_metric(&server, "xpud_requests_refused_total", "no_device"), 1);
    assert_fails_and_recovers_alone("cannot be started");
}
END_TEST

static int worker_pid(void)
{
    Xpud__Reply *reply = daemon_status(&server);
    int pid = reply->status->n_workers > 0 ? (int)reply->status->workers[0]->pid : 0;
    message_free(reply);
    return pid;
}

/* As the kernel does when memory is short. */
START_TEST(health_fails_once_three_workers_are_killed_as_they_start)
{
    start_server("60min");
    make_starts_hang();
    int socket = raw_connect(&server);
    Xpud__OpenContext opening = XPUD__OPEN_CONTEXT__INIT;
    Xpud__Request request = RAW_REQUEST(OPEN_CONTEXT, open_context, &opening);
    request.id = 1;
    raw_send(socket, &request.base, -1);
    for (int deaths = 1; deaths <= 3; deaths++) {
        int pid;
        ck_assert(is_healthy());
        wait_until((pid = worker_pid()) != 0);
        if (deaths == 3)
            close(socket);
        kill(pid, SIGKILL);
        wait_until(daemon_metric(&server, "xpud_worker_restarts_total", "") == deaths);
    }

    ck_assert(!is_healthy());

    /* The next attempt may be waiting at the FIFO already, and fails when it finds it empty. */
    struct path fifo = test_scratch_path("fifo");
    ck_assert_int_eq(rename(test_scratch_path(DRIVER_LIBRARY).text, fifo.text), 0);
    while (!is_healthy()) {
        int writer = open(fifo.text, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
        close_fd(&writer);
        test_pause();
    }
}
END_TEST

START_TEST(health_fails_while_the_driver_and_the_next_start_hang)
{
    start_server("1s");
    int socket = raw_connect(&server);
    Xpud__OpenContext opening = XPUD__OPEN_CONTEXT__INIT;
    for (bool opened = false; !opened; test_pause()) { /* a busy machine's start takes longer */
        Xpud__Reply *reply =
            raw_call(socket, &RAW_REQUEST(OPEN_CONTEXT, open_context, &opening), -1, NULL);
        opened = !reply->failure;
        message_free(reply);
    }
    make_starts_hang();
    int pid = worker_pid(); /* none, if a busy machine has made it look hung already */
    if (pid != 0)
        kill(pid, SIGSTOP);
    close(socket);
    wait_until(strstr(daemon_log(&server), "cannot be started: a driver call did not return"));
    assert_fails_and_recovers_alone("driver call");
}
END_TEST

START_TEST(a_faulty_kernel_never_fails_health)
{
    start_server("60min");
    session_open(&the, &server);
    for (int faults = 1; faults <= 5; faults++) { /* enough to make restarts back off */
        xpud_event event = session_launch_faulty(&the, the.queue);
        assert_status(xpud_event_wait(event, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, "was lost");
        ck_assert(is_healthy());
        assert_ok(xpud_queue_clear_error(the.queue));
        ck_assert(is_healthy());
    }
    ck_assert_double_eq(daemon_metric(&server, "xpud_jobs_total", "device_fault"), 5);
    ck_assert_double_eq(daemon_metric(&server, "xpud_requests_refused_total", ""), 0);
    session_close(&the);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("health");
    if (!test_device_is_cpu()) {
        test_skip("health", "its trouble is staged on the CPU device");
        return suite;
    }
    TCase *tcase = test_case(suite, "health");
    tcase_add_checked_fixture(tcase, NULL, server_stop);
    tcase_add_test(tcase, health_fails_while_a_worker_cannot_start);
    tcase_add_test(tcase, health_fails_once_three_workers_are_killed_as_they_start);
    tcase_add_test(tcase, health_fails_while_the_driver_and_the_next_start_hang);
    tcase_add_test(tcase, a_faulty_kernel_never_fails_health);
    return suite;
}
