/* After a few builds, a compiler waits for the tenant's next one, but not for long. */
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/harness/server.h"

static void start(void)
{
    unsetenv("XPUD_TEST_CACHE");
    server_start("");
    session_open(&the, &server);
}

/* The daemon holds a file for the input of each spare compiler. */
static size_t count_spares(void)
{
    char pattern[64];
    glob_t fds;
    snprintf(pattern, sizeof pattern, "/proc/%d/fd/*", server.pid);
    ck_assert_int_eq(glob(pattern, 0, NULL, &fds), 0);
    size_t count = 0;
    for (size_t i = 0; i < fds.gl_pathc; i++) {
        char target[PATH_MAX] = "";
        count += readlink(fds.gl_pathv[i], target, sizeof target - 1) > 0 &&
                 strstr(target, "xpud-compile-source");
    }
    globfree(&fds);
    return count;
}

/* Returns a child of the daemon that was started as a spare compiler, or 0. */
static int find_spare_process(void)
{
    char path[64];
    struct blob children;
    struct failure failure;
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", server.pid, server.pid);
    assert_succeeds(file_read(path, 1 << 20, &children, &failure));
    int found = 0;
    char *rest = (char *)children.data;
    for (int pid; !found && (pid = (int)strtol(rest, &rest, 10)) > 0;) {
        struct blob words;
        snprintf(path, sizeof path, "/proc/%d/cmdline", pid);
        if (file_read(path, 1 << 20, &words, &failure) &&
            memmem(words.data, words.size, "--spare", sizeof "--spare"))
            found = pid;
        blob_fini(&words);
    }
    blob_fini(&children);
    return found;
}

/* Builds and runs a kernel that stores `number`. */
static void build_and_run(int number)
{
    char source[64];
    snprintf(source, sizeof source, "kernel void k(global int *o) { *o = %d; }", number);
    xpud_module *module;
    const xpud_kernel *kernel;
    const xpud_module_options options = {.struct_size = sizeof options};
    assert_ok(xpud_module_load_with(the.context, &(xpud_source){"k.cl", source, strlen(source)},
                                    &options, &module));
    assert_ok(xpud_module_find_kernel(module, "k", &kernel));
    int32_t *out = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *out);
    assert_ok(xpud_launch(the.queue, kernel, RANGE(1), ARGS(xpud_arg_pointer(out)), NULL));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_int_eq(*out, number);
    xpud_module_unload(module);
}

/* It takes a few builds. On a busy machine, the spare's time may be over before the kernel has run.
 */
static int build_until_a_spare_waits(void)
{
    for (int number = 1; number < 8; number++) {
        build_and_run(number);
        int spare = find_spare_process();
        if (spare && count_spares() > 0)
            return spare;
    }
    ck_abort_msg("no spare compiler was started");
    return 0;
}

START_TEST(the_next_build_uses_the_spare_and_a_shutdown_ends_the_next_spare)
{
    start();
    ck_assert_uint_eq(count_spares(), 0);
    int spare = build_until_a_spare_waits();
    build_and_run(100);
    ck_assert_int_lt(kill(spare, 0), 0);
    spare = build_until_a_spare_waits();
    server_stop();
    ck_assert_int_lt(kill(spare, 0), 0);
    session_close(&the);
}
END_TEST

START_TEST(a_reload_or_a_closed_context_ends_the_spare)
{
    start();
    build_until_a_spare_waits();
    kill(server.pid, SIGHUP);
    wait_until(strstr(daemon_log(&server), "reloaded the configuration"));
    ck_assert_uint_eq(count_spares(), 0);

    build_and_run(100);
    session_close(&the);
    message_free(daemon_status(&server));
    ck_assert_uint_eq(count_spares(), 0);
    wait_until(!find_spare_process());
    server_stop();
}
END_TEST

START_TEST(a_spare_that_dies_or_gets_no_job_goes_away)
{
    start();
    kill(build_until_a_spare_waits(), SIGKILL);
    wait_until(count_spares() == 0);
    build_and_run(100);
    wait_until(count_spares() == 0 && !find_spare_process());
    session_close(&the);
    server_stop();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("spare compiler");
    if (!test_has_compiler()) {
        test_skip("spare compilers", "clang is not installed");
        return suite;
    }
    TCase *tcase = test_case(suite, "spare");
    tcase_add_test(tcase, the_next_build_uses_the_spare_and_a_shutdown_ends_the_next_spare);
    tcase_add_test(tcase, a_reload_or_a_closed_context_ends_the_spare);
    tcase_add_test(tcase, a_spare_that_dies_or_gets_no_job_goes_away);
    return suite;
}
