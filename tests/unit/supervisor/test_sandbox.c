/*
 * What a confined child can reach, and how its end is reported. The child is this program, run as
 * a probe that tries one thing on what the test has set up, and exits with 0 if that worked.
 */
#include "tests/support/test.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/keyctl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "daemon/supervisor/options.h"
#include "daemon/supervisor/process/child.h"
#include "daemon/supervisor/sandbox/files.h"
#include "proto/base/file.h"
#include "proto/base/util.h"

#define PROBE_PROGRAM "tests/unit/supervisor/test_sandbox"
#define EXIT_REFUSED 10
#define EXIT_TIDIED 11
#define PROBE_FD 3

/* ---- The probe ---- */

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static struct sockaddr_un unix_address(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    if (path[0] == '@')
        address.sun_path[0] = '\0';
    return address;
}

static struct sockaddr_in loopback_address(int port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static bool connects(int family, const void *address, socklen_t size)
{
    int fd = socket(family, SOCK_STREAM, 0);
    return fd >= 0 && connect(fd, address, size) == 0;
}

static void tidy_up(UNUSED int signal_number)
{
    _exit(EXIT_TIDIED);
}

/* Says that it is ready, and stays. With a helper, that one leaves the process group. */
static _Noreturn void stay(bool with_helper)
{
    signal(SIGTERM, tidy_up);
    if (with_helper && fork() == 0)
        setsid();
    else if (write(PROBE_FD, "", 1) != 1)
        _exit(EXIT_FAILURE);
    alarm(60);
    for (;;)
        pause();
}

static bool has_capabilities(void)
{
    struct blob status;
    struct failure failure;
    return !file_read("/proc/self/status", 1 << 16, &status, &failure) ||
           !strstr((char *)status.data, "CapPrm:\t0000000000000000");
}

static bool attempt(const char *action, const char *object)
{
    const struct sockaddr_un local = unix_address(object);
    const struct sockaddr_in loopback = loopback_address(number(object));
    struct statvfs space;
    if (strcmp(action, "read") == 0)
        return open(object, O_RDONLY) >= 0;
    if (strcmp(action, "create") == 0)
        return open(object, O_WRONLY | O_CREAT | O_EXCL, 0600) >= 0;
    if (strcmp(action, "create-set-id") == 0)
        return open(object, O_WRONLY | O_CREAT | O_EXCL, S_ISUID | 0600) >= 0;
    if (strcmp(action, "may-write") == 0)
        return access(object, W_OK) == 0;
    if (strcmp(action, "chmod") == 0)
        return chmod(object, 0700) == 0;
    if (strcmp(action, "small") == 0)
        return statvfs(object, &space) == 0 && space.f_blocks * space.f_frsize <= 1U << 30;
    if (strcmp(action, "unix") == 0)
        return connects(AF_UNIX, &local, sizeof local);
    if (strcmp(action, "tcp") == 0)
        return connects(AF_INET, &loopback, sizeof loopback);
    if (strcmp(action, "signal") == 0)
        return kill(number(object), 0) == 0;
    if (strcmp(action, "trace") == 0)
        return ptrace(PTRACE_SEIZE, number(object), NULL, NULL) == 0;
    if (strcmp(action, "user-namespace") == 0)
        return unshare(CLONE_NEWUSER) == 0;
    if (strcmp(action, "keyring") == 0)
        return syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_THREAD_KEYRING, 1) >= 0;
    if (strcmp(action, "capabilities") == 0)
        return has_capabilities();
    if (strcmp(action, "pipe") == 0)
        return lseek(number(object), 0, SEEK_CUR) < 0 && !isatty(number(object));
    if (strcmp(action, "raise") == 0)
        return signal(number(object), SIG_DFL) != SIG_ERR && raise(number(object)) == 0;
    if (strcmp(action, "exit") == 0)
        _exit(number(object));
    stay(strcmp(object, "with-helper") == 0);
}

