/* What the CPU target makes of work-items that meet: barriers, sub-groups and kept values. */
#include <stdio.h>

#include "tests/unit/cpu_driver/rig.h"

#define GROUPS 3
#define SUB_GROUP 8

/* Each kernel's body leaves a `result` for the work-item with linear local id `id`. */
static const char frame[] =
    "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
    "#define MEET barrier(CLK_LOCAL_MEM_FENCE)\n"
    "#define RETURN(value) do { out[get_group_id(0) * n + id] = value; return; } while (0)\n"
    "struct table { int values[4]; };\n"
    "#define KERNEL(name, ...) \\\n"
    "    __attribute__((intel_reqd_sub_group_size(8))) \\\n"
    "    kernel void name(global int *restrict out, int three, struct table table) { \\\n"
    "        local int shared[1024]; \\\n"
    "        int id = get_local_linear_id(); \\\n"
    "        int n = get_local_size(0) * get_local_size(1) * get_local_size(2); \\\n"
    "        int lane = get_sub_group_local_id(); \\\n"
    "        int result = 0; \\\n"
    "        __VA_ARGS__; \\\n"
    "        RETURN(result); \\\n"
    "    }\n";

static int count_lanes(int id, int n)
{
    return MIN(SUB_GROUP, n - id / SUB_GROUP * SUB_GROUP);
}

/* The sum of the ids in the item's sub-group. */
static int sum_of_lanes(int id, int n)
{
    int lanes = count_lanes(id, n);
    return lanes * (id / SUB_GROUP * SUB_GROUP) + lanes * (lanes - 1) / 2;
}

