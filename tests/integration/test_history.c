/* Every job reaches the history and the counters, as the client saw it. */
#include "tests/integration/session.h"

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
    ck_assert_double_eq(daemon_metric(&shared_daemon, "xpud_clients", ""), 1);
    ck_assert_double_eq(daemon_metric(&shared_daemon, "xpud_memory_used_bytes", "kind=\"shared\""),
                        2 << 20);
    assert_contains(daemon_http_get(&shared_daemon, "/healthz"), " 200 ");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("history");
    TCase *tcase = session_case(suite, "history");
    tcase_add_test(tcase, a_job_is_recorded_with_the_duration_that_its_event_gave);
    tcase_add_test(tcase, counters_are_exact_under_a_flood);
    tcase_add_test(tcase, metrics_show_clients_memory_and_durations);
    return suite;
}
