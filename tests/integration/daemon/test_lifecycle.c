/* Starting, refusing to start, and stopping. */
#include "tests/harness/raw.h"
#include "tests/harness/server.h"

#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

static int64_t query_number(const char *sql)
{
    struct path path = daemon_database(&server);
    sqlite3 *database;
    sqlite3_stmt *statement;
    ck_assert_int_eq(sqlite3_open_v2(path.text, &database, SQLITE_OPEN_READWRITE, NULL), SQLITE_OK);
    ck_assert_int_eq(sqlite3_prepare_v2(database, sql, -1, &statement, NULL), SQLITE_OK);
    ck_assert_int_eq(sqlite3_step(statement), SQLITE_ROW);
    int64_t number = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    sqlite3_close(database);
    return number;
}

/* A zombie counts as gone: whether it is reaped is up to the system's init. */
static bool process_is_running(int pid)
{
    char path[64];
    char target[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return readlink(path, target, sizeof target) > 0;
}

START_TEST(sigterm_lets_submitted_jobs_finish)
{
    server_start("");
    session_open(&the, &server);
    uint32_t *count = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *count);
    *count = 0;
    struct held_kernel hold = hold_start(&the, the.queue);
    for (int i = 0; i < 300; i++)
        session_launch(&the, the.queue, "increment", ARGS(xpud_arg_pointer(count)));
    int worker = daemon_worker_pid(&server);

    kill(server.pid, SIGTERM);
    wait_until(access(server.socket.text, F_OK) < 0);
    void *pointer;
    assert_status(xpud_alloc(the.context, XPUD_MEMORY_DEVICE, 1, &pointer),
                  XPUD_ERROR_SHUTTING_DOWN, "shutting down");
    hold_release(&hold);
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_uint_eq(*count, 300);

    ck_assert_int_eq(daemon_wait(&server), 0);
    ck_assert(!process_is_running(worker));
    ck_assert_int_eq(query_number("SELECT count(*) FROM jobs WHERE status = 'ok'"), 301);
    assert_status(xpud_fill(the.queue, count, "", 1, 4, NULL), XPUD_ERROR_DISCONNECTED, "has gone");
    session_close(&the);
}
END_TEST

START_TEST(a_second_signal_stops_a_job_that_never_ends)
{
    server_start("");
    session_open(&the, &server);
    struct held_kernel hold = hold_start(&the, the.queue);
    kill(server.pid, SIGTERM);
    wait_until(access(server.socket.text, F_OK) < 0);
    kill(server.pid, SIGINT);
    ck_assert_int_eq(daemon_wait(&server), 0);
    assert_status(xpud_event_wait(hold.event, XPUD_FOREVER), XPUD_ERROR_SHUTTING_DOWN,
                  "the daemon shut down before the job ended");
    ck_assert_int_eq(query_number("SELECT count(*) FROM jobs WHERE status = 'shutting_down'"), 1);
    session_close(&the);
}
END_TEST

START_TEST(after_sigkill_nothing_hangs_and_the_stale_socket_is_replaced)
{
    server_start("");
    session_open(&the, &server);
    struct held_kernel hold = hold_start(&the, the.queue);
    int worker = daemon_worker_pid(&server);
    kill(server.pid, SIGKILL);
    waitpid(server.pid, NULL, 0);
    assert_status(xpud_event_wait(hold.event, XPUD_FOREVER), XPUD_ERROR_DISCONNECTED, "has gone");
    wait_until(!process_is_running(worker));
    ck_assert_int_eq(access(server.socket.text, F_OK), 0);

    /* The old session's memory is still mapped, where the new daemon would put its own. */
    struct session second;
    daemon_start(&server, NULL);
    session_open(&second, &server);
    session_assert_marked(&second, session_make_marked(&second, 6), 6);
    ck_assert_uint_eq(hold.flags[1], 1);
    session_close(&second);
    session_close(&the);
    server_stop();
}
END_TEST

