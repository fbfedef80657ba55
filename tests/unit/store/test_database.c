/* The database's file: its format, migrations, damage and write-ahead log. */
#include "daemon/history/store/database.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "daemon/history/store/schema.h"
#include "tests/unit/store/direct.h"

#define MOST_BYTES (4 << 20)

static struct failure failure;

static void start_closed(void)
{
    database_close(&database);
}

static bool append_jobs(int count)
{
    struct job_record record = sample_job(&sample_origin);
    for (int i = 0; i < count; i++)
        batch_add(&batch, &record);
    bool more;
    bool written = database_write(&database, &batch, &retention, &more, &failure);
    batch_clear(&batch);
    return written;
}

static void make_history(void)
{
    assert_succeeds(database_open(&database, &failure));
    assert_succeeds(append_jobs(2000));
    database_close(&database);
}

/* Runs statements and leaves their changes in the write-ahead log, as a killed process would. */
static void change_and_leave_log(const char *statements)
{
    sqlite3 *connection = outside_open("xpud.db");
    sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    outside_run(connection, statements);
    sqlite3_close(connection);
}

static off_t size_of(const char *name)
{
    struct stat info;
    struct path path = state_file(name);
    return stat(path.text, &info) == 0 ? info.st_size : -1;
}

static struct blob content_of(const char *name)
{
    struct blob content = {0};
    struct path path = state_file(name);
    if (size_of(name) >= 0)
        assert_succeeds(file_read(path.text, 1 << 26, &content, &failure));
    return content;
}

static void assert_content(const char *name, struct blob *expected)
{
    struct blob actual = content_of(name);
    ck_assert_uint_eq(actual.size, expected->size);
    ck_assert(!actual.data || !expected->data || !memcmp(actual.data, expected->data, actual.size));
    blob_fini(&actual);
    blob_fini(expected);
}

START_TEST(the_format_is_pinned)
{
    make_history();
    ck_assert_str_eq(outside_query("PRAGMA application_id; PRAGMA user_version; "
                                   "PRAGMA journal_mode; PRAGMA auto_vacuum"),
                     "2020636004\n2\nwal\n2\n");
    ck_assert_str_eq(outside_query("SELECT group_concat(name, ' ') FROM pragma_table_info('jobs')"),
                     "id tenant client pid program device device_uuid device_name queue kind "
                     "kernel status bytes global_x global_y global_z local_x local_y local_z "
                     "submitted_ns started_ns ended_ns duration_ns label uid\n");
    ck_assert_str_eq(
        outside_query("SELECT group_concat(name, ' ') FROM pragma_table_info('jobs_by_minute')"),
        "start_ns tenant client pid program device device_uuid device_name kind kernel status "
        "count measured total_ns max_ns wait_total_ns bytes run_histogram wait_histogram uid\n");
    struct stat info;
    ck_assert_int_eq(stat(database.path, &info), 0);
    ck_assert_int_eq(info.st_mode & S_IRWXO, 0);
}
END_TEST

START_TEST(migrations_apply_in_order_and_wholly_or_not_at_all)
{
    make_history();
    assert_succeeds(database_open(&database, &failure));
    const char *steps[64] = {0};
    int64_t now = schema_current.version;
    steps[now] = "ALTER TABLE job_rows ADD COLUMN note TEXT";
    steps[now + 1] = "UPDATE job_rows SET no_such_column = 1";
    struct schema later = {steps, now + 2};
    int64_t version = 0;

    assert_fails(schema_migrate(&database.sql, &later, &failure), SYSTEM, "no_such_column");
    assert_succeeds(sql_get(&database.sql, "PRAGMA user_version", &version, &failure));
    ck_assert_int_eq(version, now);

    steps[now + 1] = "UPDATE job_rows SET note = 'old'";
    assert_succeeds(schema_migrate(&database.sql, &later, &failure));
    assert_succeeds(sql_get(&database.sql, "PRAGMA user_version", &version, &failure));
    ck_assert_int_eq(version, now + 2);
    ck_assert_str_eq(outside_query("SELECT count(note) FROM job_rows"), "2000\n");
}
END_TEST

START_TEST(a_newer_format_is_refused_untouched)
{
    make_history();
    if (_i == 0)
        outside_query("PRAGMA user_version = 1000");
    else
        change_and_leave_log("PRAGMA user_version = 1000");
    struct blob file = content_of("xpud.db");
    struct blob log = content_of("xpud.db-wal");
    assert_fails(database_open(&database, &failure), UNSUPPORTED, "format 1000");
    assert_content("xpud.db", &file);
    assert_content("xpud.db-wal", &log);
    ck_assert(_i == 1 || size_of("xpud.db-wal") < 0);
}
END_TEST

static void overwrite(off_t offset)
{
    char junk[200];
    memset(junk, 'x', sizeof junk);
    int fd = open(database.path, O_WRONLY | O_CLOEXEC);
    ck_assert_int_eq(pwrite(fd, junk, sizeof junk, offset), sizeof junk);
    close(fd);
}

enum harm {
    HARM_HEADER,
    HARM_PAGE,
    HARM_PAGE_WITH_LOG,
    HARM_TRUNCATED,
    HARM_ONLY_LOG,
    HARM_NO_VIEW,
    HARM_FOREIGN,
    HARM_COUNT,
};