__attribute__((constructor)) static void probe(int argc, char **argv)
{
    if (argc != 4 || strcmp(argv[1], "--probe") != 0)
        return;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    _exit(attempt(argv[2], argv[3]) ? EXIT_SUCCESS : EXIT_REFUSED);
}

/* ---- Running it ---- */

static uv_loop_t loop;
static struct options options;
static const struct sandbox_hidden_paths hidden = {
    options.state_dir, options.socket_path, options.container_socket_path, options.config_path};
static struct sandbox *sandbox;
static struct path cache;
static struct child_exit last_exit;

/* A NULL state folder is one in the scratch folder. */
static void confine(const char *state_dir)
{
    struct failure failure;
    snprintf(options.state_dir, PATH_MAX, "%s",
             state_dir ? state_dir : test_scratch_path("state").text);
    snprintf(options.socket_path, PATH_MAX, "%s", test_scratch_path("run/xpud.sock").text);
    snprintf(options.config_path, PATH_MAX, "%s", test_scratch_path("xpud.conf").text);
    snprintf(cache.text, PATH_MAX, "%s/cache/uid-1", options.state_dir);
    assert_succeeds(file_make_folders(cache.text, &failure));
    sandbox_free(sandbox);
    assert_succeeds(sandbox = sandbox_new(&hidden, &failure));
}

static void set_up(void)
{
    ck_assert_int_eq(uv_loop_init(&loop), 0);
    confine(NULL);
}

static void tear_down(void)
{
    sandbox_free(sandbox);
    sandbox = NULL;
    ck_assert_int_eq(uv_loop_close(&loop), 0);
}

static void on_exited(UNUSED void *owner, const struct child_exit *exit)
{
    last_exit = *exit;
}

static struct child *start(const struct sandbox *in, const char *action, const char *object, int fd)
{
    struct failure failure;
    const struct child_spec spec = {
        .program = PROBE_PROGRAM,
        .args = (const char *[]){"--probe", action, object, NULL},
        .fds = &fd,
        .fd_count = fd >= 0,
        .confinement = {in, driver_find("cpu", &failure), .cache_dir = cache.text},
        .exited = on_exited,
    };
    last_exit = (struct child_exit){0};
    struct child *child = child_spawn(&loop, &spec, &failure);
    ck_assert_msg(child, "%s", failure.message);
    return child;
}

static const char *wait_for_exit(void)
{
    uv_run(&loop, UV_RUN_DEFAULT);
    return last_exit.text;
}

static bool can(const struct sandbox *in, const char *action, const char *object)
{
    start(in, action, object, -1);
    wait_for_exit();
    if (!last_exit.success)
        ck_assert_str_eq(last_exit.text, "exited with status 10");
    return last_exit.success;
}

static void assert_only_unconfined(const char *action, const char *object)
{
    ck_assert_msg(!can(sandbox, action, object), "confined, it can %s %s", action, object);
    ck_assert_msg(can(NULL, action, object), "unconfined, it cannot %s %s", action, object);
}

static struct path decimal(int value)
{
    struct path text;
    snprintf(text.text, sizeof text.text, "%d", value);
    return text;
}

/* `watch` reaches its end when the probe and any helper of it are gone. */
static struct child *start_staying(const char *how, int *watch)
{
    int ends[2];
    char byte;
    ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
    struct child *child = start(sandbox, "stay", how, ends[1]);
    close(ends[1]);
    ck_assert_int_eq(read(ends[0], &byte, 1), 1);
    while (child_pid(child) == 0)
        uv_run(&loop, UV_RUN_ONCE);
    *watch = ends[0];
    return child;
}

static void assert_gone(int watch)
{
    char byte;
    ck_assert_int_eq(fcntl(watch, F_SETFL, O_NONBLOCK), 0);
    ck_assert_int_eq(read(watch, &byte, 1), 0);
    close(watch);
}

/* ---- What it can reach ---- */