START_TEST(a_second_daemon_is_refused)
{
    server_start("");
    char holder[64];
    snprintf(holder, sizeof holder, "another xpud (pid %d)", server.pid);
    struct daemon rival;
    daemon_init(&rival, "same-socket");
    rival.socket = server.socket;
    ck_assert_int_eq(daemon_run_to_exit(&rival, NULL), 1);
    assert_contains(daemon_log(&rival), holder);
    assert_contains(daemon_log(&rival), server.socket.text);

    daemon_init(&rival, "same-state");
    rival.state_dir = server.state_dir;
    ck_assert_int_eq(daemon_run_to_exit(&rival, NULL), 1);
    assert_contains(daemon_log(&rival), holder);
    assert_contains(daemon_log(&rival), "state folder");

    close(raw_connect(&server));
    server_stop();
}
END_TEST

START_TEST(bad_options_are_refused_and_no_file_is_harmed)
{
    daemon_init(&server, "server");
    ck_assert_int_eq(daemon_run_to_exit(&server, (const char *[]){"--sokcet", "x", NULL}), 2);
    assert_contains(daemon_log(&server), "unknown option --sokcet");
    ck_assert_int_eq(daemon_run_to_exit(&server, (const char *[]){"--drivers", "cpu,rocm", NULL}),
                     2);
    assert_contains(daemon_log(&server), "no driver 'rocm'");
    ck_assert_int_eq(daemon_run_to_exit(&server, (const char *[]){"--metrics", "nonsense", NULL}),
                     1);
    assert_contains(daemon_log(&server), "nonsense");

    struct stat info;
    server.socket = test_write_file("precious.txt", "keep", 4);
    ck_assert_int_eq(daemon_run_to_exit(&server, NULL), 1);
    assert_contains(daemon_log(&server), "is not a socket");
    ck_assert(stat(server.socket.text, &info) == 0 && info.st_size == 4);
}
END_TEST

START_TEST(a_broken_driver_costs_only_its_own_devices)
{
    /* For the Level Zero loader, which only the driver named level_zero leaves to choose. */
    setenv("ZE_ENABLE_ALT_DRIVERS", test_write_file("libze_junk.so", "junk", 4).text, 1);
    daemon_init(&server, "server");
    daemon_start(&server, (const char *[]){"--drivers", "level_zero,cuda,cpu", NULL});
    assert_contains(daemon_log(&server), "no device from the level_zero driver: ");
    Xpud__Reply *reply = daemon_status(&server);
    ck_assert(reply->status->healthy);
    assert_contains(reply->status->missing_drivers[0], "level_zero: ");
    message_free(reply);
    session_open(&the, &server);
    session_assert_marked(&the, session_make_marked(&the, 1), 1);
    session_close(&the);
    server_stop();
}
END_TEST

START_TEST(with_no_device_the_daemon_runs_and_says_so)
{
    setenv("ZE_ENABLE_ALT_DRIVERS", test_write_file("libze_junk.so", "junk", 4).text, 1);
    daemon_init(&server, "server");
    daemon_start(&server, (const char *[]){"--drivers", "level_zero", NULL});
    assert_contains(daemon_http_get(&server, "/healthz"), " 503 ");
    xpud_context *context;
    setenv("XPUD_SOCKET", server.socket.text, 1);
    assert_status(xpud_open(NULL, &context), XPUD_ERROR_NO_DEVICE, "has no device");
    xpud_connection *connection;
    assert_ok(xpud_connect(NULL, &connection));
    assert_status(xpud_device_for_rank(connection, 3, &(uint32_t){0}), XPUD_ERROR_NO_DEVICE,
                  "has no device");
    xpud_disconnect(connection);
    server_stop();
}
END_TEST

