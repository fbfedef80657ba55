/* Splitting xpuctl's command line into options and operands. */
#include "client/xpuctl/base/options.h"

#include "client/source/source_options.h"
#include "proto/base/util.h"
#include "tests/support/test.h"

static struct failure failure;
static struct cli_options options;

static void assert_words(const char *const *words, size_t count, const char *const *expected)
{
    for (size_t i = 0; i < count; i++)
        ck_assert_pstr_eq(words[i], expected[i]);
    ck_assert_ptr_null(expected[count]);
}

START_TEST(options_stand_anywhere_and_numbers_are_operands)
{
    char *words[] = {"--global", "8",    "run",       "-1",     "--json", "-.5",   "-Inf",
                     "-oout",    "-nan", "--local=2", "-inf,1", "--",     "--help"};
    assert_succeeds(options_init(&options, words, LENGTH(words), &failure));
    ck_assert_str_eq(options.command, "run");
    assert_words(options.operands, options.operand_count,
                 (const char *[]){"-1", "-.5", "-Inf", "-nan", "-inf,1", "--help", NULL});
    ck_assert_str_eq(options.values[OPTION_GLOBAL], "8");
    ck_assert_str_eq(options.values[OPTION_LOCAL], "2");
    ck_assert_str_eq(options.values[OPTION_OUTPUT], "out");
    ck_assert(options.given[OPTION_JSON] && !options.given[OPTION_HELP] && !options.compiler);
    options_fini(&options);
}
END_TEST

START_TEST(compiler_options_reach_the_library_word_for_word)
{
    char *words[] = {"-D", "A='\\n' \"$x\"", "-Inference", "-I", "my files", "-cl-mad-enable"};
    assert_succeeds(options_init(&options, words, LENGTH(words), &failure));
    struct source_options split;
    assert_succeeds(source_options_init(&split, options.compiler, &failure));
    assert_words(
        (const char *const *)split.words, split.count,
        (const char *[]){"-DA='\\n' \"$x\"", "-Inference", "-Imy files", "-cl-mad-enable", NULL});
    source_options_fini(&split);
    options_fini(&options);
}
END_TEST

static const struct {
    char *word;
    const char *cause;
} wrong[] = {
    {"--glob", "no option --glob"},      {"-help", "no option -help"},
    {"--socket", "--socket needs a"},    {"--socket=", "--socket needs a"},
    {"--json=1", "--json takes no val"}, {"-D", "-D needs a"},
};

START_TEST(a_wrong_option_is_named)
{
    assert_fails(options_init(&options, &wrong[_i].word, 1, &failure), INVALID_ARGUMENT,
                 wrong[_i].cause);
    options_fini(&options);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("options");
    TCase *tcase = test_case(suite, "options");
    tcase_add_test(tcase, options_stand_anywhere_and_numbers_are_operands);
    tcase_add_test(tcase, compiler_options_reach_the_library_word_for_word);
    tcase_add_loop_test(tcase, a_wrong_option_is_named, 0, LENGTH(wrong));
    return suite;
}
