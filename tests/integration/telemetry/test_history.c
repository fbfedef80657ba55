/* Every job reaches the history and the counters, as the client saw it. */
#include <signal.h>
#include <sqlite3.h>

#include "tests/harness/raw.h"
#include "tests/harness/server.h"

START_TEST(a_job_is_recorded_with_the_duration_that_its_event_gave)
{
    uint32_t *buffer = session_alloc(&the, XPUD_MEMORY_DEVICE, 4096);
    xpud_event event;
    uint64_t duration_ns;
    int64_t before_ns = (int64_t)unix_ns();
    assert_ok(xpud_fill(the.queue, buffer, "", 1, 4096, NULL));
    assert_ok(xpud_copy(the.queue, buffer, buffer, 0, NULL));
    assert_ok(xpud_launch(the.queue, session_kernel(&the, "increment"),
                          &(xpud_range){1, {32}, {1024}}, ARGS(xpud_arg_pointer(buffer)), &event));
    assert_ok(xpud_event_wait(event, XPUD_FOREVER));
    int64_t after_ns = (int64_t)unix_ns();
    assert_ok(xpud_event_duration(event, &duration_ns));

    Xpud__Reply *reply = daemon_jobs(&shared_daemon, 3);
    ck_assert_uint_eq(reply->jobs->n_jobs, 3);
    const Xpud__JobRow *launch = reply->jobs->jobs[0];
    ck_assert_str_eq(launch->kind, "kernel");
    ck_assert_str_eq(launch->kernel, "increment");
    ck_assert_str_eq(launch->status, "ok");
    ck_assert_str_eq(launch->program, "test_history");
    ck_assert_str_eq(launch->device_uuid, xpud_context_device(the.context)->uuid_text);
    ck_assert_uint_eq(launch->pid, getpid());
    ck_assert(launch->global[0] == 1024 && launch->local[0] == 32);
    ck_assert(launch->measured && duration_ns > 0);
    ck_assert_uint_eq(launch->duration_ns, duration_ns);
    ck_assert(before_ns <= launch->submitted_ns && launch->submitted_ns <= after_ns);
    const int64_t clock_slack_ns = 100 * NS_PER_US;
    ck_assert_int_ge(launch->started_ns, launch->submitted_ns - clock_slack_ns);
    ck_assert_int_le(launch->ended_ns, after_ns + clock_slack_ns);

    const Xpud__JobRow *copy = reply->jobs->jobs[1];
    const Xpud__JobRow *fill = reply->jobs->jobs[2];
    ck_assert(strcmp(copy->kind, "copy") == 0 && !copy->measured);
    ck_assert(strcmp(fill->kind, "fill") == 0 && fill->measured && fill->bytes == 4096);
    message_free(reply);
}
END_TEST

/* More jobs than the worker's journal holds, and none that need the device. */
START_TEST(counters_are_exact_under_a_flood)
{
    enum {
        JOBS = 100000
    };
    const char *labels = "kind=\"copy\",status=\"ok\"";
    double before = daemon_metric(&shared_daemon, "xpud_jobs_total", labels);
    for (int i = 0; i < JOBS; i++)
        assert_ok(xpud_copy(the.queue, NULL, NULL, 0, NULL));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_double_eq(daemon_metric(&shared_daemon, "xpud_jobs_total", labels), before + JOBS);
}
END_TEST

START_TEST(metrics_show_clients_memory_and_durations)
{
    const char *count = "xpud_job_duration_seconds_count";
    double before = daemon_metric(&shared_daemon, count, "kind=\"kernel\"");
    session_alloc(&the, XPUD_MEMORY_SHARED, 100);
    assert_ok(xpud_event_wait(session_launch(&the, the.queue, "empty", NULL, 0), XPUD_FOREVER));
    ck_assert_double_eq(daemon_metric(&shared_daemon, count, "kind=\"kernel\""), before + 1);
    /* An earlier test's client may still be leaving. */
    wait_until(daemon_metric(&shared_daemon, "xpud_clients", "") == 1);
    wait_until(daemon_metric(&shared_daemon, "xpud_memory_used_bytes", "kind=\"shared\"") ==
               2 << 20);
    assert_contains(daemon_http_get(&shared_daemon, "/healthz"), " 200 ");
}
END_TEST

