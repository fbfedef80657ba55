/* Finding and running tools, with shell scripts in their place. */
#include "tests/unit/compiler/fixture.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/tools/tool.h"
#include "proto/base/util.h"
#include "proto/limits.h"

static bool run_script(const char *body, const struct blob *input, struct tool_result *result,
                       struct failure *failure)
{
    char script[256];
    int size = snprintf(script, sizeof script, "#!/bin/sh\n%s\n", body);
    write_program("bin/fake", script, (size_t)size);
    setenv("XPUD_TOOL_PATH", test_scratch_path("bin/").text, 1);
    const char *const argv[] = {"fake", "two words", NULL};
    return tool_run(&(struct tool_call){.argv = argv, .input = input, .folder = "/"}, result,
                    failure);
}

START_TEST(names_the_missing_package)
{
    char path[PATH_MAX];
    struct failure failure;
    setenv("XPUD_TOOL_PATH", "", 1);
    assert_fails(tool_find(TOOL_CLANG, path, &failure), UNSUPPORTED, "package " TOOL_CLANG);
    assert_fails(tool_find(TOOL_LIBCLC, path, &failure), UNSUPPORTED,
                 "package " WITH_LLVM_VERSION("libclc"));
}
END_TEST

START_TEST(searches_a_list_in_order)
{
    test_write_file("plain/" TOOL_CLANG, "", 0);
    write_program("first/" TOOL_CLANG, "", 0);
    write_program("second/" TOOL_CLANG, "", 0);
    ck_assert_int_eq(chdir(test_scratch_path("").text), 0);
    setenv("XPUD_TOOL_PATH", ":absent:plain:first:second", 1);
    char path[PATH_MAX];
    struct failure failure;
    assert_succeeds(tool_find(TOOL_CLANG, path, &failure));
    ck_assert_int_eq(path[0], '/');
    assert_contains(path, "/first/" TOOL_CLANG);
}
END_TEST

START_TEST(passes_more_than_a_pipe_holds)
{
    struct blob input = {malloc(1 << 20), 1 << 20};
    ck_assert_ptr_nonnull(input.data);
    for (size_t i = 0; i < input.size; i++)
        input.data[i] = (uint8_t)(i % 251);
    struct tool_result result;
    struct failure failure;
    assert_succeeds(run_script("cat; echo \"$1 in $(pwd)\" >&2", &input, &result, &failure));
    ck_assert_uint_eq(result.output.size, input.size);
    ck_assert_int_eq(memcmp(result.output.data, input.data, input.size), 0);
    ck_assert_str_eq((char *)result.log.data, "two words in /\n");
    tool_result_fini(&result);
    blob_fini(&input);
}
END_TEST

START_TEST(cuts_a_long_log)
{
    struct tool_result result;
    struct failure failure;
    assert_succeeds(run_script("head -c 3000000 /dev/zero >&2; echo end", NULL, &result, &failure));
    ck_assert_uint_eq(result.log.size, LIMIT_BUILD_LOG_BYTES);
    ck_assert_str_eq((char *)result.output.data, "end\n");
    tool_result_fini(&result);
}
END_TEST

START_TEST(says_how_it_ended)
{
    struct tool_result result;
    struct failure failure;
    assert_fails(run_script("echo why >&2; exit 3", NULL, &result, &failure), BUILD_FAILED,
                 "fake exited with status 3: why");
    tool_result_fini(&result);

    /* The tool must not inherit this. */
    signal(SIGUSR1, SIG_IGN);
    assert_fails(run_script("kill -USR1 $$", NULL, &result, &failure), BUILD_FAILED,
                 "fake was killed by signal");
    ck_assert_int_eq(result.signal, SIGUSR1);
    tool_result_fini(&result);
}
END_TEST

START_TEST(passes_on_no_descriptor)
{
    int fd = fcntl(STDERR_FILENO, F_DUPFD, 40);
    ck_assert_int_eq(fd, 40);
    struct tool_result result;
    struct failure failure;
    assert_succeeds(run_script("test ! -e /proc/$$/fd/40", NULL, &result, &failure));
    tool_result_fini(&result);
    close(fd);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tool");
    TCase *tcase = test_case(suite, "tool");
    tcase_add_test(tcase, names_the_missing_package);
    tcase_add_test(tcase, searches_a_list_in_order);
    tcase_add_test(tcase, passes_more_than_a_pipe_holds);
    tcase_add_test(tcase, cuts_a_long_log);
    tcase_add_test(tcase, says_how_it_ended);
    tcase_add_test(tcase, passes_on_no_descriptor);
    return suite;
}