/* The second time, all of it lies in a folder that the child does see. */
START_TEST(the_daemons_files_and_other_caches_are_out_of_sight)
{
    if (_i == 1) {
        setenv("LD_LIBRARY_PATH", test_scratch_path("").text, 1);
        confine(NULL);
        ck_assert(can(sandbox, "read", test_write_file("libdriver.so", "x", 1).text));
        ck_assert(!can(sandbox, "create", test_scratch_path("new").text));
        ck_assert(!can(sandbox, "create", test_scratch_path("state/new").text));
    }
    assert_only_unconfined("read", test_write_file("xpud.conf", "x", 1).text);
    assert_only_unconfined("read", test_write_file("state/xpud.db", "x", 1).text);
    assert_only_unconfined("read", test_write_file("state/cache/uid-2/module", "x", 1).text);
    ck_assert(can(sandbox, "read", test_write_file("state/cache/uid-1/module", "x", 1).text));
}
END_TEST

START_TEST(a_users_file_is_out_of_sight_even_through_a_link_in_the_cache)
{
    struct path notes = test_write_file("home/notes", "x", 1);
    struct path link = test_scratch_path("state/cache/uid-1/link");
    ck_assert_int_eq(symlink(notes.text, link.text), 0);
    assert_only_unconfined("read", notes.text);
    assert_only_unconfined("read", link.text);
}
END_TEST

START_TEST(a_relative_state_folder_with_a_linked_cache_works)
{
    struct path other = test_write_file("elsewhere/uid-2/module", "x", 1);
    ck_assert_int_eq(symlink("../elsewhere", test_scratch_path("linked/cache").text), 0);
    ck_assert_int_eq(chdir(test_scratch_path("start/").text), 0);
    confine("../linked");
    ck_assert(can(sandbox, "create", "../linked/cache/uid-1/new"));
    ck_assert_int_eq(access(test_scratch_path("elsewhere/uid-1/new").text, F_OK), 0);
    assert_only_unconfined("read", other.text);
}
END_TEST

START_TEST(only_the_cache_and_a_private_tmp_are_writable)
{
    static const char *const shut[] = {"/",
                                       "/dev",
                                       "/usr/lib",
                                       "/sys/devices/system/cpu",
                                       "/proc/sys/kernel/core_pattern",
                                       "/proc/sysrq-trigger",
                                       "/proc/irq/default_smp_affinity"};
    for (size_t i = 0; i < LENGTH(shut); i++)
        ck_assert_msg(!can(sandbox, "may-write", shut[i]), "%s is writable", shut[i]);
    ck_assert(!can(sandbox, "may-write", test_build_path("libexec/xpud").text));
    ck_assert(can(sandbox, "create", test_scratch_path("state/cache/uid-1/new").text));

    struct path temporary = test_scratch_path("temporary");
    ck_assert(can(sandbox, "create", temporary.text));
    ck_assert_int_ne(access(temporary.text, F_OK), 0);
    ck_assert(can(sandbox, "small", "/tmp"));
}
END_TEST

/* Missing, read-only, and a file in its place. */
START_TEST(it_starts_with_a_cache_that_it_cannot_use)
{
    ck_assert_int_eq(_i == 1 ? chmod(cache.text, 0500) : rmdir(cache.text), 0);
    if (_i == 2)
        test_write_text("state/cache/uid-1", "");
    ck_assert(can(sandbox, "create", "/tmp/new"));
}
END_TEST

START_TEST(it_has_no_privilege_and_cannot_leave_any_behind)
{
    ck_assert(!can(sandbox, "capabilities", ""));
    assert_only_unconfined("chmod", cache.text);
    assert_only_unconfined("create-set-id", test_scratch_path("state/cache/uid-1/new").text);
}
END_TEST

static const char *const kernel_features[] = {"user-namespace", "keyring"};

START_TEST(it_cannot_use_kernel_features_that_others_can)
{
    const char *feature = kernel_features[_i];
    ck_assert_msg(!can(sandbox, feature, ""), "confined, it can use a %s", feature);
    if (!can(NULL, feature, ""))
        test_skip(feature, "this machine refuses it outside the sandbox too");
}
END_TEST

