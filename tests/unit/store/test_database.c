#include "daemon/store/database.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "daemon/store/append.h"
#include "daemon/store/schema.h"
#include "proto/file.h"
#include "tests/unit/store/fixture.h"

#define MOST_BYTES (2 << 20)

static struct database database;
static struct failure failure;

static void set_up(void)
{
    struct path folder = state_folder();
    log_capture();
    assert_succeeds(database_init(&database, folder.text, MOST_BYTES, &failure));
}

static void tear_down(void)
{
    database_close(&database);
}

/* With `distinct`, each job has a client and a kernel name that were never seen before. */
static bool append_jobs(int count, bool distinct)
{
    static uint64_t serial;
    struct batch *batch = batch_new();
    ck_assert_ptr_nonnull(batch);
    bool added = true;
    for (int i = 0; i < count; i++) {
        struct job_origin origin = sample_origin;
        struct job_record record = sample_job(&origin);
        char name[64];
        if (distinct) {
            origin.client = ++serial;
            snprintf(name, sizeof name, "kernel_%llu", (unsigned long long)serial);
            record.kernel = name;
        }
        added &= batch_add(batch, &record);
    }
    ck_assert(added);
    bool written = append_batch(&database, batch, &failure);
    free(batch);
    return written;
}

static void make_history(void)
{
    assert_succeeds(database_open(&database, &failure));
    assert_succeeds(append_jobs(2000, false));
    database_close(&database);
}

/* As a process that is killed does: the changes are only in the write-ahead log. */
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
                     "2020636004\n1\nwal\n2\n");
    ck_assert_str_eq(outside_query("SELECT group_concat(name, ' ') FROM pragma_table_info('jobs')"),
                     "id tenant client pid program device device_uuid device_name queue kind "
                     "kernel status bytes global_x global_y global_z local_x local_y local_z "
                     "submitted_ns started_ns ended_ns duration_ns label\n");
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
        overwrite(20 * 4096);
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
    assert_succeeds(append_jobs(1, false));
    ck_assert_str_eq(outside_query("SELECT count(*) FROM jobs"), "1\n");
    assert_content("xpud.db.damaged-2", &file);
    assert_content("xpud.db.damaged-2-wal", &log);
    ck_assert_int_eq(size_of("xpud.db.damaged-1"), 5);
    ck_assert_int_eq(log_count("xpud.db.damaged-2"), 1);
}
END_TEST

START_TEST(the_oldest_rows_and_their_names_go_at_the_limit)
{
    bool distinct = _i;
    assert_succeeds(database_open(&database, &failure));
    for (int i = 0; i < 100; i++)
        assert_succeeds(append_jobs(1000, distinct));
    database_close(&database);
    ck_assert_int_gt(size_of("xpud.db"), MOST_BYTES * 3 / 4);
    ck_assert_int_lt(size_of("xpud.db"), MOST_BYTES * 5 / 4);
    ck_assert_str_eq(outside_query("SELECT min(id) > 1, max(id), max(id) - min(id) + 1 = count(*) "
                                   "FROM jobs; PRAGMA foreign_key_check; PRAGMA integrity_check"),
                     "1|100000|1\nok\n");
}
END_TEST

START_TEST(a_reader_that_never_ends_cannot_grow_the_log_for_ever)
{
    assert_succeeds(database_open(&database, &failure));
    sqlite3 *reader = outside_open("xpud.db");
    outside_run(reader, "BEGIN; SELECT count(*) FROM jobs");
    for (int i = 0; i < 100 && append_jobs(1000, false); i++)
        continue;
    assert_fails(append_jobs(1, false), NOT_READY, "keeps a transaction open");
    ck_assert_int_lt(size_of("xpud.db-wal"), MOST_BYTES / 2);
    sqlite3_close(reader);
    assert_succeeds(append_jobs(1, false));
}
END_TEST

START_TEST(ids_are_not_reused_after_rows_are_deleted_by_hand)
{
    make_history();
    outside_query("DELETE FROM job_rows");
    assert_succeeds(database_open(&database, &failure));
    assert_succeeds(append_jobs(1, false));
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
    for (int nth = 0; allocations_left < 0; nth++) {
        allocations_left = nth;
        rows += database_open(&database, &failure) && append_jobs(1, false);
        ck_assert_msg(!database.sql.damaged && size_of("xpud.db.damaged-1") < 0,
                      "allocation %d: %s", nth, failure.message);
        database_close(&database);
    }
    allocations_left = -1;
    ck_assert_int_eq(strtol(outside_query("SELECT count(*) FROM jobs"), NULL, 10), rows);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("database");
    TCase *tcase = test_case(suite, "database");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_test(tcase, the_format_is_pinned);
    tcase_add_test(tcase, migrations_apply_in_order_and_wholly_or_not_at_all);
    tcase_add_loop_test(tcase, a_newer_format_is_refused_untouched, 0, 2);
    tcase_add_loop_test(tcase, a_damaged_or_foreign_file_is_set_aside_with_its_log, 0, HARM_COUNT);
    tcase_add_loop_test(tcase, the_oldest_rows_and_their_names_go_at_the_limit, 0, 2);
    tcase_add_test(tcase, a_reader_that_never_ends_cannot_grow_the_log_for_ever);
    tcase_add_test(tcase, ids_are_not_reused_after_rows_are_deleted_by_hand);
    tcase_add_test(tcase, a_failed_allocation_is_not_taken_for_damage);
    return suite;
}
