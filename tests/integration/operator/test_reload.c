/* xpuctl reload, and what a new configuration does to clients that are already there. */
#include "tests/harness/busy.h"
#include "tests/harness/counters.h"
#include "tests/harness/raw.h"
#include "tests/harness/server.h"
#include "tests/harness/xpuctl.h"

#include <grp.h>

enum {
    ANN = 54321,
    BOB = 54322,
    CREW = 54400
};

static const struct xpuctl_result *reload(const char *text, int status)
{
    server_write_config(text);
    const struct xpuctl_result *result = XPUCTL(&server, "reload");
    ck_assert_msg(result->status == status, "status %d: %.900s", result->status, result->errors);
    return result;
}

START_TEST(a_bad_file_fails_with_its_line_and_changes_nothing)
{
    server_start("[limits]\nqueues = 77\n");
    const struct xpuctl_result *result = reload("[limits]\nqueues = 5\nmemory = lots\n", 1);
    assert_contains(result->errors, "the old configuration is still in use");
    assert_contains(result->errors, "xpud.conf:3: memory: 'lots' is not a size");
    ck_assert_str_eq(result->output, "");
    assert_contains(XPUCTL(&server, "limits")->output, " 77\n");

    assert_contains(reload("[limits]\nqueues = 55\n", 0)->output, "xpud.conf\n");
    assert_contains(XPUCTL(&server, "limits")->output, " 55\n");
    ck_assert_ptr_null(strstr(XPUCTL(&server, "status")->output, "reload failed"));

    ck_assert_int_eq(unlink(server_write_config("").text), 0);
    result = XPUCTL(&server, "reload", "--json");
    ck_assert_int_eq(result->status, 1);
    assert_contains(result->errors, "No such file");
    ck_assert_str_eq(result->output, "");
}
END_TEST

START_TEST(every_reload_says_what_still_needs_a_restart)
{
    server_start("");
    assert_contains(reload("[daemon]\nsandbox = off\n", 0)->output, "takes a restart");
    assert_contains(XPUCTL(&server, "reload", "--json")->output, "takes a restart");
    ck_assert_ptr_null(strstr(reload("", 0)->output, "takes a restart"));
}
END_TEST

START_TEST(reloads_that_overlap_are_all_answered)
{
    server_start("");
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Request request = RAW_REQUEST(RELOAD, reload, &empty);
    const int sockets[] = {raw_connect(&server), raw_connect(&server)};
    for (request.id = 1; request.id <= 20; request.id++)
        raw_send(sockets[request.id % 2], &request.base, -1);
    close(sockets[0]);
    for (int i = 0; i < 10; i++) {
        Xpud__Reply *reply = raw_receive(sockets[1], &xpud__reply__descriptor, NULL);
        ck_assert_int_eq(reply->body_case, XPUD__REPLY__BODY_RELOADED);
        message_free(reply);
    }
    close(sockets[1]);
}
END_TEST

/* In the second round, the queue has a limit of its own. */
START_TEST(a_lowered_timeout_stops_a_job_that_already_runs)
{
    server_start("[limits]\njob_timeout = unlimited\n");
    session_open(&the, &server);
    xpud_queue *queue = session_open_queue_with(
        &the, (xpud_queue_options){.job_timeout_ns = _i ? XPUD_FOREVER / 2 : 0});
    struct held_kernel hold = hold_start(&the, queue);
    reload("[limits]\njob_timeout = 20ms\n", 0);
    assert_status(xpud_event_wait(hold.event, XPUD_FOREVER), XPUD_ERROR_JOB_TIMEOUT, "20.0 ms");

    /* The idle queue has the new limit too, in the worker that took over. */
    assert_ok(xpud_queue_clear_error(queue));
    session_launch(&the, the.queue, "hold", ARGS(xpud_arg_pointer((void *)hold.flags)));
    assert_status(xpud_queue_wait(the.queue, XPUD_FOREVER), XPUD_ERROR_JOB_TIMEOUT, "20.0 ms");
    xpud_queue_close(queue);
    session_close(&the);
}
END_TEST

START_TEST(a_raised_timeout_reaches_an_open_queue)
{
    server_start("[limits]\njob_timeout = 1ms\n");
    session_open(&the, &server);
    reload("[limits]\njob_timeout = 100ms\n", 0);
    uint32_t *never = session_alloc(&the, XPUD_MEMORY_SHARED, 8);
    session_launch(&the, the.queue, "hold", ARGS(xpud_arg_pointer(never)));
    assert_status(xpud_queue_wait(the.queue, XPUD_FOREVER), XPUD_ERROR_JOB_TIMEOUT, "100 ms");
    session_close(&the);
}
END_TEST

