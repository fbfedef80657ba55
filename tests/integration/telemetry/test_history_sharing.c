/* Tenants share the history: none pushes another's jobs out, or is taken for another. */
#include <stdio.h>

#include "tests/harness/namespaces.h"
#include "tests/harness/raw.h"
#include "tests/harness/server.h"
#include "tests/harness/xpuctl.h"

enum {
    ANN = 54321,
    BOB = 54322
};

#define INCOMPLETE "the period is incomplete: single jobs from before"

/* Each has the longest label, so that fewer fill the history. */
static void run_jobs_as(uid_t uid, unsigned count)
{
    struct session session = {0};
    uint32_t device;
    char label[64];
    snprintf(label, sizeof label, "%063u", uid);
    assert_ok(server_connect_as(uid, &session.connection));
    assert_ok(xpud_device_find(session.connection, test_device(), &device));
    assert_ok(xpud_context_open(session.connection, device, NULL, &session.context));
    session.queue = session_open_queue(&session);
    assert_ok(xpud_queue_set_label(session.queue, label));
    for (unsigned i = 0; i < count; i++)
        assert_ok(xpud_copy(session.queue, NULL, NULL, 0, NULL));
    assert_ok(xpud_queue_wait(session.queue, XPUD_FOREVER));
    session_close(&session);
}

static void assert_lists_whole(uid_t uid, size_t count)
{
    Xpud__ListJobs query = XPUD__LIST_JOBS__INIT;
    query.limit = 1000;
    Xpud__Reply *reply =
        raw_ask_and_close(raw_connect_as(&server, uid), &RAW_REQUEST(LIST_JOBS, list_jobs, &query));
    ck_assert_uint_eq(reply->jobs->n_jobs, count);
    ck_assert_str_eq(reply->jobs->caveat, "");
    message_free(reply);
}

static void assert_noted(const char *text, bool is_incomplete)
{
    ck_assert_msg((strstr(text, INCOMPLETE) != NULL) == is_incomplete, "%.1500s", text);
}

/* A filter on the label makes a profile read single jobs too. */
static void assert_every_answer_says(const char *tenant, bool is_incomplete)
{
    struct path trace = test_scratch_path("trace.json");
    const char *commands[][2] = {
        {"jobs", "--limit=all"}, {"profile", "--label=*"}, {"trace", "--limit=all"}};
    for (size_t i = 0; i < LENGTH(commands); i++) {
        bool is_trace = strcmp(commands[i][0], "trace") == 0;
        const char *words[] = {"--json", commands[i][0],         commands[i][1], "--tenant",
                               tenant,   is_trace ? "-o" : NULL, trace.text,     NULL};
        const struct xpuctl_result *result = xpuctl_run(&server, words + 1);
        ck_assert_msg(result->status == 0, "%s", result->errors);
        assert_noted(result->output, is_incomplete);
        result = xpuctl_run(&server, words);
        ck_assert_msg(result->status == 0, "%s", result->errors);
        assert_noted(result->errors, is_incomplete);
        assert_noted(result->output, is_incomplete && is_trace);
    }
    char end[1024];
    read_end_of(trace.text, end, sizeof end);
    assert_noted(end, is_incomplete);
}

START_TEST(a_busy_tenant_pushes_out_only_its_own_jobs_and_answers_say_so)
{
    server_start("[history]\nsize = 16M\n"
                 "[tenant quiet]\nusers = 54321\n[tenant busy]\nusers = 54322\n");
    server_open_to_others();
    run_jobs_as(ANN, 100);
    for (unsigned round = 1; round <= 10; round++) {
        run_jobs_as(BOB, 30000);
        run_jobs_as(ANN, 10);
        assert_lists_whole(ANN, 100 + 10 * round);
    }
    ck_assert_double_eq(daemon_metric(&server, "xpud_history_rows_dropped_total", ""), 0);
    assert_every_answer_says("quiet", false);
    assert_every_answer_says("busy", true);

    assert_contains(XPUCTL(&server, "jobs", "--kind=fill")->output, "removed for tenant busy.");
    assert_noted(XPUCTL(&server, "jobs")->output, false); /* the latest 20 are all there */
    const struct xpuctl_result *sums = XPUCTL(&server, "profile", "--by=tenant", "--json");
    assert_contains(sums->output, "\"count\": 300000,");
    assert_contains(sums->output, "\"count\": 200,");
    assert_noted(sums->errors, false);
}
END_TEST

/* Pairs of accounts whose names are, or could be taken for, the same. */
static const char *const lookalikes[][2] = {
    {"j\xf6rg", "j\xfcrg"}, {"j\xf6rg", "j?rg"}, {"j\xf6rg", "j\ufffdrg"},
    {"j\xf6rg", "54321"},   {"same", "same"},
};

/* Each is the only user of its run of the daemon, so only the history can tell them apart. */
START_TEST(users_whose_names_look_alike_stay_two_tenants)
{
    char accounts[256];
    snprintf(accounts, sizeof accounts,
             "root:x:0:0::/:/bin/false\n%s:x:54321:1::/:/bin/false\n%s:x:54322:1::/:/bin/false\n",
             lookalikes[_i][0], lookalikes[_i][1]);
    namespaces_enter();
    namespaces_replace_file("/etc/passwd", accounts);
    server_start("");
    server_open_to_others();
    run_jobs_as(ANN, 1);
    server_stop();

    daemon_start(&server, NULL);
    assert_lists_whole(BOB, 0);
    run_jobs_as(BOB, 2);
    assert_lists_whole(BOB, 2);
    assert_lists_whole(ANN, 1);
    const char *profile = XPUCTL(&server, "profile", "--by=tenant", "--json")->output;
    assert_contains(profile, "\"count\": 1,");
    assert_contains(profile, "\"count\": 2,");
}
END_TEST

START_TEST(a_name_that_passes_to_another_user_brings_no_jobs_along)
{
    namespaces_enter();
    namespaces_replace_file("/etc/passwd", "root:x:0:0::/:\nkim:x:54321:1::/:\n");
    server_start("");
    server_open_to_others();
    run_jobs_as(ANN, 1);
    server_stop();

    namespaces_replace_file("/etc/passwd", "root:x:0:0::/:\nkim:x:54322:1::/:\n");
    daemon_start(&server, NULL);
    assert_lists_whole(BOB, 0);
    run_jobs_as(BOB, 2);
    assert_lists_whole(BOB, 2);
    assert_contains(XPUCTL(&server, "profile", "--tenant=kim#2", "--json")->output,
                    "\"count\": 2,");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("history_sharing");
    if (geteuid() != 0 || !namespaces_work() || !test_sandbox_works()) {
        test_skip("history_sharing", "other users take root, namespaces and a working sandbox");
        return suite;
    }
    TCase *tcase = test_case(suite, "flood");
    tcase_add_checked_fixture(tcase, NULL, server_stop);
    tcase_add_test(tcase, a_busy_tenant_pushes_out_only_its_own_jobs_and_answers_say_so);

    tcase = test_case(suite, "names");
    tcase_add_checked_fixture(tcase, NULL, server_stop);
    tcase_add_loop_test(tcase, users_whose_names_look_alike_stay_two_tenants, 0,
                        LENGTH(lookalikes));
    tcase_add_test(tcase, a_name_that_passes_to_another_user_brings_no_jobs_along);
    return suite;
}