/* NAME, the body in OpenCL C, and the right result in C. */
#define CASES(X)                                                                                   \
    X(reverse, "shared[id] = id; MEET; result = shared[n - 1 - id]", n - 1 - id)                   \
    X(tree_sum,                                                                                    \
      "shared[id] = id; for (int step = 1; step < n; step *= 2) { MEET;"                           \
      "if (id % (2 * step) == 0 && id + step < n) shared[id] += shared[id + step]; }"              \
      "MEET; result = shared[0]",                                                                  \
      (n - 1) * n / 2)                                                                             \
    X(swapping_sums,                                                                               \
      "int a = id, b = 1; for (int i = 0; i < three; i++) { MEET; int old = a; a = b; b += old;"   \
      "MEET; result += old; } result += 1000 * a",                                                 \
      2 * id + 2 + 1000 * (id + 2))                                                                \
    X(uniform_choice,                                                                              \
      "for (int i = 0; i < three; i++) { if (i & 1) { shared[id] = i * id; MEET;"                  \
      "result += shared[n - 1 - id]; } else result += 1000 * i; MEET; }",                          \
      2000 + n - 1 - id)                                                                           \
    X(barrier_in_uneven_loop,                                                                      \
      "shared[id] = id; for (int j = 0; j <= id; j++) { if (j == 0) MEET;"                         \
      "result += shared[n - 1 - j]; }",                                                            \
      (id + 1) * (2 * n - 2 - id) / 2)                                                             \
    X(uneven_rounds,                                                                               \
      "for (int i = 0; i < three; i++) for (int j = 0; j < id % 4; j++) { MEET;"                   \
      "result += 10 * i + 1; }",                                                                   \
      id % 4 * 33)                                                                                 \
    X(one_barrier_behind,                                                                          \
      "if (id % 2) MEET; for (int i = 0; i < three; i++) { MEET; result = result * 10 + i + 1; }", \
      123)                                                                                         \
    X(early_return,                                                                                \
      "if (id % 3 == 1) RETURN(-1); shared[id] = id; MEET; result = shared[id / 3 * 3]",           \
      id % 3 == 1 ? -1 : id / 3 * 3)                                                               \
    X(count_of_uneven_loop, "while (result * result < id) result += three - 2; MEET",              \
      (int)__builtin_ceil(__builtin_sqrt(id)))                                                     \
    X(private_array,                                                                               \
      "int own[50]; for (int i = 0; i < 16 * three; i++) own[i] = id + i;"                         \
      "int *kept = id % 2 ? own + three : (int *)shared + id; shared[id] = -id; MEET; result = "   \
      "*kept",                                                                                     \
      id % 2 ? id + 3 : -id)                                                                       \
    X(private_array_in_turn,                                                                       \
      "int own[4] = {0}; own[id & three] = id; result = own[id * 5 & three] + own[~id & three]",   \
      id)                                                                                          \
    X(changed_struct, "table.values[id % 4] += id; MEET; result = table.values[id & three]",       \
      10 + id % 4 + id)                                                                            \
    X(shared_struct, "result = table.values[id % 4]; MEET; result += table.values[three]",         \
      23 + id % 4)                                                                                 \
    X(restrict_across_barrier,                                                                     \
      "global int *first = out + get_group_id(0) * n; if (id == 0) *first = 1;"                    \
      "barrier(CLK_GLOBAL_MEM_FENCE); if (id == n - 1) *first = 2; barrier(CLK_GLOBAL_MEM_FENCE);" \
      "result = *first; barrier(CLK_GLOBAL_MEM_FENCE)",                                            \
      2)                                                                                           \
    X(own_accesses_in_order,                                                                       \
      "if (id >= 512) RETURN(id); local int *same = shared + three - 3; shared[2 * id] = id;"      \
      "result = same[2 * id]; shared[2 * id + 1] = 0; MEET",                                       \
      id)                                                                                          \
    X(kinds_of_memory,                                                                             \
      "int own[2] = {0}; int *all[] = {own + id % 2, shared + 1, out, table.values}; MEET;"        \
      "int *p = all[id % 4]; result = !!to_private(p) + 2 * !!to_local(p) + 4 * !!to_global(p)",   \
      id % 4 == 3 ? 1 : 1 << id % 4)                                                               \
    X(halves,                                                                                      \
      "half x = (half)(double)(id % 32); shared[id] = as_short(x * x + (half)0.25f); MEET;"        \
      "result = (float)(as_half((short)shared[id]) - x)",                                          \
      id % 32 * (id % 32 - 1))                                                                     \
    X(wild_division,                                                                               \
      "int least = INT_MIN + three - 3; int4 v = (int4)(id) % (int4)(three - 3);"                  \
      "shared[id] = id / (three - 3) + least / (2 - three) + v.w; MEET;"                           \
      "result = (shared[id] & (three - 3)) + id / three",                                          \
      id / 3)                                                                                      \
    X(remainder, "result = (int)fmod((float)id, (float)three)", id % 3)                            \
    X(sub_group_sum, "result = sub_group_reduce_add(id)", sum_of_lanes(id, n))                     \
    X(only_first_sub_group, "if (id < 8) result = sub_group_broadcast(id + 5, 0); MEET",           \
      id < 8 ? 5 : 0)                                                                              \
    X(sub_group_returns,                                                                           \
      "if (id / 8 % 2) RETURN(-1); result = sub_group_reduce_add(id); MEET;"                       \
      "result += sub_group_any(lane == 0)",                                                        \
      id / 8 % 2 ? -1 : sum_of_lanes(id, n) + 1)                                                   \
    X(sub_groups_loop_unevenly,                                                                    \
      "for (int i = 0; i <= id / 8 % 3; i++) result += sub_group_reduce_add(id);"                  \
      "shared[id] = result; MEET; result = shared[id] + shared[0]",                                \
      (id / 8 % 3 + 1) * sum_of_lanes(id, n) + sum_of_lanes(0, n))                                 \
    X(lanes_join_again,                                                                            \
      "for (int i = 0; i < three; i++) { result += sub_group_reduce_add(1);"                       \
      "if (lane == 0) result += 100 * sub_group_ballot(1).x; }",                                   \
      3 * count_lanes(id, n) + (id % 8 ? 0 : 300))                                                 \
    X(group_sum, "result = work_group_reduce_add(id)", (n - 1) * n / 2)

#define DEFINE_EXPECTED(name, body, expected)             \
    static int expect_##name(UNUSED int id, UNUSED int n) \
    {                                                     \
        return expected;                                  \
    }
