/* Who sees what of /metrics and /healthz. Each test has a network and accounts of its own. */
#include <signal.h>
#include <stdlib.h>

#include "tests/harness/namespaces.h"
#include "tests/harness/raw.h"
#include "tests/harness/server.h"

enum {
    ANN = 54321,
    BOB = 54322,
    EVE = 54323,
    PROMETHEUS = 54324,
    OUTSIDE_USER = 54325 /* it has no account */
};

#define USERS                         \
    "root:x:0:0::/:/bin/false\n"      \
    "ann:x:54321:100::/:/bin/false\n" \
    "bob:x:54322:100::/:/bin/false\n" \
    "eve:x:54323:100::/:/bin/false\n"
#define PROMETHEUS_ACCOUNT "prometheus:x:54324:100::/:/bin/false\n"

static void set_up(void)
{
    namespaces_enter();
    namespaces_replace_file("/etc/passwd", USERS);
    namespaces_replace_file("/etc/group", "root:x:0:\nusers:x:100:\nwatchers:x:54400:eve\n");
}

static void run_jobs_as(uid_t uid, unsigned count)
{
    struct session session = {0};
    uint32_t device;
    assert_ok(server_connect_as(uid, &session.connection));
    assert_ok(xpud_device_find(session.connection, test_device(), &device));
    assert_ok(xpud_context_open(session.connection, device, NULL, &session.context));
    session.queue = session_open_queue(&session);
    for (unsigned i = 0; i < count; i++)
        assert_ok(xpud_copy(session.queue, NULL, NULL, 0, NULL));
    assert_ok(xpud_queue_wait(session.queue, XPUD_FOREVER));
    session_close(&session);
}

static void run_three_jobs(void)
{
    server_open_to_others();
    run_jobs_as(ANN, 1);
    run_jobs_as(BOB, 2);
    wait_until(daemon_metric(&server, "xpud_history_rows_total", "") == 3);
}

static const char *page_as(uid_t uid, const char *route)
{
    ck_assert_int_eq(seteuid(uid), 0);
    const char *page = daemon_http_get(&server, route);
    ck_assert_int_eq(seteuid(0), 0);
    assert_contains(page, " 200 ");
    return page;
}

static double metric_as(uid_t uid, const char *name)
{
    ck_assert_int_eq(seteuid(uid), 0);
    double value = daemon_metric(&server, name, "");
    ck_assert_int_eq(seteuid(0), 0);
    return value;
}

/* Ann has run one job and Bob two, so the count tells whose are seen. */
static void assert_sees(uid_t uid, unsigned jobs)
{
    ck_assert_double_eq(metric_as(uid, "xpud_jobs_total"), jobs);
    ck_assert_double_eq(metric_as(uid, "xpud_history_rows_total"), jobs);
    const char *page = page_as(uid, "/metrics");
    assert_contains(page, "\nxpud_device_ready{");
    ck_assert_int_eq(strstr(page, "\"ann\"") != NULL, jobs == 1 || jobs == 3);
    ck_assert_int_eq(strstr(page, "\"bob\"") != NULL, jobs >= 2);
    ck_assert_int_eq(strstr(page, "_refused_total") != NULL, jobs == 3);
}

static void reload(const char *config)
{
    server_write_config(config);
    kill(server.pid, SIGHUP);
}

START_TEST(a_user_sees_only_its_own_tenant)
{
    server_start("");
    run_three_jobs();
    assert_sees(ANN, 1);
    assert_sees(BOB, 2);
    assert_sees(EVE, 0);
    assert_sees(OUTSIDE_USER, 0);
    assert_sees(0, 3);

    int bob = raw_connect_as(&server, BOB);
    ck_assert_double_ge(metric_as(BOB, "xpud_clients"), 1);
    ck_assert_double_eq(metric_as(EVE, "xpud_clients"), 0);
    close(bob);
}
END_TEST

