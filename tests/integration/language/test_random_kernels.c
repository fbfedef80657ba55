/*
 * Random kernels give what plain C gives. XPUD_TEST_SEED sets the first seed, and XPUD_TEST_SEEDS
 * how many are tried.
 */
#include "tests/integration/language/source.h"

#include <stdlib.h>

#include "tests/integration/language/random_kernel.h"

enum {
    KERNELS_IN_SOURCE = 7
};

static struct random_kernel kernel;

static uint32_t setting(const char *name, uint32_t otherwise)
{
    const char *text = getenv(name);
    return text ? (uint32_t)strtoul(text, NULL, 10) : otherwise;
}

static void check_kernel(void)
{
    struct outcome got = {0};
    struct outcome right = {0};
    const uint32_t *shape = kernel.shape;
    const xpud_range range = {
        3, {shape[0], shape[1], shape[2]}, {GROUPS * shape[0], shape[1], shape[2]}};
    char name[32];
    snprintf(name, sizeof name, "seed_%u", kernel.seed);
    source_run(name, &range, &got, sizeof got);
    random_evaluate(&kernel, &right);
    if (memcmp(&got, &right, sizeof got) == 0)
        return;
    random_print_preamble(stderr);
    random_print_kernel(stderr, &kernel);
    for (size_t i = 0; i < LENGTH(got.hashes); i++)
        ck_assert_msg(got.hashes[i] == right.hashes[i], "%s is wrong for item %zu", name, i);
    ck_abort_msg("%s has wrong counters", name);
}

START_TEST(random_kernels_agree_with_plain_c)
{
    uint32_t first = setting("XPUD_TEST_SEED", 1) + (uint32_t)_i * KERNELS_IN_SOURCE;
    FILE *text = source_begin();
    random_print_preamble(text);
    for (uint32_t i = 0; i < KERNELS_IN_SOURCE; i++) {
        random_kernel_make(&kernel, first + i);
        random_print_kernel(text, &kernel);
    }
    source_finish(text);
    for (uint32_t i = 0; i < KERNELS_IN_SOURCE; i++) {
        random_kernel_make(&kernel, first + i);
        check_kernel();
    }
}
END_TEST

Suite *test_suite(void)
{
    /* By default each of the 7 shapes of a work-group meets each of the 3 sizes of a sub-group. */
    uint32_t seeds = setting("XPUD_TEST_SEEDS", 21);
    int sources = (int)((seeds + KERNELS_IN_SOURCE - 1) / KERNELS_IN_SOURCE);
    TCase *tcase;
    Suite *suite = source_suite("random kernels", &tcase);
    if (tcase)
        tcase_add_loop_test(tcase, random_kernels_agree_with_plain_c, 0, sources);
    return suite;
}
