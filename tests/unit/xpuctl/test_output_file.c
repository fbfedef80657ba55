/* Output files, which change together or not at all. */
#include "client/xpuctl/output/output_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "proto/base/file.h"
#include "proto/base/util.h"
#include "tests/support/test.h"

#define NOBODY 65534

static struct failure failure;
static struct output_set set;

static void enter_scratch(void)
{
    test_write_file("old", "old", 3);
    ck_assert_int_eq(chdir(test_scratch_path(".").text), 0);
}

static void clean_up(void)
{
    output_set_fini(&set);
}

static int count_files(void)
{
    DIR *folder = opendir(".");
    ck_assert_ptr_nonnull(folder);
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count - 2;
}

static void assert_holds(const char *name, const char *expected)
{
    struct blob content;
    assert_succeeds(file_read(name, 100, &content, &failure));
    ck_assert_str_eq((const char *)content.data, expected);
    blob_fini(&content);
}

static void stage(const char *name)
{
    struct output_file *file = output_set_add(&set, name, &failure);
    assert_succeeds(file != NULL);
    assert_succeeds(output_file_open(file, &failure));
    assert_succeeds(file_write_fd(file->fd, "new", 3, &failure));
    assert_succeeds(output_file_close(file, &failure));
}

static mode_t mode_of(const char *name)
{
    struct stat info;
    ck_assert_int_eq(lstat(name, &info), 0);
    return info.st_mode;
}

START_TEST(files_change_at_the_commit_and_keep_their_permissions)
{
    umask(027);
    ck_assert_int_eq(chmod("old", 0664), 0);
    stage("old");
    stage("fresh");
    assert_holds("old", "old");
    assert_succeeds(output_set_commit(&set, &failure));
    output_set_fini(&set);
    assert_holds("old", "new");
    assert_holds("fresh", "new");
    ck_assert_int_eq(mode_of("old"), S_IFREG | 0664);
    ck_assert_int_eq(mode_of("fresh"), S_IFREG | 0640);
    ck_assert_int_eq(count_files(), 2);
}
END_TEST

START_TEST(links_are_written_through)
{
    ck_assert(mkdir("sub", 0700) == 0 && symlink("../old", "sub/link") == 0);
    ck_assert(symlink("sub/link", "chain") == 0 && symlink("sub/absent", "dangling") == 0);
    stage("chain");
    stage("dangling");
    assert_succeeds(output_set_commit(&set, &failure));
    assert_holds("old", "new");
    assert_holds("sub/absent", "new");
    ck_assert(S_ISLNK(mode_of("chain")) && S_ISLNK(mode_of("dangling")));
}
END_TEST

static const char *const aliases[][2] = {
    {"old", "./old"}, {"old", "hard"}, {"absent", "sub/../absent"}, {"absent", "soft"}};

START_TEST(one_file_cannot_be_two_outputs)
{
    ck_assert(mkdir("sub", 0700) == 0 && link("old", "hard") == 0);
    ck_assert_int_eq(symlink("absent", "soft"), 0);
    assert_succeeds(output_set_add(&set, aliases[_i][0], &failure) != NULL);
    assert_fails(output_set_add(&set, aliases[_i][1], &failure), INVALID_ARGUMENT, "same file");
}
END_TEST

static const char *const unwritable[][2] = {
    {".", "it is a folder"},     {"pipe", "not a regular file"}, {"absent/x", "No such file"},
    {"absent/", "No such file"}, {"old/x", "Not a directory"},   {"loop", "symbolic links"},
};

START_TEST(what_cannot_be_written_is_refused_at_once)
{
    ck_assert(mkfifo("pipe", 0600) == 0 && symlink("loop", "loop") == 0);
    ck_assert_ptr_null(output_set_add(&set, unwritable[_i][0], &failure));
    assert_contains(failure.message, unwritable[_i][1]);
    ck_assert_int_eq(count_files(), 3);
}
END_TEST

START_TEST(a_read_only_file_is_not_replaced)
{
    ck_assert(chmod(".", 0777) == 0 && chmod("old", 0444) == 0);
    bool is_root = geteuid() == 0;
    ck_assert(!is_root || seteuid(NOBODY) == 0);
    struct output_file *file = output_set_add(&set, "old", &failure);
    ck_assert(!is_root || seteuid(0) == 0);
    assert_fails(file, SYSTEM, "cannot write old: Permission denied");
}
END_TEST

START_TEST(a_commit_that_fails_takes_back_the_earlier_files)
{
    stage("fresh");
    stage("old");
    stage("blocked");
    ck_assert_int_eq(mkdir("blocked", 0700), 0);
    assert_fails(output_set_commit(&set, &failure), INVALID_ARGUMENT, "blocked: it is a folder");
    output_set_fini(&set);
    assert_holds("old", "old");
    ck_assert_int_eq(count_files(), 2);
}
END_TEST

static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};

START_TEST(a_signal_removes_the_temporary_files)
{
    pid_t child = fork();
    if (child == 0) {
        signal(signals[_i], SIG_DFL);
        stage("old");
        stage("fresh");
        if (count_files() == 3)
            raise(signals[_i]);
        _exit(1);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == signals[_i]);
    assert_holds("old", "old");
    ck_assert_int_eq(count_files(), 1);
}
END_TEST

static bool can_exchange_files(void)
{
    char first[] = "/tmp/xpud-test-XXXXXX";
    char second[] = "/tmp/xpud-test-XXXXXX";
    bool can = mkdtemp(first) && mkdtemp(second) &&
               renameat2(AT_FDCWD, first, AT_FDCWD, second, RENAME_EXCHANGE) == 0;
    rmdir(first);
    rmdir(second);
    return can;
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("output_file");
    TCase *tcase = test_case(suite, "output_file");
    tcase_add_checked_fixture(tcase, enter_scratch, clean_up);
    tcase_add_test(tcase, files_change_at_the_commit_and_keep_their_permissions);
    tcase_add_test(tcase, links_are_written_through);
    tcase_add_loop_test(tcase, one_file_cannot_be_two_outputs, 0, LENGTH(aliases));
    tcase_add_loop_test(tcase, what_cannot_be_written_is_refused_at_once, 0, LENGTH(unwritable));
    tcase_add_test(tcase, a_read_only_file_is_not_replaced);
    if (can_exchange_files())
        tcase_add_test(tcase, a_commit_that_fails_takes_back_the_earlier_files);
    else
        test_skip("a_commit_that_fails_takes_back_the_earlier_files", "/tmp cannot exchange files");
    tcase_add_loop_test(tcase, a_signal_removes_the_temporary_files, 0, LENGTH(signals));
    return suite;
}
