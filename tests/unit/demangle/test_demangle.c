/* Readable names for C++ kernels. */
#include "daemon/demangle/demangle.h"

#include <stdio.h>
#include <string.h>

#include "proto/base/util.h"
#include "tests/support/test.h"

#define HASH_BYTES strlen(" @123456")

static struct readable_name readable(const char *symbol)
{
    struct readable_name name;
    ck_assert_msg(demangle_kernel(symbol, &name), "%.200s is not demangled", symbol);
    return name;
}

/* Returns the readable name without the hash that it must have. */
static struct readable_name abridged(const char *symbol)
{
    struct readable_name name = readable(symbol);
    char *hash = name.text + strlen(name.text) - HASH_BYTES;
    ck_assert_msg(strncmp(hash, " @", 2) == 0, "%s has no hash", name.text);
    *hash = '\0';
    return name;
}

START_TEST(other_names_are_left_alone)
{
    const char *names[] = {"", "saxpy", "i", "main", "_Z", "_ZTS", "_Z9short", "_ZTS3sumX", "_Zzz"};
    struct readable_name name;
    for (size_t i = 0; i < LENGTH(names); i++)
        ck_assert_msg(!demangle_kernel(names[i], &name), "%s became %s", names[i], name.text);
}
END_TEST

START_TEST(a_short_name_is_whole)
{
    ck_assert_str_eq(readable("_Z5saxpyifPf").text, "saxpy(int, float, float*)");
    ck_assert_str_eq(readable("_ZTS3sum").text, "sum");
    ck_assert_str_eq(readable("_ZTSZ4mainE3sum").text, "main::sum");
    ck_assert_str_eq(readable("_ZTSN12_GLOBAL__N_14gemmIfLi16EEE").text, "gemm<float, 16>");
    ck_assert_str_eq(readable("_ZTSZ3runvEUlvE0_").text, "run()::{lambda#2}");
    ck_assert_str_eq(readable("_ZTSN4sycl3_V16detail19__pf_kernel_wrapperI3sumEE").text,
                     "sycl::__pf_kernel_wrapper<sum>");
}
END_TEST

START_TEST(a_lambda_is_named_by_its_place)
{
    ck_assert_str_eq(
        abridged("_ZTSZZ5scalePfENKUlRN4sycl3_V17handlerEE_clES3_EUlNS1_2idILi1EEEE_").text,
        "scale()::{lambda#1}::{lambda#1}");
}
END_TEST

START_TEST(sycls_wrappers_keep_only_the_programs_names)
{
    ck_assert_str_eq(readable("_ZTSN4sycl3_V16detail9reduction7MainKrnIZ4mainE14sum_of_squaresLNS2_"
                              "8strategyE1EJPiEEE")
                         .text,
                     "sycl::reduction::MainKrn<main::sum_of_squares> @ca70e2");
    /* sycl::wrap<int, first<int>, std::allocator<integer>, first<int>> */
    ck_assert_str_eq(abridged("_ZTSN4sycl3_V14wrapIi5firstIiESaI7integerES3_EE").text,
                     "sycl::wrap<first<int>, integer>");
    ck_assert_str_eq(readable("_ZTSN4sycl3_V14wrapIiEE").text, "sycl::wrap<int>");
}
END_TEST

START_TEST(kernels_that_differ_in_what_is_left_out_stay_apart)
{
    const char *of_int = "_ZTSZ3runvEUliE_";
    const char *of_float = "_ZTSZ3runvEUlfE_";
    ck_assert_str_eq(abridged(of_int).text, abridged(of_float).text);
    ck_assert_str_ne(readable(of_int).text, readable(of_float).text);
}
END_TEST

START_TEST(the_longest_name_is_cut_and_a_longer_one_refused)
{
    char symbol[LIMIT_KERNEL_NAME_BYTES + 2] = "_Z1f";
    memset(symbol + 4, 'i', LIMIT_KERNEL_NAME_BYTES - 4);
    struct readable_name name;
    symbol[900] = '\0';
    ck_assert_uint_eq(strlen(readable(symbol).text), LIMIT_READABLE_NAME_BYTES);
    assert_contains(readable(symbol).text, "f(int, int, ");
    assert_contains(readable(symbol).text, "... @");

    int start = sprintf(symbol, "_ZTS%d", LIMIT_KERNEL_NAME_BYTES - 8);
    memset(symbol + start, 'x', LIMIT_KERNEL_NAME_BYTES - 8);
    assert_contains(readable(symbol).text, "xxx... @");
    sprintf(symbol, "_ZTS%d", LIMIT_KERNEL_NAME_BYTES - 7);
    memset(symbol + start, 'x', LIMIT_KERNEL_NAME_BYTES - 7);
    ck_assert(!demangle_kernel(symbol, &name));
}
END_TEST

/* Each parameter is a pair of the one before, so the whole text would take over 100 GB. */
START_TEST(a_name_that_doubles_again_and_again_is_cut)
{
    char symbol[1024] = "_Z1f1pIiiE";
    for (const char *id = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *id; id++)
        sprintf(symbol + strlen(symbol), "S_IS%c_S%c_E", *id, *id);
    assert_contains(abridged(symbol).text, "f(p<int, int>, p<p<int, int>, p<int, int> >, ");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("demangle");
    TCase *tcase = test_case(suite, "demangle");
    tcase_add_test(tcase, other_names_are_left_alone);
    tcase_add_test(tcase, a_short_name_is_whole);
    tcase_add_test(tcase, a_lambda_is_named_by_its_place);
    tcase_add_test(tcase, sycls_wrappers_keep_only_the_programs_names);
    tcase_add_test(tcase, kernels_that_differ_in_what_is_left_out_stay_apart);
    tcase_add_test(tcase, the_longest_name_is_cut_and_a_longer_one_refused);
    tcase_add_test(tcase, a_name_that_doubles_again_and_again_is_cut);
    return suite;
}