CASES(DEFINE_EXPECTED)

#define DESCRIBE(name, body, expected) {"k_" #name, body, expect_##name},
static const struct {
    const char *name;
    const char *body;
    int (*expected)(int id, int n);
} cases[] = {CASES(DESCRIBE)};

static void compile_cases(void)
{
    struct failure failure;
    char source[16384];
    char *end = stpcpy(source, frame);
    for (size_t i = 0; i < LENGTH(cases); i++)
        end += snprintf(end, sizeof source - (size_t)(end - source), "KERNEL(%s, %s)\n",
                        cases[i].name, cases[i].body);
    assert_succeeds(rig_native_of(source, NULL, &rig_native, &failure));
}

START_TEST(gives_the_right_result_for_every_shape)
{
    static const uint32_t shapes[][3] = {{1, 1, 1}, {7, 1, 1},  {64, 1, 1}, {101, 1, 1},
                                         {5, 3, 2}, {1, 20, 1}, {32, 16, 2}};
    static const int32_t three = 3;
    static const int32_t table[4] = {10, 11, 12, 13};
    rig_open();
    ze_kernel_handle_t kernel = rig_kernel(cases[_i].name);
    assert_ok(zeKernelSetArgumentValue(kernel, 1, sizeof three, &three));
    assert_ok(zeKernelSetArgumentValue(kernel, 2, sizeof table, table));
    for (size_t shape = 0; shape < LENGTH(shapes); shape++) {
        const uint32_t *size = shapes[shape];
        int n = (int)(size[0] * size[1] * size[2]);
        int32_t *out = rig_memory(GROUPS * (size_t)n * sizeof *out);
        rig_set_pointer(kernel, 0, out);
        assert_ok(zeKernelSetGroupSize(kernel, size[0], size[1], size[2]));
        rig_wait(rig_launch(rig.list, kernel, GROUPS, NULL));
        for (int at = 0; at < GROUPS * n; at++) {
            int expected = cases[_i].expected(at % n, n);
            if (out[at] != expected)
                ck_abort_msg("%s: item %d of %d has %d, not %d", cases[_i].name, at % n, n, out[at],
                             expected);
        }
    }
    rig_close();
}
END_TEST

/* ---- Memory ---- */

static ze_kernel_handle_t load_kernel(const char *source, const char *option)
{
    struct failure failure;
    assert_succeeds(rig_native_of(source, option, &rig_native, &failure));
    rig_open();
    blob_fini(&rig_native);
    return rig_kernel("k");
}

static ze_kernel_properties_t properties_of(ze_kernel_handle_t kernel)
{
    ze_kernel_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES};
    assert_ok(zeKernelGetProperties(kernel, &properties));
    return properties;
}

static const char large_array[] = "ATTRIBUTE kernel void k(global int *out) {\n"
                                  "    volatile int own[COUNT]; int id = get_local_id(0);\n"
                                  "    own[0] = id; own[COUNT - 1 - id % 2] = id; BETWEEN;\n"
                                  "    out[id] = own[0] + own[COUNT - 1 - id % 2];\n"
                                  "}\n";

static const struct {
    uint32_t count;
    uint32_t max_group_size;
    const char *between;
    const char *attribute;
    const char *refusal;
} arrays[] = {
    {9216, 1024, "barrier(0)", "", NULL},
    {9216, 1500, "barrier(0)", "__attribute__((reqd_work_group_size(1500, 1, 1)))", NULL},
    {3 << 20, 4, "barrier(0)", "", NULL},
    {15 << 20, 4096, "", "", NULL},
    {9216, 0, "barrier(0)", "__attribute__((reqd_work_group_size(2000, 1, 1)))",
     "kernel k: it requires a work-group of 2000"},
    {17 << 20, 0, "barrier(0)", "", "kernel k: a work-item needs 68"},
    {17 << 20, 0, "", "", "kernel k: a work-item needs 68"},
};