START_TEST(it_holds_neither_the_log_nor_a_stray_descriptor)
{
    int stray = open(test_write_file("stray", "x", 1).text, O_RDONLY);
    ck_assert_int_eq(dup2(stray, 100), 100);
    assert_only_unconfined("read", "/proc/self/fd/100");
    ck_assert(can(sandbox, "pipe", "2"));
    ck_assert(!can(sandbox, "read", "/proc/1/fd/0"));
    close(stray);
    close(100);
}
END_TEST

static int listen_at(int family, const void *address, socklen_t size)
{
    int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(bind(fd, address, size), 0);
    ck_assert_int_eq(listen(fd, 4), 0);
    return fd;
}

START_TEST(it_cannot_connect_to_loopback)
{
    struct sockaddr_in address = loopback_address(0);
    int fd = listen_at(AF_INET, &address, sizeof address);
    ck_assert_int_eq(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    assert_only_unconfined("tcp", decimal(ntohs(address.sin_port)).text);
    close(fd);
}
END_TEST

/* The socket as a file, as a file in a folder that the child sees, and as an abstract name. */
START_TEST(it_cannot_connect_to_a_unix_socket)
{
    if (_i == 1) {
        setenv("XPUD_TOOL_PATH", test_scratch_path("run").text, 1);
        confine(NULL);
    }
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s%s", _i == 2 ? "@" : "", options.socket_path);
    const struct sockaddr_un address = unix_address(name);
    int fd = listen_at(AF_UNIX, &address, sizeof address);
    assert_only_unconfined("unix", name);
    close(fd);
}
END_TEST

START_TEST(it_cannot_signal_or_trace_its_supervisor_or_a_sibling)
{
    prctl(PR_SET_PTRACER, getpid()); /* or Yama would stop the unconfined probe too */
    assert_only_unconfined("signal", decimal(getpid()).text);
    assert_only_unconfined("trace", decimal(getpid()).text);

    int watch;
    struct child *sibling = start_staying("", &watch);
    start(sandbox, "signal", decimal(child_pid(sibling)).text, -1);
    while (!last_exit.text[0])
        uv_run(&loop, UV_RUN_ONCE);
    ck_assert_str_eq(last_exit.text, "exited with status 10");
    child_kill(sibling);
    wait_for_exit();
    assert_gone(watch);
}
END_TEST

/* ---- How it ends ---- */

START_TEST(a_signal_is_told_from_an_exit_status)
{
    start(sandbox, "raise", decimal(SIGSEGV).text, -1);
    assert_contains(wait_for_exit(), "was killed by SIGSEGV");
    ck_assert_int_eq(last_exit.signal, SIGSEGV);
    start(sandbox, "exit", decimal(128 + SIGSEGV).text, -1);
    ck_assert_str_eq(wait_for_exit(), "exited with status 139");
    ck_assert_int_eq(last_exit.signal, 0);
}
END_TEST

static int parent_of(int pid)
{
    char path[64];
    struct blob status;
    struct failure failure;
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    assert_succeeds(file_read(path, 1 << 16, &status, &failure));
    int parent = number(strstr((char *)status.data, "PPid:") + strlen("PPid:"));
    blob_fini(&status);
    return parent;
}

/* The program, the sandbox's first process, and bubblewrap. */
START_TEST(a_kill_from_outside_ends_all_of_it)
{
    int watch;
    int victim = child_pid(start_staying("with-helper", &watch));
    for (int i = 0; i < _i; i++)
        victim = parent_of(victim);
    ck_assert_int_ne(victim, getpid());
    ck_assert_int_eq(kill(victim, SIGKILL), 0);
    assert_contains(wait_for_exit(), "was killed by SIGKILL");
    assert_gone(watch);
}
END_TEST

START_TEST(child_kill_ends_all_of_it_even_as_it_starts)
{
    int watch;
    child_kill(start_staying("with-helper", &watch));
    assert_contains(wait_for_exit(), "was killed by SIGKILL");
    assert_gone(watch);

    int ends[2];
    ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
    child_kill(start(sandbox, "stay", "", ends[1]));
    assert_contains(wait_for_exit(), "was killed by SIGKILL");
    close(ends[0]);
    close(ends[1]);
}
END_TEST

START_TEST(child_terminate_and_child_pid_reach_the_program)
{
    int watch;
    child_terminate(start_staying("", &watch));
    ck_assert_str_eq(wait_for_exit(), "exited with status 11");
    assert_gone(watch);

    ck_assert_int_eq(kill(child_pid(start_staying("", &watch)), SIGTERM), 0);
    ck_assert_str_eq(wait_for_exit(), "exited with status 11");
    assert_gone(watch);
}
END_TEST

START_TEST(without_bubblewrap_it_says_what_to_install)
{
    struct failure failure;
    setenv("PATH", test_scratch_path("").text, 1);
    assert_fails(sandbox_new(&hidden, &failure), UNSUPPORTED, "install the package bubblewrap");
}
END_TEST

START_TEST(a_bubblewrap_that_fails_is_quoted)
{
    static const char script[] = "#!/bin/sh\necho 'bwrap: not today' >&2\nexit 1\n";
    struct failure failure;
    ck_assert_int_eq(chmod(test_write_text("bwrap", script).text, 0700), 0);
    setenv("PATH", test_scratch_path("").text, 1);
    assert_fails(sandbox_new(&hidden, &failure), UNSUPPORTED, "(bwrap: not today): it must be");
}
END_TEST

static void add_confined_tests(Suite *suite)
{
    TCase *tcase = test_case(suite, "confined");
    tcase_add_checked_fixture(tcase, set_up, tear_down);
    tcase_add_loop_test(tcase, the_daemons_files_and_other_caches_are_out_of_sight, 0, 2);
    tcase_add_test(tcase, a_users_file_is_out_of_sight_even_through_a_link_in_the_cache);
    tcase_add_test(tcase, a_relative_state_folder_with_a_linked_cache_works);
    tcase_add_test(tcase, only_the_cache_and_a_private_tmp_are_writable);
    tcase_add_loop_test(tcase, it_starts_with_a_cache_that_it_cannot_use, 0, 3);
    tcase_add_test(tcase, it_has_no_privilege_and_cannot_leave_any_behind);
    tcase_add_loop_test(tcase, it_cannot_use_kernel_features_that_others_can, 0,
                        LENGTH(kernel_features));
    tcase_add_test(tcase, it_holds_neither_the_log_nor_a_stray_descriptor);
    tcase_add_test(tcase, it_cannot_connect_to_loopback);
    tcase_add_loop_test(tcase, it_cannot_connect_to_a_unix_socket, 0, 3);
    tcase_add_test(tcase, it_cannot_signal_or_trace_its_supervisor_or_a_sibling);
    tcase_add_test(tcase, a_signal_is_told_from_an_exit_status);
    tcase_add_loop_test(tcase, a_kill_from_outside_ends_all_of_it, 0, 3);
    tcase_add_test(tcase, child_kill_ends_all_of_it_even_as_it_starts);
    tcase_add_test(tcase, child_terminate_and_child_pid_reach_the_program);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("sandbox");

    /* libuv keeps a pipe from its first loop on, which would look like a test's leak. */
    if (uv_loop_init(&loop) == 0)
        uv_loop_close(&loop);

    if (access(test_build_path(PACKED_BWRAP).text, F_OK) == 0) {
        test_skip("without_bubblewrap", "a packed build has its own");
    } else {
        TCase *tcase = test_case(suite, "without_bubblewrap");
        tcase_add_test(tcase, without_bubblewrap_it_says_what_to_install);
        tcase_add_test(tcase, a_bubblewrap_that_fails_is_quoted);
    }
    struct failure failure;
    struct sandbox *tested = sandbox_new(&hidden, &failure);
    if (tested)
        add_confined_tests(suite);
    else
        test_skip("confined", failure.message);
    sandbox_free(tested);
    return suite;
}
