#include "tests/support/test.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "proto/base/file.h"
#include "proto/base/prefix.h"
#include "proto/base/util.h"

#define TEST_TIMEOUT_S 120

/* Short and under /tmp, because a socket's path has to fit in 108 bytes. */
static char scratch_root[] = "/tmp/xpud-test-XXXXXX";
static int fds_before;
static int skipped;
static int *skipped_while_running; /* shared with the tests' processes; NULL before they start */

int test_count_fds(int pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    DIR *folder = opendir(path);
    ck_assert_ptr_nonnull(folder);
    int count = 0;
    for (struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

bool test_has_thread(const char *name)
{
    glob_t names;
    ck_assert_int_eq(glob("/proc/self/task/*/comm", 0, NULL, &names), 0);
    bool found = false;
    for (size_t i = 0; i < names.gl_pathc; i++) {
        struct failure failure;
        struct blob line;
        if (file_read(names.gl_pathv[i], 64, &line, &failure)) {
            char *text = (char *)line.data;
            text[strcspn(text, "\n")] = '\0';
            found |= strcmp(text, name) == 0;
            blob_fini(&line);
        }
    }
    globfree(&names);
    return found;
}

static void note_fds(void)
{
    fds_before = test_count_fds(getpid());
}

void test_allow_open_fd(void)
{
    fds_before++;
}

static void compare_fds(void)
{
    ck_assert_msg(test_count_fds(getpid()) == fds_before, "the test left a descriptor open");
}

TCase *test_case(Suite *suite, const char *name)
{
    TCase *tcase = tcase_create(name);
    tcase_set_timeout(tcase, TEST_TIMEOUT_S);
    tcase_add_checked_fixture(tcase, note_fds, compare_fds);
    suite_add_tcase(suite, tcase);
    return tcase;
}

void test_skip(const char *name, const char *reason)
{
    printf("skipped %s: %s\n", name, reason);
    fflush(stdout);
    if (skipped_while_running)
        ++*skipped_while_running;
    else
        skipped++;
}

struct path test_build_path(const char *relative)
{
    struct path path;
    struct failure failure;
    if (!prefix_path(relative, path.text, &failure)) {
        fprintf(stderr, "%s\n", failure.message);
        abort();
    }
    return path;
}

struct path test_scratch_path(const char *name)
{
    struct path path;
    struct failure failure;
    snprintf(path.text, sizeof path.text, "%s/%d/%s", scratch_root, getpid(), name);
    char *last_slash = strrchr(path.text, '/');
    *last_slash = '\0';
    assert_succeeds(file_make_folders(path.text, &failure));
    *last_slash = '/';
    return path;
}

struct path test_write_file(const char *name, const void *data, size_t size)
{
    struct failure failure;
    struct path path = test_scratch_path(name);
    int fd = open(path.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    ck_assert_int_ge(fd, 0);
    assert_succeeds(file_write_fd(fd, data, size, &failure));
    close(fd);
    return path;
}

struct path test_write_text(const char *name, const char *text)
{
    return test_write_file(name, text, strlen(text));
}

/* At an exec root regains what is in its bounding set, or inheritable as it is in a container. */
void test_obey_file_modes(void)
{
    static const int overrides[] = {CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH};
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {0};
    ck_assert_int_eq(syscall(SYS_capget, &header, sets), 0);
    for (size_t i = 0; i < LENGTH(overrides); i++) {
        prctl(PR_CAPBSET_DROP, overrides[i]); /* refused to other users, who regain nothing */
        sets[0].effective &= ~(1U << overrides[i]);
        sets[0].inheritable &= ~(1U << overrides[i]);
    }
    ck_assert_int_eq(syscall(SYS_capset, &header, sets), 0);
}

int main(void)
{
    int *counter =
        mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (counter == MAP_FAILED || !mkdtemp(scratch_root)) {
        perror("cannot set the tests up");
        return 1;
    }
    SRunner *runner = srunner_create(test_suite());
    skipped_while_running = counter;
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    int passed = MAX(srunner_ntests_run(runner) - failed - *counter, 0);
    printf("result: %d passed, %d failed, %d skipped\n", passed, failed, skipped + *counter);
    srunner_free(runner);
    file_remove_tree(scratch_root);
    return failed ? 1 : 0;
}