START_TEST(runs_a_large_private_array_in_its_largest_group_or_refuses_it)
{
    struct failure failure;
    char source[1024];
    snprintf(source, sizeof source,
             "#define COUNT %u\n#define BETWEEN %s\n#define ATTRIBUTE %s\n%s", arrays[_i].count,
             arrays[_i].between, arrays[_i].attribute, large_array);
    if (arrays[_i].refusal) {
        assert_fails(rig_native_of(source, NULL, &rig_native, &failure), BUILD_FAILED,
                     arrays[_i].refusal);
        return;
    }
    ze_kernel_handle_t kernel = load_kernel(source, NULL);
    ze_kernel_properties_t properties = properties_of(kernel);
    uint32_t items = properties.maxNumSubgroups * properties.maxSubgroupSize;
    ck_assert_uint_eq(items, arrays[_i].max_group_size);
    ck_assert_uint_eq(properties.privateMemSize, arrays[_i].count * sizeof(int32_t));
    int32_t *out = rig_memory(items * sizeof *out);
    rig_set_pointer(kernel, 0, out);
    assert_result(zeKernelSetGroupSize(kernel, items + 1, 1, 1),
                  ERROR_INVALID_GROUP_SIZE_DIMENSION);
    assert_ok(zeKernelSetGroupSize(kernel, items, 1, 1));
    rig_wait(rig_launch(rig.list, kernel, 1, NULL));
    for (int id = 0; id < (int)items; id++)
        ck_assert_int_eq(out[id], 2 * (intmax_t)id);
    rig_close();
}
END_TEST

/* Programs launch the device's largest group without asking the kernel. */
START_TEST(runs_the_largest_group_with_every_sub_group_size)
{
    char option[32];
    snprintf(option, sizeof option, "-DSIZE=%d", 8 << _i);
    ze_kernel_handle_t kernel =
        load_kernel("__attribute__((intel_reqd_sub_group_size(SIZE)))\n"
                    "kernel void k(global long *out, local long *after) {\n"
                    "    long id = get_local_id(0); after[id] = id;\n"
                    "    out[id] = work_group_scan_inclusive_add(id << 32);\n"
                    "    out[id] += after[get_local_size(0) - 1 - id];\n"
                    "}\n",
                    option);
    ze_device_compute_properties_t limits = {.stype = ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES};
    assert_ok(zeDeviceGetComputeProperties(rig.device, &limits));
    uint32_t items = limits.maxTotalGroupSize;
    ck_assert_uint_eq(properties_of(kernel).maxNumSubgroups, items / (8U << _i));
    int64_t *out = rig_memory(items * sizeof *out);
    rig_set_pointer(kernel, 0, out);
    assert_ok(zeKernelSetArgumentValue(kernel, 1, items * sizeof *out, NULL));
    assert_ok(zeKernelSetGroupSize(kernel, items, 1, 1));
    rig_wait(rig_launch(rig.list, kernel, 1, NULL));
    for (int64_t id = 0; id < items; id++)
        ck_assert_int_eq(out[id], (id * (id + 1) / 2 << 32) + items - 1 - id);
    rig_close();
}
END_TEST

/* The arrays of `outer` and of `inner` are in use together, but never two of one function. */
START_TEST(inlined_calls_share_the_memory_of_their_arrays)
{
    ze_kernel_handle_t kernel = load_kernel(
        "int inner(int x) { volatile int a[1024]; a[x] = x; a[0] = 0; barrier(0); return a[x]; }\n"
        "int outer(int x) { volatile int b[2048]; b[x] = 10 * x; return inner(x) + b[x]; }\n"
        "kernel void k(global int *out)\n"
        "{ *out = outer(*out + 1) + outer(*out + 2) + inner(*out + 3) + outer(*out + 4); }\n",
        NULL);
    ck_assert_uint_ge(properties_of(kernel).privateMemSize, 3072 * sizeof(int32_t));
    ck_assert_uint_lt(properties_of(kernel).privateMemSize, 5000 * sizeof(int32_t));
    int32_t *out = rig_memory(sizeof *out);
    rig_set_pointer(kernel, 0, out);
    rig_wait(rig_launch(rig.list, kernel, 1, NULL));
    ck_assert_int_eq(*out, 11 + 22 + 3 + 44);
    rig_close();
}
END_TEST