START_TEST(prometheus_sees_all_whether_it_was_installed_before_or_after)
{
    if (_i == 0)
        namespaces_replace_file("/etc/passwd", USERS PROMETHEUS_ACCOUNT);
    server_start("");
    run_three_jobs();
    if (_i == 1) {
        assert_sees(PROMETHEUS, 0);
        namespaces_replace_file("/etc/passwd", USERS PROMETHEUS_ACCOUNT);
    }
    assert_sees(PROMETHEUS, 3);
}
END_TEST

static const char *const grants[] = {
    "[access]\nmetrics = eve\n",
    "[access]\nmetrics = @watchers\n",
    "[access]\nadministrators = @watchers\n",
};

START_TEST(the_configuration_names_others_until_it_is_changed)
{
    namespaces_replace_file("/etc/passwd", USERS PROMETHEUS_ACCOUNT);
    server_start(grants[_i]);
    run_three_jobs();
    assert_sees(EVE, 3);
    assert_sees(PROMETHEUS, 3);
    assert_sees(ANN, 1);
    reload("");
    wait_until(strstr(daemon_log(&server), "reloaded"));
    assert_sees(EVE, 0);
}
END_TEST

START_TEST(a_member_of_a_tenant_by_its_group_sees_that_tenant)
{
    server_start("[tenant bob]\nusers = bob, @watchers\n[tenant ann]\nusers = *\n");
    run_three_jobs();
    assert_sees(EVE, 2);
    assert_sees(ANN, 1);
}
END_TEST

START_TEST(another_address_than_loopback_publishes)
{
    daemon_init(&server, "server");
    daemon_start(&server, (const char *[]){"--metrics", "0.0.0.0:9477", NULL});
    server.metrics_port = 9477;
    run_three_jobs();
    assert_sees(OUTSIDE_USER, 3);
}
END_TEST

START_TEST(a_lost_worker_is_told_only_to_those_who_may_see_its_tenant)
{
    xpud_connection *connection;
    server_start("");
    server_open_to_others();
    assert_ok(server_connect_as(ANN, &connection));
    session_open_on(&the, connection, NULL);
    kill(daemon_worker_pid(&server), SIGKILL);
    wait_until(strstr(page_as(0, "/healthz"), "tenant ann lost a worker"));
    assert_contains(page_as(ANN, "/healthz"), "tenant ann lost a worker");
    ck_assert_ptr_null(strstr(page_as(BOB, "/healthz"), "tenant"));
    session_close(&the);
}
END_TEST

START_TEST(a_user_learns_that_a_reload_failed_but_not_what_the_file_says)
{
    server_start("");
    server_open_to_others();
    reload("[tenant secret]\nusers = unheard-of\n");
    wait_until(metric_as(ANN, "xpud_config_last_reload_successful") == 0);
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Reply *reply = raw_ask_and_close(raw_connect_as(&server, ANN),
                                           &RAW_REQUEST(GET_STATUS, get_status, &empty));
    ck_assert_uint_eq(reply->status->n_problems, 1);
    ck_assert_str_eq(reply->status->problems[0],
                     "the reload failed, so the old configuration is still in use; an "
                     "administrator's status says why");
    message_free(reply);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("scrapers");
    if (geteuid() != 0 || !namespaces_work() || !test_sandbox_works()) {
        test_skip("scrapers", "other users take root, namespaces and a working sandbox");
        return suite;
    }
    TCase *tcase = test_case(suite, "scrapers");
    tcase_add_checked_fixture(tcase, set_up, server_stop);
    tcase_add_test(tcase, a_user_sees_only_its_own_tenant);
    tcase_add_loop_test(tcase, prometheus_sees_all_whether_it_was_installed_before_or_after, 0, 2);
    tcase_add_loop_test(tcase, the_configuration_names_others_until_it_is_changed, 0,
                        LENGTH(grants));
    tcase_add_test(tcase, a_member_of_a_tenant_by_its_group_sees_that_tenant);
    tcase_add_test(tcase, another_address_than_loopback_publishes);
    tcase_add_test(tcase, a_lost_worker_is_told_only_to_those_who_may_see_its_tenant);
    tcase_add_test(tcase, a_user_learns_that_a_reload_failed_but_not_what_the_file_says);
    return suite;
}
