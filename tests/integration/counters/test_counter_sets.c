/* Counter sets: the host's calls, refusals, limits, and sharing by name. */
#include <signal.h>
#include <stdnoreturn.h>
#include <sys/wait.h>

#include "tests/harness/raw.h"
#include "tests/integration/counters/fixture.h"

START_TEST(the_host_sets_reads_and_fails_counters)
{
    uint64_t value;
    ck_assert_uint_eq(xpud_counters_count(set), SET_SIZE);
    ck_assert_uint_eq(value_of(SET_SIZE - 1), 0);
    assert_ok(xpud_counter_set(set, 3, UINT64_MAX - 1));
    ck_assert_uint_eq(value_of(3), UINT64_MAX - 1);
    assert_ok(xpud_counter_wait(set, 3, UINT64_MAX - 1, 0));
    assert_status(xpud_counter_wait(set, 3, UINT64_MAX, NS_PER_MS), XPUD_ERROR_NOT_READY, "");

    assert_ok(xpud_counter_fail(set, 3, XPUD_ERROR_DEVICE_FAULT));
    assert_status(xpud_counter_read(set, 3, &value), XPUD_ERROR_DEVICE_FAULT, "has failed");
    assert_status(xpud_counter_wait(set, 3, 1, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, "failed");
    assert_ok(xpud_counter_set(set, 3, 0));
    assert_status(xpud_counter_wait(set, 3, 1, 0), XPUD_ERROR_NOT_READY, "");
}
END_TEST

START_TEST(mistakes_are_refused_and_leave_the_queue_working)
{
    xpud_counters *other;
    assert_status(xpud_counters_open(the.context, 0, &other), XPUD_ERROR_INVALID_ARGUMENT, "one");
    assert_status(xpud_counters_open(the.context, XPUD_MAX_COUNTERS + 1, &other), XPUD_ERROR_LIMIT,
                  "65536");
    assert_status(xpud_counter_set(set, SET_SIZE, 1), XPUD_ERROR_INVALID_ARGUMENT, "0 to 255");
    assert_status(xpud_counter_fail(set, 0, XPUD_OK), XPUD_ERROR_INVALID_ARGUMENT, "no failure");
    assert_status(xpud_queue_signal(the.queue, set, SET_SIZE, 1, NULL), XPUD_ERROR_INVALID_ARGUMENT,
                  "0 to 255");
    assert_status(xpud_counters_open_named(the.context, "", &other), XPUD_ERROR_INVALID_ARGUMENT,
                  "empty");
    assert_status(xpud_counters_publish(set, "\xff"), XPUD_ERROR_INVALID_ARGUMENT, "UTF-8");

    struct session neighbour;
    session_open(&neighbour, &shared_daemon);
    assert_status(xpud_queue_wait_for_counter(neighbour.queue, set, 0, 1, NULL),
                  XPUD_ERROR_INVALID_ARGUMENT, "another context");
    session_close(&neighbour);
    assert_ok(xpud_event_wait(submit_signal(the.queue, set, 0, 9), XPUD_FOREVER));
    ck_assert_uint_eq(value_of(0), 9);
}
END_TEST

START_TEST(the_worker_checks_what_a_job_names)
{
    struct raw_client client = raw_client_open(&shared_daemon);
    Xpud__OpenCounters open = XPUD__OPEN_COUNTERS__INIT;
    open.context = client.context;
    open.count = 4;
    Xpud__Reply *reply =
        raw_call(client.socket, &RAW_REQUEST(OPEN_COUNTERS, open_counters, &open), -1, NULL);
    Xpud__Counter counter = XPUD__COUNTER__INIT;
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = _i ? XPUD__JOB__BODY_SIGNAL : XPUD__JOB__BODY_WAIT_COUNTER;
    job.signal = &counter;

    int queues[] = {raw_open_queue(&client, false), raw_open_queue(&client, false)};
    counter.counters = reply->counters->counters;
    counter.index = 3;
    raw_run(queues[0], &job, XPUD__CODE__OK, "");
    counter.index = 4;
    raw_run(queues[0], &job, XPUD__CODE__INVALID_ARGUMENT, "0 to 3");
    counter.counters += 1000;
    counter.index = 0;
    raw_run(queues[1], &job, XPUD__CODE__NOT_FOUND, "no counter set");
    message_free(reply);
    close(queues[0]);
    close(queues[1]);
    close(client.socket);
}
END_TEST

START_TEST(a_padded_marker_is_not_taken_for_a_signal)
{
    uint8_t padding[] = {1, 0};
    ProtobufCMessageUnknownField field = {11, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, sizeof padding,
                                          padding};
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = XPUD__JOB__BODY_MARKER;
    job.marker = &empty;
    job.base.n_unknown_fields = 1;
    job.base.unknown_fields = &field;
    struct raw_client client = raw_client_open(&shared_daemon);
    int queue = raw_open_queue(&client, false);
    raw_run(queue, &job, XPUD__CODE__OK, "");
    close(queue);
    close(client.socket);
}
END_TEST

START_TEST(a_tenants_counters_are_limited_and_given_back)
{
    xpud_counters *sets[LIMIT_TENANT_COUNTERS / XPUD_MAX_COUNTERS];
    const size_t fitting = LENGTH(sets) - 1; /* beside the fixture's set */
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < fitting; i++)
            sets[i] = session_open_counters(&the, XPUD_MAX_COUNTERS);
        assert_status(xpud_counters_open(the.context, XPUD_MAX_COUNTERS, &sets[fitting]),
                      XPUD_ERROR_LIMIT, "its limit is 1048576");
        for (size_t i = 0; i < fitting; i++)
            xpud_counters_close(sets[i]);
    }
}
END_TEST