START_TEST(runs_with_all_the_local_memory_that_its_figure_leaves)
{
    ze_kernel_handle_t kernel =
        load_kernel("kernel void k(global int *out, local volatile char *rest, uint size) {\n"
                    "    local volatile char own[1001]; local int unused[500];\n"
                    "    own[1000] = 1; rest[0] = 2; rest[size - 1] = 4;\n"
                    "    *out = own[1000] + rest[0] + rest[size - 1];\n"
                    "}\n",
                    NULL);
    ck_assert_uint_eq(properties_of(kernel).localMemSize, 1001);
    ze_device_compute_properties_t limits = {.stype = ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES};
    assert_ok(zeDeviceGetComputeProperties(rig.device, &limits));
    uint32_t size = limits.maxSharedLocalMemory - 1001;
    int32_t *out = rig_memory(sizeof *out);
    rig_set_pointer(kernel, 0, out);
    assert_ok(zeKernelSetArgumentValue(kernel, 1, size, NULL));
    assert_ok(zeKernelSetArgumentValue(kernel, 2, sizeof size, &size));
    rig_wait(rig_launch(rig.list, kernel, 1, NULL));
    ck_assert_int_eq(*out, 7);

    assert_ok(zeKernelSetArgumentValue(kernel, 1, size + 1, NULL));
    assert_result(zeCommandListAppendLaunchKernel(rig.list, kernel, &(ze_group_count_t){1, 1, 1},
                                                  NULL, 0, NULL),
                  ERROR_OUT_OF_DEVICE_MEMORY);
    rig_close();
}
END_TEST

START_TEST(flushes_denormals_only_if_asked)
{
    ze_kernel_handle_t kernel = load_kernel("kernel void k(global float *x) { x[0] *= x[1]; }",
                                            _i ? "-cl-denorms-are-zero" : NULL);
    float *x = rig_memory(2 * sizeof *x);
    x[0] = 0x1p-126F;
    x[1] = 0.5F;
    rig_set_pointer(kernel, 0, x);
    rig_wait(rig_launch(rig.list, kernel, 1, NULL));
    ck_assert_float_eq(x[0], _i ? 0 : 0x1p-127F);
    rig_close();
}
END_TEST

/* The dynamic loader must not take the second library for the first. */
START_TEST(keeps_two_modules_apart)
{
    struct failure failure;
    struct path log;
    struct blob second;
    assert_succeeds(rig_native_of("kernel void other(void) {}", NULL, &second, &failure));
    load_kernel("kernel void k(void) {}", NULL);
    ze_module_handle_t module;
    assert_ok(rig_create_module(ZE_MODULE_FORMAT_NATIVE, second, NULL, &module, &log));
    const char *name;
    assert_ok(zeModuleGetKernelNames(module, &(uint32_t){1}, &name));
    ck_assert_str_eq(name, "other");
    assert_ok(zeModuleDestroy(module));
    blob_fini(&second);
    rig_close();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cpu_driver/groups");
    TCase *tcase = test_case(suite, "meetings");
    tcase_add_unchecked_fixture(tcase, compile_cases, rig_discard);
    tcase_add_loop_test(tcase, gives_the_right_result_for_every_shape, 0, LENGTH(cases));
    tcase = test_case(suite, "memory");
    tcase_add_loop_test(tcase, runs_a_large_private_array_in_its_largest_group_or_refuses_it, 0,
                        LENGTH(arrays));
    tcase_add_loop_test(tcase, runs_the_largest_group_with_every_sub_group_size, 0, 3);
    tcase_add_test(tcase, inlined_calls_share_the_memory_of_their_arrays);
    tcase_add_test(tcase, runs_with_all_the_local_memory_that_its_figure_leaves);
    tcase_add_loop_test(tcase, flushes_denormals_only_if_asked, 0, 2);
    tcase_add_test(tcase, keeps_two_modules_apart);
    return suite;
}