static uint64_t count_in_profile(const struct daemon *daemon, Xpud__JobFilter *filter)
{
    Xpud__GetProfile query = XPUD__GET_PROFILE__INIT;
    query.filter = filter;
    Xpud__Reply *reply =
        raw_ask_and_close(raw_connect(daemon), &RAW_REQUEST(GET_PROFILE, get_profile, &query));
    uint64_t count = reply->profile->n_rows ? reply->profile->rows[0]->count : 0;
    message_free(reply);
    return count;
}

START_TEST(a_label_finds_its_jobs)
{
    struct raw_client client = raw_client_open(&shared_daemon);
    int queue = raw_open_queue(&client, false);
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = XPUD__JOB__BODY_MARKER;
    job.marker = &(Xpud__Empty)XPUD__EMPTY__INIT;
    raw_run(queue, &job, XPUD__CODE__OK, "");
    job.label = "frame '7'";
    raw_run(queue, &job, XPUD__CODE__OK, "");

    Xpud__JobFilter filter = XPUD__JOB_FILTER__INIT;
    filter.label = "frame *";
    ck_assert_uint_eq(count_in_profile(&shared_daemon, &filter), 1);
    Xpud__Reply *reply = daemon_jobs(&shared_daemon, 2);
    ck_assert_str_eq(reply->jobs->jobs[0]->label, job.label);
    ck_assert_str_eq(reply->jobs->jobs[1]->label, "");
    message_free(reply);
    close(queue);
    close(client.socket);
}
END_TEST

START_TEST(a_job_cannot_be_dated_out_of_the_history)
{
    Xpud__JobFilter filter = XPUD__JOB_FILTER__INIT;
    filter.pid = (uint32_t)getpid();
    struct raw_client client = raw_client_open(&shared_daemon);
    int queue = raw_open_queue(&client, false);
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = XPUD__JOB__BODY_MARKER;
    job.marker = &(Xpud__Empty)XPUD__EMPTY__INIT;
    const uint64_t claims_ns[] = {1, INT64_MAX, UINT64_MAX};
    for (size_t i = 0; i < LENGTH(claims_ns); i++) {
        job.submitted_ns = claims_ns[i];
        raw_run(queue, &job, XPUD__CODE__OK, "");
    }
    filter.kind = "marker";
    ck_assert_uint_eq(count_in_profile(&shared_daemon, &filter), LENGTH(claims_ns));
    close(queue);
    close(client.socket);
}
END_TEST

static sqlite3 *open_database(const struct daemon *daemon)
{
    sqlite3 *connection = NULL;
    ck_assert_int_eq(sqlite3_open(daemon_database(daemon).text, &connection), SQLITE_OK);
    sqlite3_busy_timeout(connection, 60000);
    return connection;
}

static int64_t ask_database(sqlite3 *connection, const char *text)
{
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(connection, text, -1, &statement, NULL);
    int result = sqlite3_step(statement);
    ck_assert_msg(result == SQLITE_ROW || result == SQLITE_DONE, "%s", sqlite3_errmsg(connection));
    int64_t value = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    return value;
}

static void submit_copies(const struct session *session, int count)
{
    for (int i = 0; i < count; i++)
        assert_ok(xpud_copy(session->queue, NULL, NULL, 0, NULL));
    assert_ok(xpud_queue_wait(session->queue, XPUD_FOREVER));
}

static Xpud__HistoryStatus history_status(const struct daemon *daemon, bool *has_problem)
{
    Xpud__Reply *reply = daemon_status(daemon);
    Xpud__HistoryStatus history = *reply->status->history;
    *has_problem = history.problem[0];
    history.problem = NULL;
    message_free(reply);
    return history;
}

