/* OpenCL C's constants, copies, fences, atomics and math give the same results on every device. */
#include "tests/harness/session.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum {
    GROUP = 64,
    GROUPS = 40,
    ITEMS = GROUP * GROUPS,
};

static const xpud_range in_groups = {1, {GROUP}, {ITEMS}};

static void *zeroed(size_t size)
{
    return memset(session_alloc(&the, XPUD_MEMORY_SHARED, size), 0, size);
}

/* Device memory, because atomics on host memory depend on the bus. */
static void *on_device(const void *shared, size_t size)
{
    void *copy = session_alloc(&the, XPUD_MEMORY_DEVICE, size);
    assert_ok(xpud_copy(the.queue, copy, shared, size, NULL));
    return copy;
}

static void read_back(void *shared, const void *copy, size_t size)
{
    assert_ok(xpud_copy(the.queue, shared, copy, size, NULL));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
}

static int *make_input(void)
{
    int *values = zeroed(ITEMS * sizeof *values);
    for (int i = 0; i < ITEMS; i++)
        values[i] = i * 7 % 1001 - 300;
    return values;
}

static void run_and_unload(xpud_module *module, const char *name, const xpud_range *range,
                           const xpud_arg *args, size_t arg_count)
{
    const xpud_kernel *kernel;
    assert_ok(xpud_module_find_kernel(module, name, &kernel));
    assert_ok(xpud_launch(the.queue, kernel, range, args, arg_count, NULL));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    xpud_module_unload(module);
}

static void run(const char *name, const xpud_range *range, const xpud_arg *args, size_t arg_count)
{
    xpud_module *module;
    assert_ok(xpud_module_load_file(the.context, test_build_path("tests/kernels/builtins.xpb").text,
                                    NULL, &module));
    run_and_unload(module, name, range, args, arg_count);
}

START_TEST(constants_and_the_widest_vector_are_read)
{
    int64_t(*out)[4] = zeroed(16 * sizeof *out);
    int *factors = make_input();
    const int8_t first = -5;
    int64_t wide[16];
    for (int i = 0; i < 16; i++)
        wide[i] = (i - 8) * 0x10000000001;
    run("read_constants", RANGE(16),
        ARGS(xpud_arg_pointer(out), xpud_arg_pointer(factors),
             xpud_arg_scalar(XPUD_TYPE_I8, &first), xpud_arg_bytes(wide, sizeof wide)));
    for (int i = 0; i < 16; i++) {
        ck_assert_int_eq(out[i][0], factors[i] * (i % 8) * (i % 8));
        ck_assert_int_eq(out[i][1], factors[i | 1]);
        ck_assert_int_eq(out[i][2], i % 2 ? 'b' : 2 * 'a');
        ck_assert_int_eq(out[i][3], wide[i] + first);
    }
}
END_TEST

START_TEST(a_group_waits_for_its_copies)
{
    int(*out)[2] = zeroed(ITEMS * sizeof *out);
    int *in = make_input();
    run("reverse_groups", &in_groups, ARGS(xpud_arg_pointer(out), xpud_arg_pointer(in)));
    int right = 0;
    for (int i = 0; i < ITEMS; i++)
        right += out[i][0] == in[i ^ (GROUP - 1)] && out[i][1] == 0;
    ck_assert_int_eq(right, ITEMS);
}
END_TEST

START_TEST(atomics_and_fences_join_groups)
{
    struct {
        int64_t wide_sum;
        uint64_t wide_max;
        uint64_t wide_swaps;
        int32_t min;
        uint32_t bits;
        uint32_t swaps;
        uint32_t finished_groups;
        int32_t sum;
    } *totals = zeroed(sizeof *totals);
    void *device_totals = on_device(totals, sizeof *totals);
    int *group_sums = session_alloc(&the, XPUD_MEMORY_DEVICE, GROUPS * sizeof(int));
    int *in = make_input();
    run("reduce", &in_groups,
        ARGS(xpud_arg_pointer(device_totals), xpud_arg_pointer(group_sums), xpud_arg_pointer(in)));
    read_back(totals, device_totals, sizeof *totals);

    int sum = 0;
    for (int i = 0; i < ITEMS; i++)
        sum += in[i];
    ck_assert_int_eq(totals->wide_sum, sum * 0x100000001);
    ck_assert_uint_eq(totals->wide_max, (ITEMS - 1ULL) << 33);
    ck_assert_uint_eq(totals->wide_swaps, (7ULL << 32) + 1);
    ck_assert_int_eq(totals->min, -300);
    ck_assert_uint_eq(totals->bits, INT32_MAX);
    ck_assert_uint_eq(totals->swaps, 8);
    ck_assert_uint_eq(totals->finished_groups, GROUPS);
    ck_assert_int_eq(totals->sum, sum);
}
END_TEST

