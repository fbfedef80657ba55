/* Valid sources of the kinds that a SPIR-V translator or a CPU runtime has got wrong. */
#include "tests/integration/language/source.h"

#include <stdlib.h>

#include "proto/limits.h"

static int run_for_int(const char *kernel, int argument)
{
    source_run(kernel, RANGE(1), &argument, sizeof argument);
    return argument;
}

START_TEST(kernels_share_a_variable)
{
    source_load("global int v = 2;\n"
                "kernel void store(global int *p) { v = *p; }\n"
                "kernel void load(global int *p) { *p = v; }\n",
                "-cl-std=CL2.0");
    ck_assert_int_eq(run_for_int("load", 0), 2);
    run_for_int("store", 9);
    ck_assert_int_eq(run_for_int("load", 0), 9);
}
END_TEST

static const struct {
    const char *arguments;
    const char *text;
} prints[] = {
    {"\"%.10f %f %g\", 1.0 / 3, 123456789.0, 1e300", "0.3333333333 123456789.000000 1e+300"},
    {"\"%f %e %G %a\", 0.1f, -1234.5f, 1e-10, 1.5", "0.100000 -1.234500e+03 1E-10 0x1.8p+0"},
    {"\"%f %F %f\", INFINITY, -INFINITY, (float)(half)0.333", "inf -INF 0.333008"},
    {"\"%hhd %hhu %hd %hx\", (char)-3, 511, (short)-300, 0x12345", "-3 255 -300 2345"},
    {"\"%d %i %u %o %#X\", INT_MIN, 7, UINT_MAX, 8, 255", "-2147483648 7 4294967295 10 0XFF"},
    {"\"%ld %lu %lx\", LONG_MIN, ULONG_MAX, 1UL << 40",
     "-9223372036854775808 18446744073709551615 10000000000"},
    {"\"[%5d][%-5d][%05d][%+d][% d][%.3d]\", 1, 2, 3, 4, 5, 6",
     "[    1][2    ][00003][+4][ 5][006]"},
    {"\"%c%c %s [%6s] [%-4.2s] 100%%\", 'o', 'k', \"text\", \"ab\", \"xyz\"",
     "ok text [    ab] [xy  ] 100%"},
    {"\"%v4hhd|%#v2hhx\", (char4)(-1, 2, -3, 4), (uchar2)(250, 17)", "-1,2,-3,4|0xfa,0x11"},
    {"\"%v3hd|%v2hlu|%v2ld\", (short3)(-1, 2, 3), (uint2)(UINT_MAX, 0), (long2)(-1, 1L << 40)",
     "-1,2,3|4294967295,0|-1,1099511627776"},
    {"\"%.1v4hlf|%v2lg|%v2hf\", (float4)(1, 2.5f, -3, 4), (double2)(1e300, 0.5), (half2)(1.5f, -2)",
     "1.0,2.5,-3.0,4.0|1e+300,0.5|1.500000,-2.000000"},
    {"\"%v16hld %v16hld %v8hld\", (int16)1, (int16)2, (int8)3",
     "1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1 2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2 3,3,3,3,3,3,3,3"},
};

START_TEST(printf_prints_every_type)
{
    FILE *text = source_begin();
    fputs("kernel void print(global int *results)\n{\n", text);
    for (size_t i = 0; i < LENGTH(prints); i++)
        fprintf(text, "    results[%zu] = printf(%s);\n    printf(\"\\n\");\n", i,
                prints[i].arguments);
    fputs("}\n", text);
    source_finish(text);

    xpud_queue *queue = session_open_queue_with(&the, (xpud_queue_options){.keep_output = 1});
    int *results = session_alloc(&the, XPUD_MEMORY_SHARED, LENGTH(prints) * sizeof *results);
    memset(results, 1, LENGTH(prints) * sizeof *results);
    assert_ok(xpud_launch(queue, source_kernel("print"), RANGE(1), ARGS(xpud_arg_pointer(results)),
                          NULL));
    assert_ok(xpud_queue_wait(queue, XPUD_FOREVER));
    char output[2048] = "";
    size_t size;
    assert_ok(xpud_queue_read_output(queue, output, sizeof output - 1, &size));
    xpud_queue_close(queue);

    char *rest = output;
    for (size_t i = 0; i < LENGTH(prints); i++) {
        ck_assert_pstr_eq(strsep(&rest, "\n"), prints[i].text);
        ck_assert_int_eq(results[i], 0);
    }
    ck_assert_pstr_eq(rest, "");
}
END_TEST

