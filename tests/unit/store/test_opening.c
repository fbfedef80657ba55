/* Reading a file with no daemon's help, in each state in which one may be found. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "tests/unit/store/direct.h"

#define COPY "a ?copy#%41"
#define NOBODY 65534

static struct failure failure;

enum state {
    STATE_CLOSED,
    STATE_KILLED,
    STATE_LOG_WITHOUT_INDEX,
    STATE_COUNT,
};

static void copy_file(const char *suffix)
{
    char name[64];
    struct blob content = {0};
    snprintf(name, sizeof name, "xpud.db%s", suffix);
    struct path from = state_file(name);
    assert_succeeds(file_read(from.text, 1 << 24, &content, &failure));
    snprintf(name, sizeof name, "%s/xpud.db%s", COPY, suffix);
    struct path to = test_write_file(name, content.data, content.size);
    ck_assert_int_eq(chmod(to.text, 0644), 0);
    blob_fini(&content);
}

/* The names, sizes and times of change of a folder's files, without the log's index. */
static void describe(const char *folder, char *text, size_t capacity)
{
    DIR *entries = opendir(folder);
    size_t used = 0;
    ck_assert_ptr_nonnull(entries);
    for (struct dirent *entry; entries && (entry = readdir(entries));) {
        struct stat info = {0};
        if (entry->d_name[0] != '.' && !strstr(entry->d_name, "-shm"))
            fstatat(dirfd(entries), entry->d_name, &info, 0);
        used += (size_t)snprintf(text + used, capacity - used, "%s %ld %ld\n", entry->d_name,
                                 (long)info.st_size, info.st_mtim.tv_nsec);
    }
    if (entries)
        closedir(entries);
}

static size_t count_jobs(const char *path)
{
    Xpud__ListJobs query = XPUD__LIST_JOBS__INIT;
    struct history *history = history_open(path, &failure);
    Xpud__JobList *list = history ? history_list_jobs(history, &query, &failure) : NULL;
    size_t count = list ? list->n_jobs : 0;
    message_free(list);
    history_close(history);
    return count;
}

static struct path make_copy(enum state state)
{
    struct job_record job = sample_job(&sample_origin);
    batch_add(&batch, &job);
    direct_write();
    if (state == STATE_CLOSED)
        database_close(&database);
    copy_file("");
    if (state != STATE_CLOSED)
        copy_file("-wal");
    if (state == STATE_KILLED)
        copy_file("-shm");
    database_close(&database);
    return test_scratch_path(COPY);
}

START_TEST(a_file_is_read_and_left_as_it_was)
{
    char before[512];
    char after[512];
    struct path folder = make_copy((enum state)_i);
    describe(folder.text, before, sizeof before);
    assert_succeeds(count_jobs(folder.text) == 1);
    describe(folder.text, after, sizeof after);
    ck_assert_str_eq(after, before);
}
END_TEST

START_TEST(the_folder_need_not_be_writable)
{
    struct path folder = make_copy((enum state)_i);
    bool is_root = getuid() == 0;
    ck_assert_int_eq(chmod(folder.text, 0555), 0);
    if (is_root) {
        /* The scratch folder and its parent are this program's own. */
        ck_assert_int_eq(chmod(test_scratch_path(".").text, 0711), 0);
        ck_assert_int_eq(chmod(test_scratch_path("..").text, 0711), 0);
        ck_assert_int_eq(seteuid(NOBODY), 0);
    }
    size_t count = count_jobs(folder.text);
    ck_assert(!is_root || seteuid(0) == 0);
    ck_assert_int_eq(chmod(folder.text, 0755), 0);
    assert_succeeds(count == 1);
}
END_TEST

START_TEST(each_refusal_says_which_it_is)
{
    struct path path = test_scratch_path("absent");
    assert_fails(history_open(path.text, &failure), SYSTEM, "No such file");
    ck_assert_int_eq(mkfifo(path.text, 0600), 0);
    assert_fails(history_open(path.text, &failure), INVALID_ARGUMENT, "not a regular file");
    path = test_write_file("empty", "", 0);
    assert_fails(history_open(path.text, &failure), NOT_FOUND, "empty");
    path = test_write_file("text", "hello, world", 12);
    assert_fails(history_open(path.text, &failure), SYSTEM, "not a database of xpud");
    outside_query("PRAGMA user_version = 1000");
    assert_fails(history_open(database.path, &failure), UNSUPPORTED, "format 1000, from a newer");
    outside_query("PRAGMA application_id = 5");
    assert_fails(history_open(database.path, &failure), SYSTEM, "not a database of xpud");
}
END_TEST

START_TEST(a_forged_file_takes_neither_endless_time_nor_memory)
{
    struct job_record job = sample_job(&sample_origin);
    batch_add(&batch, &job);
    direct_write();
    outside_query("UPDATE kernels SET name = hex(zeroblob(10000))");
    ck_assert_uint_eq(strlen(direct_list(NULL)->jobs[0]->kernel), LIMIT_KERNEL_NAME_BYTES);
    outside_query("UPDATE kernels SET name = hex(zeroblob(100000))");
    assert_fails(count_jobs(database.path), SYSTEM, "too big");
    outside_query("ALTER TABLE job_rows RENAME TO a; CREATE VIEW job_rows AS SELECT * FROM a");
    assert_fails(count_jobs(database.path), SYSTEM, "view \"job_rows\" prohibited");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("opening");
    TCase *tcase = direct_case(suite, "opening");
    tcase_add_loop_test(tcase, a_file_is_read_and_left_as_it_was, 0, STATE_COUNT);
    tcase_add_loop_test(tcase, the_folder_need_not_be_writable, 0, STATE_COUNT);
    tcase_add_test(tcase, each_refusal_says_which_it_is);
    tcase_add_test(tcase, a_forged_file_takes_neither_endless_time_nor_memory);
    return suite;
}