/* The scale adds three quarters of the last place to a power of two, which shows the rounding. */
START_TEST(halves_are_loaded_and_stored)
{
    /* 1, 2, 4, -8, 0.5, -1, 0 and the largest half. */
    static const uint16_t halves[] = {0x3c00, 0x4000, 0x4400, 0xc800, 0x3800, 0xbc00, 0, 0x7bff};
    static const uint16_t expected[] = {0x3c01, 0x4000, 0x4401, 0xc800, 0x3801, 0xbc01, 0, 0x7c00};
    uint16_t *in = memcpy(zeroed(sizeof halves), halves, sizeof halves);
    uint16_t *out = zeroed(sizeof halves);
    run("scale_halves", RANGE(1),
        ARGS(xpud_arg_pointer(out), xpud_arg_pointer(in), xpud_arg_f32(1 + 0x3p-12F)));
    ck_assert_mem_eq(out, expected, sizeof expected);
}
END_TEST

static void assert_near(const char *table, size_t index, double value, double expected,
                        double tolerance)
{
    ck_assert_msg(fabs(value - expected) <= tolerance * fabs(expected),
                  "%s[%zu] is %.17g, not %.17g", table, index, value, expected);
}

/* OpenCL allows the half_ functions 8192 units in the last place, and these others at most 16. */
START_TEST(math_is_as_exact_as_opencl_requires)
{
    const double x = 0.75;
    const double y = 2.625;
    const double rough_expected[] = {
        cos(x),    x / y, exp(x),      exp2(x), exp10(x), log(x), log2(x), log10(x),
        pow(x, y), 1 / x, 1 / sqrt(x), sin(x),  sqrt(x),  tan(x), exp(y),  x / y,
    };
    const double expected[] = {
        sin(x), exp(x),      log(x),    pow(x, y),    atan2(x, y), tanh(x),
        erf(x), hypot(x, y), x * y + x, y - floor(y), floor(y),    sqrt(y),
    };
    float *rough = zeroed(LENGTH(rough_expected) * sizeof *rough);
    float *floats = zeroed(LENGTH(expected) * sizeof *floats);
    double *doubles = zeroed(LENGTH(expected) * sizeof *doubles);
    run("compute", RANGE(1),
        ARGS(xpud_arg_pointer(rough), xpud_arg_pointer(floats), xpud_arg_pointer(doubles),
             xpud_arg_f32((float)x), xpud_arg_f32((float)y)));

    for (size_t i = 0; i < LENGTH(rough_expected); i++)
        assert_near("rough", i, rough[i], rough_expected[i], 8192 * 0x1p-23);
    for (size_t i = 0; i < LENGTH(expected); i++) {
        assert_near("floats", i, floats[i], expected[i], 16 * 0x1p-23);
        assert_near("doubles", i, doubles[i], expected[i], 16 * 0x1p-52);
    }
}
END_TEST

START_TEST(built_in_functions_take_vectors_of_every_size)
{
    float *floats = zeroed(34 * sizeof *floats);
    double *doubles = zeroed(19 * sizeof *doubles);
    int *ints = zeroed(35 * sizeof *ints);
    uint16_t *halves = zeroed(16 * sizeof *halves);
    int *in = make_input();
    run("compute_vectors", RANGE(1),
        ARGS(xpud_arg_pointer(floats), xpud_arg_pointer(doubles), xpud_arg_pointer(ints),
             xpud_arg_pointer(halves), xpud_arg_pointer(in)));

    for (size_t i = 0; i < 16; i++) {
        double x = in[i] / -64.0;
        assert_near("floats", i, floats[i], pow(x, 1.5), 16 * 0x1p-23);
        assert_near("floats", 16 + i, floats[16 + i], remainder(x, 1), 0);
        assert_near("doubles", i, doubles[i], fmod(x, 0.75), 0);
        ck_assert_int_eq(ints[i], abs(in[i] + 250));
        ck_assert_int_eq(ints[16 + i], lrint(x));
        assert_near("halves", i, ldexp(0x400 | (halves[i] & 0x3ff), (halves[i] >> 10) - 25), x, 0);
    }
    for (size_t i = 0; i < 2; i++)
        assert_near("floats", 32 + i, floats[32 + i], hypot(in[i], in[i + 2]) / 64, 4 * 0x1p-23);
    for (size_t i = 0; i < 3; i++) {
        assert_near("doubles", 16 + i, doubles[16 + i], cbrt(in[i] / -64.0), 4 * 0x1p-52);
        ck_assert_int_eq(ints[32 + i], MIN(in[i] + 420, INT8_MAX));
    }
}
END_TEST