START_TEST(running_out_of_descriptors_is_a_refusal_and_recovery_still_works)
{
    const xpud_alloc_options own_slab = {sizeof own_slab, .publishable = true};
    ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){256, 256}), 0);
    server_start("");
    session_open(&the, &server);
    uint32_t *marked = session_make_marked(&the, 5);
    session_assert_marked(&the, marked, 5);
    int worker = daemon_worker_pid(&server);
    struct held_kernel hold = hold_start(&the, the.queue);
    xpud_status status;
    while (!(status = xpud_alloc_with(the.context, XPUD_MEMORY_SHARED, 1, &own_slab, &(void *){0})))
        ;
    assert_status(status, XPUD_ERROR_LIMIT, "256 open files");

    kill(worker, SIGKILL);
    assert_status(xpud_event_wait(hold.event, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, "SIGKILL");
    assert_ok(xpud_queue_clear_error(the.queue));
    assert_ok(xpud_event_wait(
        session_launch(&the, the.queue, "increment", ARGS(xpud_arg_pointer(marked))),
        XPUD_FOREVER));
    session_close(&the);
    server_stop();
}
END_TEST

START_TEST(a_bad_configuration_is_named_by_file_and_line)
{
    const char good[] = "\xef\xbb\xbf[Limits]\r\n  Memory = \"1.5gb\" ; each\r\n";
    const char bad[] = "[limits]\n\nmemroy = 8G\n";
    struct path config = server_write_config(good);
    daemon_init(&server, "server");
    ck_assert_int_eq(daemon_run_to_exit(&server, (const char *[]){"--config", config.text,
                                                                  "--check-config", NULL}),
                     0);
    assert_contains(daemon_log(&server), "xpud.conf: ok");
    server_write_config(bad);
    ck_assert_int_eq(daemon_run_to_exit(&server, (const char *[]){"--config", config.text, NULL}),
                     1);
    assert_contains(daemon_log(&server), "xpud.conf:3: ");
    ck_assert_int_eq(
        daemon_run_to_exit(&server, (const char *[]){"--config", "/no/such.conf", NULL}), 1);
    assert_contains(daemon_log(&server), "/no/such.conf");
}
END_TEST

START_TEST(an_unused_worker_stops_and_its_buffers_stay)
{
    server_start("[daemon]\nkeep_warm = 1ms\n");
    session_open(&the, &server);
    void *buffer = session_alloc_publishable(&the, XPUD_MEMORY_DEVICE, MARKED_BYTES);
    assert_ok(xpud_fill(the.queue, buffer, &(uint32_t){4}, 4, MARKED_BYTES, NULL));
    assert_ok(xpud_buffer_publish(the.context, buffer, "kept", XPUD_BUFFER_UNTIL_REMOVED));
    int worker = daemon_worker_pid(&server);
    session_close(&the);
    wait_until(!process_is_running(worker));

    session_open(&the, &server);
    assert_ok(xpud_buffer_open(the.context, "kept", &buffer, NULL));
    session_assert_marked(&the, buffer, 4);
    ck_assert_double_eq(daemon_metric(&server, "xpud_worker_restarts_total", ""), 0);
    session_close(&the);
    server_stop();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lifecycle");
    TCase *tcase = test_case(suite, "lifecycle");
    tcase_add_test(tcase, sigterm_lets_submitted_jobs_finish);
    tcase_add_test(tcase, a_second_signal_stops_a_job_that_never_ends);
    tcase_add_test(tcase, after_sigkill_nothing_hangs_and_the_stale_socket_is_replaced);
    tcase_add_test(tcase, a_second_daemon_is_refused);
    tcase_add_test(tcase, bad_options_are_refused_and_no_file_is_harmed);
    tcase_add_test(tcase, a_broken_driver_costs_only_its_own_devices);
    tcase_add_test(tcase, with_no_device_the_daemon_runs_and_says_so);
    tcase_add_test(tcase, running_out_of_descriptors_is_a_refusal_and_recovery_still_works);
    tcase_add_test(tcase, a_bad_configuration_is_named_by_file_and_line);
    tcase_add_test(tcase, an_unused_worker_stops_and_its_buffers_stay);
    return suite;
}