START_TEST(a_large_constant_table_is_read)
{
    enum {
        ENTRIES = 65536
    };
    FILE *text = source_begin();
    fprintf(text, "constant uchar T[%d] = {", ENTRIES);
    for (int i = 0; i < ENTRIES; i++)
        fprintf(text, "%d,", i % 251);
    fputs("};\nkernel void copy(global uchar *p) { p[get_global_id(0)] = T[get_global_id(0)]; }\n",
          text);
    source_finish(text);
    static uint8_t copied[ENTRIES];
    source_run("copy", RANGE(ENTRIES), copied, sizeof copied);
    int right = 0;
    for (int i = 0; i < ENTRIES; i++)
        right += copied[i] == i % 251;
    ck_assert_int_eq(right, ENTRIES);
}
END_TEST

START_TEST(constants_hold_the_addresses_of_constants)
{
    source_load(
        "constant int a = 4, b = 5;\n"
        "constant int *constant t[] = {&a, &b};\n"
        "constant int table[] = {10, 20, 30, 40, 50, 60, 70, 80, 90};\n"
        "constant int *constant last = &table[2];\n"
        "constant struct { char tag; constant int *at; } rows[] = {{1, table + 1}, {2, &a}};\n"
        "kernel void from_array(global int *p) { *p = *t[*p]; }\n"
        "kernel void from_middle(global int *p) { *p = last[*p]; }\n"
        "kernel void from_struct(global int *p) { *p = rows[*p].tag + *rows[*p].at; }\n",
        NULL);
    ck_assert_int_eq(run_for_int("from_array", 0), 4);
    ck_assert_int_eq(run_for_int("from_array", 1), 5);
    ck_assert_int_eq(run_for_int("from_middle", 0), 30);
    ck_assert_int_eq(run_for_int("from_middle", -1), 20);
    ck_assert_int_eq(run_for_int("from_struct", 0), 21);
    ck_assert_int_eq(run_for_int("from_struct", 1), 6);
}
END_TEST

START_TEST(clangs_own_built_in_functions_run)
{
    source_load("kernel void check(global uint *p)\n"
                "{\n"
                "#if __has_builtin(__builtin_add_overflow)\n"
                "    uint x = p[0], y = p[1], result;\n"
                "    long wide;\n"
                "    p[0] = __builtin_add_overflow(x, y, &result);\n"
                "    p[1] = result;\n"
                "    p[2] = __builtin_sub_overflow(y, x, &result);\n"
                "    p[3] = __builtin_mul_overflow(x, y, &result);\n"
                "    p[4] = __builtin_mul_overflow((long)x << 20, (long)x, &wide);\n"
                "    p[5] = __builtin_bswap32(y);\n"
                "    p[6] = __builtin_bitreverse32(y);\n"
                "#endif\n"
                "}\n",
                NULL);
    uint32_t values[7] = {UINT32_MAX, 3};
    const uint32_t right[7] = {1, 2, 1, 1, 1, 0x03000000, 0xc0000000};
    source_run("check", RANGE(1), values, sizeof values);
    ck_assert_mem_eq(values, right, sizeof right);
}
END_TEST