START_TEST(a_damaged_or_foreign_file_is_set_aside_with_its_log)
{
    make_history();
    if (_i == HARM_PAGE_WITH_LOG || _i == HARM_ONLY_LOG)
        change_and_leave_log("UPDATE origins SET pid = 1");
    if (_i == HARM_HEADER)
        overwrite(0);
    if (_i == HARM_PAGE || _i == HARM_PAGE_WITH_LOG)
        overwrite(30 * 4096);
    if (_i == HARM_TRUNCATED || _i == HARM_ONLY_LOG)
        ck_assert_int_eq(truncate(database.path, _i == HARM_TRUNCATED ? 30000 : 0), 0);
    if (_i == HARM_NO_VIEW)
        outside_query("DROP VIEW jobs");
    if (_i == HARM_FOREIGN) {
        unlink(database.path);
        outside_query("CREATE TABLE recipes (name)");
    }
    struct blob file = content_of("xpud.db");
    struct blob log = content_of("xpud.db-wal");
    test_write_file("state/xpud.db.damaged-1", "older", 5);

    assert_succeeds(database_open(&database, &failure));
    assert_succeeds(append_jobs(1));
    ck_assert_str_eq(outside_query("SELECT count(*) FROM jobs"), "1\n");
    assert_content("xpud.db.damaged-2", &file);
    assert_content("xpud.db.damaged-2-wal", &log);
    ck_assert_int_eq(size_of("xpud.db.damaged-1"), 5);
    ck_assert_int_eq(log_count("xpud.db.damaged-2"), 1);
}
END_TEST

START_TEST(a_reader_that_never_ends_cannot_grow_the_log_for_ever)
{
    assert_succeeds(database_open(&database, &failure));
    retention.size_bytes = MOST_BYTES;
    sqlite3 *reader = outside_open("xpud.db");
    outside_run(reader, "BEGIN; SELECT count(*) FROM jobs");
    for (int i = 0; i < 100 && append_jobs(1000); i++)
        continue;
    assert_fails(append_jobs(1), NOT_READY, "keeps a transaction open");
    ck_assert_int_lt(size_of("xpud.db-wal"), MOST_BYTES / 4);
    sqlite3_close(reader);
    assert_succeeds(append_jobs(1));
}
END_TEST

START_TEST(ids_are_not_reused_after_rows_are_deleted_by_hand)
{
    make_history();
    outside_query("DELETE FROM job_rows");
    assert_succeeds(database_open(&database, &failure));
    assert_succeeds(append_jobs(1));
    ck_assert_str_eq(outside_query("SELECT id FROM jobs"), "2001\n");
}
END_TEST

static sqlite3_mem_methods real_memory;
static int allocations_left = -1;

static void *failing_malloc(int size)
{
    return allocations_left-- == 0 ? NULL : real_memory.xMalloc(size);
}

START_TEST(a_failed_allocation_is_not_taken_for_damage)
{
    sqlite3_shutdown();
    sqlite3_config(SQLITE_CONFIG_GETMALLOC, &real_memory);
    sqlite3_mem_methods failing = real_memory;
    failing.xMalloc = failing_malloc;
    ck_assert_int_eq(sqlite3_config(SQLITE_CONFIG_MALLOC, &failing), SQLITE_OK);
    make_history();

    int rows = 2000;
    /* Fail only every 13th allocation: there are thousands, mostly inside SQLite's parser. */
    for (int nth = 0; allocations_left < 0; nth += 13) {
        allocations_left = nth;
        rows += database_open(&database, &failure) && append_jobs(1);
        ck_assert_msg(!database.sql.damaged && size_of("xpud.db.damaged-1") < 0,
                      "allocation %d: %s", nth, failure.message);
        database_close(&database);
    }
    allocations_left = -1;
    ck_assert_int_eq(strtol(outside_query("SELECT count(*) FROM jobs"), NULL, 10), rows);
}
END_TEST

static int checks_seen;

/* In SQLite 3.46 the argument of pragma_quick_check(1) names a table, and there is none. */
static int refuse_check_with_argument(UNUSED void *data, int action, const char *pragma,
                                      const char *argument, UNUSED const char *schema,
                                      UNUSED const char *trigger)
{
    if (action != SQLITE_PRAGMA || !strstr(pragma, "_check"))
        return SQLITE_OK;
    checks_seen++;
    return argument ? SQLITE_DENY : SQLITE_OK;
}

static int act_as_newer_sqlite(sqlite3 *connection, UNUSED char **error,
                               UNUSED const struct sqlite3_api_routines *api)
{
    return sqlite3_set_authorizer(connection, refuse_check_with_argument, NULL);
}

START_TEST(a_file_is_checked_in_a_way_that_sqlite_3_46_accepts)
{
    ck_assert_int_eq(sqlite3_auto_extension((void (*)(void))act_as_newer_sqlite), SQLITE_OK);
    make_history();
    assert_succeeds(database_open(&database, &failure));
    sqlite3_reset_auto_extension();
    ck_assert_int_gt(checks_seen, 0);
    ck_assert_str_eq(outside_query("SELECT count(*) FROM jobs"), "2000\n");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("database");
    TCase *tcase = direct_case(suite, "database");
    tcase_add_checked_fixture(tcase, start_closed, NULL);
    tcase_add_test(tcase, the_format_is_pinned);
    tcase_add_test(tcase, migrations_apply_in_order_and_wholly_or_not_at_all);
    tcase_add_loop_test(tcase, a_newer_format_is_refused_untouched, 0, 2);
    tcase_add_loop_test(tcase, a_damaged_or_foreign_file_is_set_aside_with_its_log, 0, HARM_COUNT);
    tcase_add_test(tcase, a_reader_that_never_ends_cannot_grow_the_log_for_ever);
    tcase_add_test(tcase, ids_are_not_reused_after_rows_are_deleted_by_hand);
    tcase_add_test(tcase, a_failed_allocation_is_not_taken_for_damage);
    tcase_add_test(tcase, a_file_is_checked_in_a_way_that_sqlite_3_46_accepts);
    return suite;
}