START_TEST(a_name_lasts_while_any_context_has_the_set)
{
    xpud_counters *first = session_open_counters(&the, 5);
    xpud_counters *second;
    assert_ok(xpud_counters_publish(first, "frames"));
    assert_status(xpud_counters_publish(first, "again"), XPUD_ERROR_EXISTS, "has the name");
    assert_status(xpud_counters_publish(set, "frames"), XPUD_ERROR_EXISTS, "already has");
    assert_ok(xpud_counter_set(first, 4, 44));
    assert_ok(xpud_counters_open_named(the.context, "frames", &second));
    xpud_counters_close(first);
    ck_assert_uint_eq(xpud_counters_count(second), 5);
    assert_ok(xpud_event_wait(submit_wait(the.queue, second, 4, 44), XPUD_FOREVER));
    xpud_counters_close(second);
    assert_status(xpud_counters_open_named(the.context, "frames", &second), XPUD_ERROR_NOT_FOUND,
                  "no counter set named 'frames'");
}
END_TEST

/* Answers with its host and then with its queue, on a worker of its own, and stays parked. */
static noreturn void answer_in_child(void)
{
    struct session child;
    xpud_connection *connection;
    xpud_counters *shared;
    assert_status(xpud_counter_set(set, 0, 1), XPUD_ERROR_DISCONNECTED, "parent");
    assert_ok(xpud_connect(shared_daemon.socket.text, &connection));
    session_open_on(&child, connection,
                    &(xpud_context_options){sizeof(xpud_context_options), .own_worker = 1});
    assert_ok(xpud_counters_open_named(child.context, "talk", &shared));
    submit_wait(child.queue, shared, 0, 2);
    submit_signal(child.queue, shared, 1, 2);
    submit_wait(child.queue, shared, 0, 3);
    submit_signal(child.queue, shared, 2, 1);
    assert_ok(xpud_counter_wait(shared, 0, 1, XPUD_FOREVER));
    assert_ok(xpud_counter_set(shared, 1, 1));
    for (;;)
        pause();
}

START_TEST(two_processes_share_a_set_and_a_death_fails_its_signals)
{
    assert_ok(xpud_counters_publish(set, "talk"));
    int child = fork();
    if (child == 0)
        answer_in_child();
    submit_wait(the.queue, set, 1, 1);
    submit_signal(the.queue, set, 0, 2);
    xpud_event answered = submit_wait(the.queue, set, 1, 2);
    submit_wait(the.queue, set, 2, 1);
    wait_until_worker_sleeps(&the, &shared_daemon);
    assert_ok(xpud_counter_set(set, 0, 1));
    assert_ok(xpud_event_wait(answered, XPUD_FOREVER));

    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    assert_status(xpud_counter_wait(set, 2, 1, XPUD_FOREVER), XPUD_ERROR_CANCELLED, "has failed");
    assert_status(xpud_queue_wait(the.queue, XPUD_FOREVER), XPUD_ERROR_CANCELLED, "the signal");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("counter_sets");
    TCase *tcase = counters_case(suite, "sets");
    tcase_add_test(tcase, a_tenants_counters_are_limited_and_given_back);
    tcase_add_test(tcase, the_host_sets_reads_and_fails_counters);
    tcase_add_test(tcase, mistakes_are_refused_and_leave_the_queue_working);
    tcase_add_loop_test(tcase, the_worker_checks_what_a_job_names, 0, 2);
    tcase_add_test(tcase, a_padded_marker_is_not_taken_for_a_signal);
    tcase_add_test(tcase, a_name_lasts_while_any_context_has_the_set);
    tcase_add_test(tcase, two_processes_share_a_set_and_a_death_fails_its_signals);
    return suite;
}