START_TEST(a_barrier_may_be_in_a_loop_of_uneven_length)
{
    enum {
        GROUP = 48,
        ITEMS = 2 * GROUP
    };
    source_load("kernel void sum(global int *p)\n"
                "{\n"
                "    local int shared[48];\n"
                "    int lid = get_local_id(0), sum = 0;\n"
                "    shared[lid] = get_global_id(0);\n"
                "    for (int j = 0; j <= lid; j++) {\n"
                "        if (j == 0)\n"
                "            barrier(CLK_LOCAL_MEM_FENCE);\n"
                "        sum += shared[47 - j];\n"
                "    }\n"
                "    p[get_global_id(0)] = sum;\n"
                "}\n",
                NULL);
    int sums[ITEMS] = {0};
    source_run("sum", &(xpud_range){1, {GROUP}, {ITEMS}}, sums, sizeof sums);
    for (int i = 0, sum = 0; i < ITEMS; i++) {
        sum = (i % GROUP ? sum : 0) + i / GROUP * GROUP + GROUP - 1 - i % GROUP;
        ck_assert_int_eq(sums[i], sum);
    }
}
END_TEST

/* An odd size, and arrays of two alignments, leave room for padding that the figure may forget. */
START_TEST(local_memory_can_be_used_up_to_the_reported_figures)
{
    source_load("kernel void fill(global int *p, local char *rest, int size)\n"
                "{\n"
                "    volatile local char bytes[1001];\n"
                "    volatile local long words[3];\n"
                "    bytes[1000] = 1, words[2] = 20, rest[0] = 3, rest[size - 1] = 40;\n"
                "    barrier(CLK_LOCAL_MEM_FENCE);\n"
                "    *p = bytes[1000] + words[2] + rest[0] + rest[size - 1];\n"
                "}\n",
                NULL);
    const xpud_kernel *kernel = source_kernel("fill");
    uint64_t own = xpud_kernel_get_info(kernel)->local_bytes;
    ck_assert_uint_ge(own, 1001 + 3 * sizeof(int64_t));
    uint64_t rest = xpud_context_device(the.context)->properties->local_mem_size - own;
    int *sum = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *sum);
    for (uint64_t size = rest - 1; size <= rest + 1; size++) {
        *sum = 0;
        xpud_status status = xpud_launch(
            the.queue, kernel, RANGE(1),
            ARGS(xpud_arg_pointer(sum), xpud_arg_local(size), xpud_arg_i32((int32_t)size)), NULL);
        if (size > rest) {
            assert_status(status, XPUD_ERROR_BAD_GEOMETRY, "local memory");
        } else {
            assert_ok(status);
            assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
            ck_assert_int_eq(*sum, 64);
        }
    }
}
END_TEST

START_TEST(a_kernel_may_declare_all_local_memory_but_a_byte)
{
    /* NVIDIA's devices give more than 48 KiB only to arguments. */
    uint64_t size = xpud_context_device(the.context)->properties->local_mem_size - 1;
    if (!test_device_is_cpu())
        size = MIN(size, 48 * 1024 - 1);
    FILE *text = source_begin();
    fprintf(text,
            "kernel void fill(global int *p)\n"
            "{\n"
            "    volatile local char bytes[%llu];\n"
            "    bytes[*p] = 7;\n"
            "    *p = bytes[sizeof bytes - 1];\n"
            "}\n",
            (unsigned long long)size);
    source_finish(text);
    uint64_t reported = xpud_kernel_get_info(source_kernel("fill"))->local_bytes;
    ck_assert(reported == size || reported == size + 1);
    ck_assert_int_eq(run_for_int("fill", (int)size - 1), 7);
}
END_TEST

static char *tiny_kernels(int count)
{
    char *source;
    size_t size;
    FILE *text = open_memstream(&source, &size);
    for (int i = 0; i < count; i++)
        fprintf(text, "kernel void k%d(global int *p) { *p += %d; }\n", i, i);
    ck_assert_int_eq(fclose(text), 0);
    return source;
}

START_TEST(a_source_may_have_kernels_up_to_the_limit)
{
    char *source = tiny_kernels(LIMIT_KERNELS);
    source_load(source, NULL);
    free(source);
    ck_assert_int_eq(run_for_int("k499", 1), 500);
    ck_assert_int_eq(run_for_int("k1999", 1), 2000);

    xpud_module *module;
    source = tiny_kernels(LIMIT_KERNELS + 1);
    xpud_status status =
        xpud_module_load(the.context, "many.cl", source, strlen(source), NULL, &module);
    free(source);
    assert_status(status, XPUD_ERROR_LIMIT, "4096");
}
END_TEST

