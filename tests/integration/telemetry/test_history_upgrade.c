/* The database of release 0.2.0 gives the same answers to xpuctl and, migrated, to the daemon. */
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/harness/server.h"
#include "tests/harness/xpuctl.h"
#include "tests/unit/store/format_1.h"

static const struct {
    const char *words[2];
    const char *expected;
} questions[] = {
    {{"jobs", "--limit=all"}, "\"label\": \"first\""},
    {{"jobs", "--tenant=web"}, "bad_pointer"},
    {{"jobs", "--kernel=saxpy"}, "\"id\": 12,"},
    {{"profile", "--by=kernel"}, "\"count\": 203,"},
    {{"profile", "--by=tenant"}, "\"count\": 203,"},
    {{"jobs", "--sort=duration"}, "\"duration_ns\": 50000,"},
    {{"jobs", "--min-duration=2us"}, "\"id\": 13,"},
    {{"profile", "--by=label"}, "\"label\": \"first\""},
    {{"profile", "--by=program"}, "\"program\": \"blender\""},
    {{"profile", "--by=user"}, "\"uid\": null"},
    {{"profile", "--since=2023-11-14T22:13:25Z"}, "\"count\": 2,"},
};

static void make_old_database(void)
{
    struct failure failure;
    sqlite3 *connection;
    assert_succeeds(file_make_folders(server.state_dir.text, &failure));
    ck_assert_int_eq(sqlite3_open(daemon_database(&server).text, &connection), SQLITE_OK);
    ck_assert_int_eq(sqlite3_exec(connection, format_1_schema, NULL, NULL, NULL), SQLITE_OK);
    ck_assert_int_eq(sqlite3_exec(connection, format_1_rows, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(connection);
}

static int stored_format(void)
{
    sqlite3 *connection;
    sqlite3_stmt *select;
    ck_assert_int_eq(sqlite3_open(daemon_database(&server).text, &connection), SQLITE_OK);
    sqlite3_prepare_v2(connection, "PRAGMA user_version", -1, &select, NULL);
    ck_assert_int_eq(sqlite3_step(select), SQLITE_ROW);
    int format = sqlite3_column_int(select, 0);
    sqlite3_finalize(select);
    sqlite3_close(connection);
    return format;
}

START_TEST(an_old_database_is_read_as_it_is_and_migrated_whole)
{
    static struct xpuctl_result before[LENGTH(questions)];
    daemon_init(&server, "server");
    make_old_database();
    for (size_t i = 0; i < LENGTH(questions); i++) {
        before[i] = *XPUCTL(&server, questions[i].words[0], questions[i].words[1], "--json",
                            "--database", server.state_dir.text);
        assert_contains(before[i].output, questions[i].expected);
    }
    ck_assert_int_eq(stored_format(), 1);

    struct path config =
        server_write_config("[history]\nkeep_jobs = unlimited\nkeep_profiles = unlimited\n");
    daemon_start(&server, (const char *[]){"--config", config.text, NULL});
    for (size_t i = 0; i < LENGTH(questions); i++) {
        const struct xpuctl_result *after =
            XPUCTL(&server, questions[i].words[0], questions[i].words[1], "--json");
        ck_assert_str_eq(after->output, before[i].output);
        ck_assert_str_eq(after->errors, before[i].errors);
    }

    session_open(&the, &server);
    assert_ok(xpud_copy(the.queue, NULL, NULL, 0, NULL));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    session_close(&the);
    assert_contains(XPUCTL(&server, "jobs", "--limit=1", "--json")->output, "\"id\": 15,");
    server_stop();
    ck_assert_int_eq(stored_format(), 2);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("history_upgrade");
    TCase *tcase = test_case(suite, "history_upgrade");
    tcase_add_test(tcase, an_old_database_is_read_as_it_is_and_migrated_whole);
    return suite;
}
