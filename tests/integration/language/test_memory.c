/* Atomic operations of every type, generic pointers, and a group's copies. */
#include "tests/integration/language/source.h"

#include <math.h>

enum {
    GROUP = 64,
    GROUPS = 16,
    ITEMS = GROUP * GROUPS
};

static const xpud_range in_groups = {1, {GROUP}, {ITEMS}};

/* An item's value is `(id - 100) * unit`. Without a sign it is `id + 1`, but item 7 has `unit`. */
static const struct {
    const char *kernel;
    xpud_type type;
    bool has_sign;
    long double unit;
} totals[] = {
    {"totals_int", XPUD_TYPE_I32, true, 1},
    {"totals_uint", XPUD_TYPE_U32, false, 0x1p31},
    {"totals_long", XPUD_TYPE_I64, true, 0x100000001},
    {"totals_ulong", XPUD_TYPE_U64, false, 0x1p63},
    {"totals_float", XPUD_TYPE_F32, true, 0.25},
    {"totals_double", XPUD_TYPE_F64, true, 1 + 0x1p-30},
};

START_TEST(atomic_operations_lose_nothing)
{
    const xpud_device_info *device = xpud_context_device(the.context);
    xpud_type type = totals[_i].type;
    if ((type == XPUD_TYPE_F32 || type == XPUD_TYPE_F64) && device->is_gpu &&
        strcmp(device->backend, "cuda") != 0) {
        test_skip(totals[_i].kernel, "Intel's GPUs are not offered float atomics");
        return;
    }
    source_load_file("memory.cl");
    long double sum = 0, least = INFINITY, most = -INFINITY;
    for (int id = 0; id < ITEMS; id++) {
        long double unit = totals[_i].unit;
        long double x = totals[_i].has_sign ? (id - 100) * unit : id == 7 ? unit : id + 1;
        sum += x;
        least = fminl(least, x);
        most = fmaxl(most, x);
    }
    const long double before[] = {0, sum, 50, 50, 0, 0};
    const long double after[] = {sum, 0, least, most, 4 * GROUPS, sum};
    uint64_t values[LENGTH(before)] = {0};
    for (size_t i = 0; i < LENGTH(before); i++)
        builtin_set(type, values, i, before[i]);
    source_run(totals[_i].kernel, &in_groups, values, sizeof values);
    for (size_t i = 0; i < LENGTH(after); i++)
        ck_assert_ldouble_eq(builtin_get(type, values, i), after[i]);
}
END_TEST

START_TEST(a_release_publishes_plain_stores_to_other_groups)
{
    source_load_file("memory.cl");
    int words[2 + GROUPS] = {0};
    source_run("hand_over", &in_groups, words, sizeof words);
    ck_assert_int_eq(words[1], GROUPS * (GROUPS + 1) / 2);
}
END_TEST

START_TEST(a_generic_pointer_knows_its_memory)
{
    source_load_file("memory.cl");
    const int right[] = {111, 212, 314, 1, 0};
    int words[ITEMS];
    for (int i = 0; i < ITEMS; i++)
        words[i] = i % 5;
    source_run("follow_generic", &in_groups, words, sizeof words);
    for (int i = 0; i < ITEMS; i++)
        ck_assert_int_eq(words[i], right[i % 5]);
}
END_TEST

START_TEST(second_results_go_to_any_memory)
{
    source_load_file("memory.cl");
    float numbers[9] = {-5.25F};
    const float right[9] = {-5.25F, -0.25F, -5, 0.75F, -6, -0.65625F, 3, 0.75F, -3};
    source_run("second_results", RANGE(1), numbers, sizeof numbers);
    for (size_t i = 0; i < LENGTH(right); i++)
        ck_assert_float_eq(numbers[i], right[i]);
}
END_TEST

START_TEST(private_arrays_of_halves_need_no_alignment)
{
    source_load_file("memory.cl");
    float numbers[16];
    for (int i = 0; i < 16; i++)
        numbers[i] = (float)i;
    source_run("halves_in_private", RANGE(1), numbers, sizeof numbers);
    for (int i = 0; i < 16; i++)
        ck_assert_float_eq(numbers[i], i + 2);
}
END_TEST

START_TEST(a_group_copies_with_a_stride)
{
    source_load_file("memory.cl");
    int16_t pairs[300][2];
    for (int i = 0; i < 300; i++) {
        pairs[i][0] = (int16_t)i;
        pairs[i][1] = (int16_t)-i;
    }
    source_run("copy_strided", &(xpud_range){1, {GROUP}, {GROUP}}, pairs, sizeof pairs);
    for (int i = 0; i < 300; i++) {
        ck_assert_int_eq(pairs[i][0], i < 100 ? -3 * i : i);
        ck_assert_int_eq(pairs[i][1], i < 100 ? 3 * i : -i);
    }
}
END_TEST

Suite *test_suite(void)
{
    TCase *tcase;
    Suite *suite = source_suite("memory", &tcase);
    if (!tcase)
        return suite;
    tcase_add_loop_test(tcase, atomic_operations_lose_nothing, 0, LENGTH(totals));
    tcase_add_test(tcase, a_release_publishes_plain_stores_to_other_groups);
    tcase_add_test(tcase, a_generic_pointer_knows_its_memory);
    tcase_add_test(tcase, second_results_go_to_any_memory);
    tcase_add_test(tcase, private_arrays_of_halves_need_no_alignment);
    tcase_add_test(tcase, a_group_copies_with_a_stride);
    return suite;
}