/* The dimension is the same for all items in one kernel, and differs among them in the other. */
START_TEST(a_dimension_may_be_a_variable)
{
    enum {
        ITEMS = 4 * 6 * 10
    };
    source_load("void ask(global int *p, uint d)\n"
                "{\n"
                "    p[get_global_linear_id()] = get_global_id(d) + 10 * get_local_size(d) +\n"
                "        100 * get_num_groups(d) + 1000 * get_local_id(d);\n"
                "}\n"
                "kernel void last(global int *p) { ask(p, get_work_dim() - 1); }\n"
                "kernel void own(global int *p) { ask(p, get_global_linear_id() % 5); }\n",
                "-cl-std=CL2.0");
    const xpud_range range = {3, {4, 3, 2}, {4, 6, 10}};
    for (int varies = 0; varies < 2; varies++) {
        int answers[ITEMS] = {0};
        source_run(varies ? "own" : "last", &range, answers, sizeof answers);
        for (int i = 0; i < ITEMS; i++) {
            const int right[] = {i % 4 * 1001 + 140, i / 4 % 6 + 230 + i / 4 % 3 * 1000,
                                 i / 24 + 520 + i / 24 % 2 * 1000, 110, 110};
            ck_assert_int_eq(answers[i], right[varies ? i % 5 : 2]);
        }
    }
}
END_TEST

START_TEST(a_kernel_may_have_a_long_name)
{
    char name[1001] = "";
    memset(name, 'k', sizeof name - 1);
    FILE *text = source_begin();
    fprintf(text, "kernel void %s(global int *p) { *p *= 2; }\n", name);
    source_finish(text);
    ck_assert_int_eq(run_for_int(name, 21), 42);
}
END_TEST

START_TEST(a_trap_is_never_passed)
{
    const char text[] = "kernel void check(global int *p) { if (*p) __builtin_trap(); *p = 2; }";
    source_load(text, NULL);
    ck_assert_int_eq(run_for_int("check", 0), 2);

    int *flag = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *flag);
    *flag = 1;
    assert_ok(xpud_launch(the.queue, source_kernel("check"), RANGE(1), ARGS(xpud_arg_pointer(flag)),
                          NULL));
    assert_status(xpud_queue_wait(the.queue, XPUD_FOREVER), XPUD_ERROR_DEVICE_FAULT, "");
    ck_assert_int_eq(*flag, 1);

    const xpud_source source = {"check.cl", text, strlen(text)};
    xpud_binary *spirv;
    assert_status(xpud_compile(the.context, &source, NULL, 0, NULL, &spirv), XPUD_ERROR_UNSUPPORTED,
                  "__builtin_trap");
}
END_TEST

Suite *test_suite(void)
{
    TCase *tcase;
    Suite *suite = source_suite("hard inputs", &tcase);
    if (!tcase)
        return suite;
    tcase_add_test(tcase, kernels_share_a_variable);
    tcase_add_test(tcase, printf_prints_every_type);
    tcase_add_test(tcase, a_large_constant_table_is_read);
    tcase_add_test(tcase, constants_hold_the_addresses_of_constants);
    tcase_add_test(tcase, clangs_own_built_in_functions_run);
    tcase_add_test(tcase, a_barrier_may_be_in_a_loop_of_uneven_length);
    tcase_add_test(tcase, local_memory_can_be_used_up_to_the_reported_figures);
    tcase_add_test(tcase, a_kernel_may_declare_all_local_memory_but_a_byte);
    tcase_add_test(tcase, a_source_may_have_kernels_up_to_the_limit);
    tcase_add_test(tcase, a_dimension_may_be_a_variable);
    tcase_add_test(tcase, a_kernel_may_have_a_long_name);
    tcase_add_test(tcase, a_trap_is_never_passed);
    return suite;
}
