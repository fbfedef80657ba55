/* A kernel's printf in the daemon's log, and a log whose reader has paused. */
#include "tests/harness/server.h"

#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define FLOOD_LAUNCHES 100
#define FLOOD_LINES 1000 /* of each launch */

static void run_printing(const char *name, int launches, size_t items)
{
    xpud_module *module;
    const xpud_kernel *kernel;
    assert_ok(xpud_module_load_file(the.context, test_build_path("tests/kernels/logging.xpb").text,
                                    NULL, &module));
    assert_ok(xpud_module_find_kernel(module, name, &kernel));
    for (int i = 0; i < launches; i++)
        assert_ok(xpud_launch(the.queue, kernel, RANGE(items), NULL, 0, NULL));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    xpud_module_unload(module);
}

/* In a sandbox, where that works, and without one. */
static const char *const configs[] = {"", "[daemon]\nsandbox = off\n"};

START_TEST(a_kernel_cannot_forge_a_line_or_steer_a_terminal)
{
    server_start(configs[_i]);
    session_open(&the, &server);
    run_printing("forge", 1, 1);
    wait_until(strstr(daemon_log(&server), "forged\n"));

    Xpud__Reply *reply = daemon_status(&server);
    const Xpud__WorkerStatus *worker = reply->status->workers[0];
    char mark[512];
    char expected[2048];
    snprintf(mark, sizeof mark,
             "\nxpud: output of xpud-worker (tenant %s, device %u): ", worker->tenant,
             worker->device);
    snprintf(expected, sizeof expected, "%s\\x1b[2J%sxpud: error: forged\n", mark, mark);
    assert_contains(daemon_log(&server), expected);
    message_free(reply);
    session_close(&the);
    server_stop();
}
END_TEST

START_TEST(a_flood_is_cut_short_and_every_line_is_accounted_for)
{
    server_start(configs[_i]);
    session_open(&the, &server);
    run_printing("flood", FLOOD_LAUNCHES, FLOOD_LINES);
    wait_until(strstr(daemon_log(&server), "lines of the output of tenant"));
    session_close(&the);
    server_stop();

    uint64_t logged = 0;
    uint64_t left_out = 0;
    char *rest = (char *)daemon_log(&server);
    for (const char *line; (line = strsep(&rest, "\n"));) {
        const char *notice = strstr(line, "warning: left out ");
        left_out += notice ? strtoull(notice + strlen("warning: left out "), NULL, 10) : 0;
        logged += strstr(line, "): flood ") != NULL;
    }
    ck_assert_uint_gt(logged, 1000);
    ck_assert_uint_gt(left_out, logged);
    ck_assert_uint_eq(logged + left_out, (uint64_t)FLOOD_LAUNCHES * FLOOD_LINES);
}
END_TEST

/* ---- A reader that pauses ---- */

enum {
    LOG_PIPE,
    LOG_TERMINAL,
    LOG_SOCKET,
    LOG_KINDS
};

/*
 * Opens a channel for the log, with the reader's end first. Each kind holds less than a tenant may
 * log in a burst.
 */
static void open_log(int kind, int ends[2])
{
    if (kind == LOG_PIPE) {
        ck_assert_int_eq(pipe(ends), 0);
    } else if (kind == LOG_TERMINAL) {
        ck_assert_int_eq(openpty(&ends[0], &ends[1], NULL, NULL, NULL), 0);
    } else {
        ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
        ck_assert_int_eq(setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int)), 0);
    }
}

/* Returns the line, which lasts until the next call. */
static const char *read_until(FILE *log, const char *part)
{
    static char line[4096];
    while (fgets(line, sizeof line, log)) {
        if (strstr(line, part))
            return line;
    }
    ck_abort_msg("the log ended with no \"%s\"", part);
}

/* Returns the log, which has been read up to the daemon's readiness. */
static FILE *start_logging_to(int kind)
{
    int ends[2];
    open_log(kind, ends);
    daemon_init(&server, "server");
    server.pid = fork();
    if (server.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], STDERR_FILENO);
        closefrom(STDERR_FILENO + 1);
        execl(server.program.text, "xpud", "--socket", server.socket.text, "--state-dir",
              server.state_dir.text, "--config", "/dev/null", "--metrics", "127.0.0.1:0",
              "--drivers", test_device_is_cpu() ? "cpu" : "level_zero,cuda", NULL);
        _exit(127);
    }
    close(ends[1]);
    FILE *log = fdopen(ends[0], "r");
    ck_assert_ptr_nonnull(log);
    server.metrics_port = (int)strtol(strrchr(read_until(log, "metrics at"), ':') + 1, NULL, 10);
    read_until(log, "listening on");
    return log;
}

/* The reader comes back once the daemon has been told to stop. In the last round it never does. */
START_TEST(a_paused_reader_stops_neither_jobs_nor_status_nor_the_exit)
{
    FILE *log = start_logging_to(_i % LOG_KINDS);
    session_open(&the, &server);
    run_printing("flood", FLOOD_LAUNCHES, FLOOD_LINES);
    kill(server.pid, SIGHUP); /* for a line of the supervisor's own */
    Xpud__Reply *reply = daemon_status(&server);
    ck_assert(reply->status->healthy);
    message_free(reply);
    assert_contains(daemon_http_get(&server, "/healthz"), " 200 ");
    session_close(&the);

    kill(server.pid, SIGTERM);
    if (_i < LOG_KINDS)
        read_until(log, "xpud: stopping");
    int status;
    ck_assert_int_eq(waitpid(server.pid, &status, 0), server.pid);
    ck_assert_int_eq(status, 0);
    fclose(log);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("log");
    TCase *tcase = test_case(suite, "output");
    tcase_add_loop_test(tcase, a_kernel_cannot_forge_a_line_or_steer_a_terminal, 0,
                        LENGTH(configs));
    tcase_add_loop_test(tcase, a_flood_is_cut_short_and_every_line_is_accounted_for, 0,
                        LENGTH(configs));
    tcase_add_loop_test(test_case(suite, "paused"),
                        a_paused_reader_stops_neither_jobs_nor_status_nor_the_exit, 0,
                        LOG_KINDS + 1);
    return suite;
}