START_TEST(a_locked_database_fails_no_job_and_shows_in_the_status)
{
    Xpud__JobFilter filter = XPUD__JOB_FILTER__INIT;
    filter.pid = (uint32_t)getpid();
    filter.kind = "copy";
    uint64_t before = count_in_profile(&shared_daemon, &filter);
    sqlite3 *connection = open_database(&shared_daemon);
    ask_database(connection, "BEGIN EXCLUSIVE");
    submit_copies(&the, 100);
    bool has_problem = false;
    wait_until((history_status(&shared_daemon, &has_problem), has_problem));
    submit_copies(&the, 100);
    sqlite3_close(connection);
    ck_assert_uint_eq(count_in_profile(&shared_daemon, &filter), before + 200);
}
END_TEST

START_TEST(what_was_committed_unasked_survives_a_kill)
{
    struct daemon daemon;
    struct session session;
    daemon_init(&daemon, "killed");
    daemon_start(&daemon, NULL);
    session_open(&session, &daemon);
    submit_copies(&session, 1000);
    bool has_problem;
    wait_until(history_status(&daemon, &has_problem).rows_written >= 1000);
    submit_copies(&session, 30000);
    uint64_t written = history_status(&daemon, &has_problem).rows_written;
    kill(daemon.pid, SIGKILL);
    daemon_wait(&daemon);
    session_close(&session);

    sqlite3 *connection = open_database(&daemon);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    ck_assert(
        ask_database(connection, "SELECT integrity_check = 'ok' FROM pragma_integrity_check"));
    int64_t rows = ask_database(connection, "SELECT count(*) FROM jobs");
    ck_assert_int_ge(rows, (int64_t)written);
    ck_assert_int_eq(ask_database(connection, "SELECT sum(count) FROM jobs_by_minute"), rows);
    sqlite3_close(connection);

    daemon_start(&daemon, NULL);
    ck_assert_uint_eq(count_in_profile(&daemon, NULL), rows);
    daemon_stop(&daemon);
}
END_TEST

START_TEST(the_settings_hold_from_the_start_and_are_reloaded)
{
    struct session session;
    bool has_problem;
    server_start("[history]\nsize = 64M\n");
    session_open(&session, &server);
    submit_copies(&session, 10);
    session_close(&session);
    ck_assert_uint_eq(count_in_profile(&server, NULL), 10);
    Xpud__HistoryStatus history = history_status(&server, &has_problem);
    ck_assert(history.limit_bytes == 64 << 20 && history.size_bytes > 0);

    server_write_config("[history]\nsize = 32M\nkeep_jobs = 1ns\n");
    kill(server.pid, SIGHUP);
    sqlite3 *connection = open_database(&server);
    wait_until(ask_database(connection, "SELECT count(*) FROM jobs") == 0);
    sqlite3_close(connection);
    ck_assert_uint_eq(history_status(&server, &has_problem).limit_bytes, 32 << 20);
    ck_assert_uint_eq(count_in_profile(&server, NULL), 10);
    server_stop();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("history");
    TCase *tcase = session_case(suite, "history");
    tcase_add_test(tcase, a_job_is_recorded_with_the_duration_that_its_event_gave);
    tcase_add_test(tcase, counters_are_exact_under_a_flood);
    tcase_add_test(tcase, metrics_show_clients_memory_and_durations);
    tcase_add_test(tcase, a_label_finds_its_jobs);
    tcase_add_test(tcase, a_job_cannot_be_dated_out_of_the_history);
    tcase_add_test(tcase, a_locked_database_fails_no_job_and_shows_in_the_status);
    tcase = test_case(suite, "own daemon");
    tcase_add_test(tcase, what_was_committed_unasked_survives_a_kill);
    tcase_add_test(tcase, the_settings_hold_from_the_start_and_are_reloaded);
    return suite;
}