static float *smallest_normal(void)
{
    float *number = zeroed(sizeof *number);
    *number = FLT_MIN;
    return number;
}

START_TEST(functions_that_are_not_inlined_know_their_work_item)
{
    uint32_t *out = zeroed(ITEMS * sizeof *out);
    float *number = smallest_normal();
    run("call_helpers", &in_groups, ARGS(xpud_arg_pointer(out), xpud_arg_pointer(number)));
    int right = 0;
    for (uint32_t i = 0; i < ITEMS; i++)
        right += out[i] == 2 * i;
    ck_assert_int_eq(right, ITEMS);
    ck_assert(*number == FLT_MIN / 2 || (*number == 0 && !test_device_is_cpu()));
}
END_TEST

/* In OpenCL C 2.0, these functions take generic pointers, wherever the memory is. */
static const char generic_source[] =
    "kernel void count(global atomic_long *totals, global const int *in)\n"
    "{\n"
    "    local atomic_int sum;\n"
    "    if (get_local_id(0) == 0)\n"
    "        atomic_store(&sum, 0);\n"
    "    work_group_barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    float whole;\n"
    "    int pair[2];\n"
    "    vstore2(vload2(get_global_id(0) / 2, in), 0, pair);\n"
    "    fract(pair[get_global_id(0) % 2] + 0.5f, &whole);\n"
    "    atomic_fetch_add_explicit(&sum, (int)whole, memory_order_relaxed);\n"
    "    work_group_barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    if (get_local_id(0) != 0)\n"
    "        return;\n"
    "    atomic_fetch_add(&totals[0], (long)atomic_load(&sum));\n"
    "    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_seq_cst,\n"
    "                           memory_scope_device);\n"
    "    long seen = 0;\n"
    "    while (!atomic_compare_exchange_strong(&totals[1], &seen, seen + (1L << 32)))\n"
    "        ;\n"
    "}\n"
    "kernel void halve(global float *number) { *number *= 0.5f; }\n";

static xpud_module *load_with_options(void)
{
    xpud_module *module;
    assert_ok(xpud_module_load(the.context, "generic.cl", generic_source, strlen(generic_source),
                               "-cl-std=CL2.0 -cl-denorms-are-zero", &module));
    return module;
}

/* The option only permits it, and a GPU is not told. */
START_TEST(an_option_flushes_denormal_numbers)
{
    float *number = smallest_normal();
    run_and_unload(load_with_options(), "halve", RANGE(1), ARGS(xpud_arg_pointer(number)));
    ck_assert(*number == 0 || (*number == FLT_MIN / 2 && !test_device_is_cpu()));
}
END_TEST

START_TEST(built_in_functions_take_generic_pointers)
{
    xpud_module *module = load_with_options();
    int64_t *totals = zeroed(2 * sizeof *totals);
    void *device_totals = on_device(totals, 2 * sizeof *totals);
    int *in = make_input();
    run_and_unload(module, "count", &in_groups,
                   ARGS(xpud_arg_pointer(device_totals), xpud_arg_pointer(in)));
    read_back(totals, device_totals, 2 * sizeof *totals);

    int sum = 0;
    for (int i = 0; i < ITEMS; i++)
        sum += in[i];
    ck_assert_int_eq(totals[0], sum);
    ck_assert_int_eq(totals[1], (int64_t)GROUPS << 32);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("language");
    TCase *tcase = session_case(suite, "language");
    tcase_add_test(tcase, constants_and_the_widest_vector_are_read);
    tcase_add_test(tcase, a_group_waits_for_its_copies);
    tcase_add_test(tcase, atomics_and_fences_join_groups);
    tcase_add_test(tcase, halves_are_loaded_and_stored);
    tcase_add_test(tcase, math_is_as_exact_as_opencl_requires);
    tcase_add_test(tcase, built_in_functions_take_vectors_of_every_size);
    tcase_add_test(tcase, functions_that_are_not_inlined_know_their_work_item);
    if (test_has_compiler()) {
        tcase_add_test(tcase, built_in_functions_take_generic_pointers);
        tcase_add_test(tcase, an_option_flushes_denormal_numbers);
    } else {
        test_skip("generic pointers and options", "no OpenCL C compiler is installed");
    }
    return suite;
}
