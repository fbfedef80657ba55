/* How xpud-compile stops: at its limits, when it is told to, and when its work dies. */
#include "tests/unit/compiler/compiler_run.h"

#include <signal.h>

#include "daemon/compiler/guard.h"
#include "daemon/tools/compile.h"
#include "proto/base/util.h"

/* 16^7 tokens, which clang keeps in memory. */
#define MACRO_BOMB                                   \
    "#define X(a) a a a a a a a a a a a a a a a a\n" \
    "kernel void k(global int *p) { X(X(X(X(X(X(X(++*p;))))))) }\n"

START_TEST(stops_at_the_time_limit)
{
    struct compiler_run run = {0};
    fixture_init_text(&fixture, EMPTY_KERNEL);
    install_stuck_clang();
    assert_fails(run_compiler(&run, ARGS("--bundle", "--time-limit", "0.2")), LIMIT,
                 "time limit of 200");
    run_fini(&run);
}
END_TEST

START_TEST(stops_at_the_memory_limit)
{
    struct compiler_run run = {0};
    fixture_init_text(&fixture, MACRO_BOMB);
    assert_fails(
        run_compiler(&run, ARGS("--bundle", "--memory-limit", "100M", "--time-limit", "60")), LIMIT,
        "memory limit of 100");
    run_fini(&run);
}
END_TEST

START_TEST(tidies_up_when_told_to_stop)
{
    struct compiler_run run = {0};
    struct blob notice;
    fixture_init_text(&fixture, EMPTY_KERNEL);
    struct path pipe = install_stuck_clang();
    run_start(&run, ARGS("--bundle"));
    assert_succeeds(file_read(pipe.text, 16, &notice, &failure));
    kill(run.pid, SIGTERM);
    assert_fails(run_finish(&run), CANCELLED, "told to stop");
    blob_fini(&notice);
    run_fini(&run);
}
END_TEST

static bool exit_as_a_driver_does(UNUSED void *data)
{
    _exit(0);
}

static bool crash(UNUSED void *data)
{
    return raise(SIGKILL) == 0;
}

START_TEST(reports_work_that_dies)
{
    const struct guard_limits limits = {60 * NS_PER_S, COMPILE_MEMORY_LIMIT_BYTES, NULL};
    assert_fails(guard_run(&limits, exit_as_a_driver_does, NULL, &failure), BUILD_FAILED,
                 "exited with status 0");
    assert_fails(guard_run(&limits, crash, NULL, &failure), BUILD_FAILED, "killed by signal 9");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("program_limits");
    TCase *tcase = test_case(suite, "program_limits");
    tcase_add_test(tcase, reports_work_that_dies);
    if (!have_compiler("the compiler's limits"))
        return suite;
    tcase_add_test(tcase, stops_at_the_time_limit);
    tcase_add_test(tcase, stops_at_the_memory_limit);
    tcase_add_test(tcase, tidies_up_when_told_to_stop);
    return suite;
}