START_TEST(a_refused_user_is_dropped_and_told_why_whatever_else_admits_them)
{
    xpud_connection *ann;
    xpud_connection *bob;
    xpud_context *context;
    server_start("");
    server_open_to_others();
    assert_ok(server_connect_as(ANN, &ann));
    assert_ok(server_connect_as(BOB, &bob));
    reload("[access]\nadministrators = 54321\nrefused = 54321, root, @54400\n"
           "[tenant render]\nusers = 54321\n",
           0);
    assert_status(xpud_context_open(ann, 0, NULL, &context), XPUD_ERROR_DENIED,
                  "user 54321 may not use it: an administrator has refused the user");
    xpud_disconnect(ann);
    assert_status(server_connect_as(ANN, &ann), XPUD_ERROR_DENIED, "has refused the user");
    assert_ok(xpud_device_get_usage(
        bob, 0, &(xpud_device_usage){.struct_size = sizeof(xpud_device_usage)}));
    xpud_disconnect(bob);
    ck_assert_int_eq(setgroups(1, &(gid_t){CREW}), 0);
    assert_status(server_connect_as(BOB, &bob), XPUD_ERROR_DENIED, "has refused the user");

    reload("", 0); /* root is never refused */
    assert_ok(server_connect_as(ANN, &ann));
    xpud_disconnect(ann);
}
END_TEST

/* The user is kicked in the first round, and refused in the second. */
START_TEST(a_busy_client_that_is_dropped_hears_why_from_every_call)
{
    xpud_connection *ann;
    server_start("");
    server_open_to_others();
    assert_ok(server_connect_as(ANN, &ann));
    session_open_on(&the, ann, NULL);
    xpud_counters *set = session_open_counters(&the, 2);
    uint32_t *counter = counter_new(&the);
    const xpud_kernel *kernel = session_kernel(&the, "increment");
    const xpud_event first = submit_wait(the.queue, set, 0, 1);
    const xpud_event second = submit_signal(the.queue, set, 1, 1);
    wait_until_worker_sleeps(&the, &server);
    if (_i)
        reload("[access]\nrefused = 54321\n", 0);
    else
        ck_assert_int_eq(XPUCTL(&server, "kick", "--tenant", "54321")->status, 0);

    const xpud_status status = _i ? XPUD_ERROR_DENIED : XPUD_ERROR_DISCONNECTED;
    const char *reason = _i ? "has refused the user" : "was kicked by user 0";
    assert_status(xpud_event_wait(first, XPUD_FOREVER), status, reason);
    assert_status(xpud_event_wait(second, XPUD_FOREVER), status, reason);
    assert_status(xpud_counter_wait(set, 0, 1, XPUD_FOREVER), status, reason);
    assert_status(xpud_counter_wait(set, 1, 1, XPUD_FOREVER), status, reason);
    assert_status(xpud_launch(the.queue, kernel, RANGE(1), ARGS(xpud_arg_pointer(counter)), NULL),
                  status, reason);
    ck_assert_ptr_null(strstr(xpud_last_error(), "xpud_queue_clear_error"));
    xpud_counters_close(set);
    session_close(&the);
}
END_TEST

START_TEST(only_an_administrator_reloads_and_hears_the_outcome_even_if_shut_out)
{
    server_start("[access]\nadministrators = 54321\n");
    server_open_to_others();
    server_write_config("[access]\nrefused = *\n");
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    int socket = raw_connect_as(&server, BOB);
    raw_expect_refusal(socket, &RAW_REQUEST(RELOAD, reload, &empty), -1, XPUD__CODE__DENIED,
                       "only an administrator");
    close(socket);
    message_free(
        raw_ask_and_close(raw_connect_as(&server, ANN), &RAW_REQUEST(RELOAD, reload, &empty)));
    xpud_connection *connection;
    assert_status(server_connect_as(ANN, &connection), XPUD_ERROR_DENIED, "has refused the user");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("reload");
    TCase *tcase = test_case(suite, "reload");
    tcase_add_checked_fixture(tcase, NULL, server_stop);
    tcase_add_test(tcase, a_bad_file_fails_with_its_line_and_changes_nothing);
    tcase_add_test(tcase, every_reload_says_what_still_needs_a_restart);
    tcase_add_test(tcase, reloads_that_overlap_are_all_answered);
    tcase_add_loop_test(tcase, a_lowered_timeout_stops_a_job_that_already_runs, 0, 2);
    tcase_add_test(tcase, a_raised_timeout_reaches_an_open_queue);
    if (test_skip_without_other_users("other users"))
        return suite;
    tcase_add_test(tcase, a_refused_user_is_dropped_and_told_why_whatever_else_admits_them);
    tcase_add_loop_test(tcase, a_busy_client_that_is_dropped_hears_why_from_every_call, 0, 2);
    tcase_add_test(tcase, only_an_administrator_reloads_and_hears_the_outcome_even_if_shut_out);
    return suite;
}
