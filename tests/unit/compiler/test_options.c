/* The options that a client may give the compiler. */
#include "daemon/compiler/frontend/options.h"

#include "proto/base/util.h"
#include "tests/support/test.h"

START_TEST(joins_options_to_their_values)
{
    char *words[] = {
        "-D", "A=b c", "-UB", "-I", "-", "-I@x", "-cl-std=CL3.0", "-cl-opt-disable", "-Werror"};
    const char *expected[] = {"-DA=b c", "-UB", "-I./-", "-I@x", "-Werror"};
    struct build_options options;
    struct failure failure;
    assert_succeeds(options_parse(words, LENGTH(words), &options, &failure));
    ck_assert_uint_eq(options.count, LENGTH(expected));
    for (size_t i = 0; i < LENGTH(expected); i++)
        ck_assert_str_eq(options.words[i], expected[i]);
    ck_assert_str_eq(options.standard, "-cl-std=CL3.0");
    options_fini(&options);
}
END_TEST

static char *const bad_options[] = {"-Xclang",       "-o",           "-include", "@file",
                                    "-O3",           "-D",           "other.cl", "-Wall",
                                    "-cl-std=CLC++", "-cl-ext=+all", "-"};

START_TEST(names_a_bad_option)
{
    struct build_options options;
    struct failure failure;
    assert_fails(options_parse(&bad_options[_i], 1, &options, &failure), INVALID_ARGUMENT,
                 bad_options[_i]);
    options_fini(&options);
}
END_TEST

START_TEST(limits_the_options)
{
    char *words[OPTIONS_LIMIT + 1];
    for (size_t i = 0; i < LENGTH(words); i++)
        words[i] = "-w";
    struct build_options options;
    struct failure failure;
    assert_succeeds(options_parse(words, OPTIONS_LIMIT, &options, &failure));
    options_fini(&options);
    assert_fails(options_parse(words, LENGTH(words), &options, &failure), LIMIT, "1024 options");
    options_fini(&options);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("options");
    TCase *tcase = test_case(suite, "options");
    tcase_add_test(tcase, joins_options_to_their_values);
    tcase_add_loop_test(tcase, names_a_bad_option, 0, LENGTH(bad_options));
    tcase_add_test(tcase, limits_the_options);
    return suite;
}
