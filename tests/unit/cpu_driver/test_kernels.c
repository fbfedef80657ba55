/* Modules, kernels and their arguments. Every kernel runs from a native binary. */
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "daemon/tools/tool_search.h"
#include "tests/unit/cpu_driver/rig.h"

#define set_value(kernel, index, value) \
    assert_ok(zeKernelSetArgumentValue(kernel, index, sizeof(value), &(value)))

static void run(ze_kernel_handle_t kernel, uint32_t groups)
{
    rig_wait(rig_launch(rig.list, kernel, groups, NULL));
}

static ze_result_t try_launch(ze_kernel_handle_t kernel, ze_group_count_t groups)
{
    return zeCommandListAppendLaunchKernel(rig.list, kernel, &groups, NULL, 0, NULL);
}

/* 0 unless a child process has run. */
static long faults_of_children(void)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    return usage.ru_minflt;
}

START_TEST(runs_any_group_size_without_a_child_process)
{
    static const uint32_t sizes[][3] = {{1, 1, 1}, {7, 1, 1}, {4, 3, 1}, {2, 3, 5}, {256, 1, 1}};
    rig_open();
    ze_kernel_handle_t kernel = rig_kernel("coordinates");
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        uint32_t width = 3 * sizes[i][0];
        uint32_t height = 2 * sizes[i][1];
        size_t items = (size_t)width * height * 2 * sizes[i][2];
        uint32_t(*out)[4] = rig_memory(items * sizeof *out);
        rig_set_pointer(kernel, 0, out);
        assert_ok(zeKernelSetGroupSize(kernel, sizes[i][0], sizes[i][1], sizes[i][2]));
        assert_ok(try_launch(kernel, (ze_group_count_t){3, 2, 2}));
        rig_finish(rig.list);
        for (uint32_t at = 0; at < items; at++) {
            uint32_t expected[4] = {at % width, at / width % height, at / width / height,
                                    sizes[i][0] * sizes[i][1] * sizes[i][2]};
            ck_assert_int_eq(memcmp(out[at], expected, sizeof expected), 0);
        }
    }
    ck_assert_int_eq(faults_of_children(), 0);
    rig_close();
}
END_TEST

START_TEST(passes_scalars_vectors_and_structs)
{
    rig_open();
    ze_kernel_handle_t kernel = rig_kernel("echo_arguments");
    double *out = rig_memory(8 * sizeof *out);
    int8_t a = -3;
    uint16_t b = 60000;
    int32_t c = -70000;
    uint64_t d = 1ULL << 40;
    float e = 1.5F;
    double f = -2.25;
    float g[4] = {1, 2, 3, 4};
    struct {
        int8_t small;
        double wide;
        int32_t last;
    } h = {5, 0.5, 100};
    rig_set_pointer(kernel, 0, out);
    set_value(kernel, 1, a);
    set_value(kernel, 2, b);
    set_value(kernel, 3, c);
    set_value(kernel, 4, d);
    set_value(kernel, 5, e);
    set_value(kernel, 6, f);
    set_value(kernel, 7, g);
    set_value(kernel, 8, h);
    run(kernel, 1);
    double expected[8] = {-3, 60000, -70000, 0x1p40, 1.5, -2.25, 41, 105.5};
    for (size_t i = 0; i < LENGTH(expected); i++)
        ck_assert_double_eq(out[i], expected[i]);
    rig_close();
}
END_TEST

START_TEST(gives_local_memory_and_barriers)
{
    rig_open();
    ze_kernel_handle_t kernel = rig_kernel("three_locals");
    ze_kernel_preferred_group_size_properties_t preferred = {
        .stype = ZE_STRUCTURE_TYPE_KERNEL_PREFERRED_GROUP_SIZE_PROPERTIES,
    };
    ze_kernel_properties_t properties = {
        .stype = ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES,
        .pNext = &preferred,
    };
    assert_ok(zeKernelGetProperties(kernel, &properties));
    ck_assert_uint_eq(properties.numKernelArgs, 3);
    ck_assert_uint_eq(properties.requiredGroupSizeX, 16);
    ck_assert_uint_eq(properties.localMemSize, 16 * sizeof(int32_t));
    ck_assert_uint_gt(preferred.preferredMultiple, 0);

    int32_t *out = rig_memory(16 * sizeof *out);
    rig_set_pointer(kernel, 0, out);
    assert_ok(zeKernelSetArgumentValue(kernel, 1, 16, NULL));
    assert_ok(zeKernelSetArgumentValue(kernel, 2, 16 * sizeof *out, NULL));
    assert_result(zeKernelSetGroupSize(kernel, 8, 1, 1), ERROR_INVALID_GROUP_SIZE_DIMENSION);
    assert_ok(zeKernelSetGroupSize(kernel, 16, 1, 1));
    run(kernel, 1);
    for (int lane = 0; lane < 16; lane++)
        ck_assert_int_eq(out[lane], 10101 * (15 - lane));

    ze_device_compute_properties_t limits = {.stype = ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES};
    assert_ok(zeDeviceGetComputeProperties(rig.device, &limits));
    assert_ok(zeKernelSetArgumentValue(kernel, 1, limits.maxSharedLocalMemory, NULL));
    assert_result(try_launch(kernel, (ze_group_count_t){1, 1, 1}), ERROR_OUT_OF_DEVICE_MEMORY);
    rig_close();
}
END_TEST

START_TEST(follows_interior_stored_and_null_pointers)
{
    rig_open();
    uint64_t *first = rig_memory(64);
    uint64_t *second = rig_memory(64);
    first[2] = (uintptr_t)&second[4];
    first[3] = 40;
    second[5] = 2;
    ze_kernel_handle_t kernel = rig_kernel("sum_list");
    assert_ok(zeKernelSetIndirectAccess(kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED));
    rig_set_pointer(kernel, 0, &first[7]);
    rig_set_pointer(kernel, 1, &first[2]);
    run(kernel, 1);
    ck_assert_uint_eq(first[7], 42);

    int32_t *answer = rig_memory(sizeof *answer);
    kernel = rig_kernel("is_null");
    rig_set_pointer(kernel, 0, answer);
    rig_set_pointer(kernel, 1, NULL);
    run(kernel, 1);
    ck_assert_int_eq(*answer, 1);
    rig_set_pointer(kernel, 1, first);
    run(kernel, 1);
    ck_assert_int_eq(*answer, 0);
    assert_ok(zeKernelSetArgumentValue(kernel, 1, sizeof(void *), NULL));
    run(kernel, 1);
    ck_assert_int_eq(*answer, 1);
    rig_close();
}
END_TEST

START_TEST(counts_dimensions_from_the_grid)
{
    rig_open();
    ze_kernel_handle_t kernel = rig_kernel("dimensions");
    uint32_t *out = rig_memory(sizeof *out);
    rig_set_pointer(kernel, 0, out);
    const ze_group_count_t grids[] = {{2, 1, 1}, {1, 2, 1}, {1, 1, 2}};
    for (size_t i = 0; i < LENGTH(grids); i++) {
        assert_ok(try_launch(kernel, grids[i]));
        rig_finish(rig.list);
        ck_assert_uint_eq(*out, i + 1);
    }
    rig_close();
}
END_TEST

START_TEST(refuses_bad_arguments_and_geometry)
{
    rig_open();
    ze_kernel_handle_t kernel = rig_kernel("group_sums");
    uint64_t word = 0;
    assert_result(zeKernelSetArgumentValue(kernel, 3, 8, &word),
                  ERROR_INVALID_KERNEL_ARGUMENT_INDEX);
    assert_result(zeKernelSetArgumentValue(kernel, 0, 4, &word),
                  ERROR_INVALID_KERNEL_ARGUMENT_SIZE);
    assert_result(zeKernelSetArgumentValue(kernel, 2, 8, &word), ERROR_INVALID_ARGUMENT);
    assert_result(zeKernelSetArgumentValue(kernel, 2, SIZE_MAX, NULL),
                  ERROR_INVALID_KERNEL_ARGUMENT_SIZE);
    assert_result(try_launch(kernel, (ze_group_count_t){1, 1, 1}), ERROR_INVALID_ARGUMENT);

    kernel = rig_kernel("saxpy");
    assert_result(zeKernelSetArgumentValue(kernel, 2, 8, &word),
                  ERROR_INVALID_KERNEL_ARGUMENT_SIZE);
    assert_result(zeKernelSetArgumentValue(kernel, 2, 4, NULL), ERROR_INVALID_ARGUMENT);

    kernel = rig_kernel("empty");
    assert_result(zeKernelSetGroupSize(kernel, 0, 1, 1), ERROR_INVALID_GROUP_SIZE_DIMENSION);
    assert_result(zeKernelSetGroupSize(kernel, 1024, 1024, 1), ERROR_INVALID_GROUP_SIZE_DIMENSION);
    assert_result(try_launch(kernel, (ze_group_count_t){1, 1, 0}), ERROR_INVALID_ARGUMENT);
    assert_result(try_launch(kernel, (ze_group_count_t){65536, 1, 65536}), ERROR_UNSUPPORTED_SIZE);
    assert_result(zeModuleDestroy(rig.module), ERROR_HANDLE_OBJECT_IN_USE);
    rig_close();
}
END_TEST

START_TEST(survives_division_by_zero)
{
    rig_open();
    ze_kernel_handle_t kernel = rig_kernel("divide");
    int32_t *out = rig_memory(2 * sizeof *out);
    int32_t zero = 0;
    rig_set_pointer(kernel, 0, out);
    set_value(kernel, 1, zero);
    set_value(kernel, 2, zero);
    run(kernel, 1);
    ck_assert_int_eq(out[1], 1);
    rig_close();
}
END_TEST

START_TEST(dies_of_a_store_through_null)
{
    signal(SIGSEGV, SIG_DFL); /* a sanitizer would turn it into an exit */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    rig_open();
    ze_kernel_handle_t kernel = rig_kernel("increment");
    rig_set_pointer(kernel, 0, NULL);
    run(kernel, 1);
}
END_TEST

START_TEST(lists_its_kernels_and_returns_its_binary)
{
    rig_open();
    const char *names[64];
    uint32_t count = LENGTH(names);
    assert_ok(zeModuleGetKernelNames(rig.module, &count, names));
    ck_assert_uint_gt(count, 10);
    for (uint32_t i = 0; i < count; i++)
        rig_kernel(names[i]);
    ze_kernel_handle_t kernel;
    ze_kernel_desc_t desc = {.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = "absent"};
    assert_result(zeKernelCreate(rig.module, &desc, &kernel), ERROR_INVALID_KERNEL_NAME);

    uint8_t *copy = rig_memory(rig_native.size);
    size_t size = rig_native.size - 1;
    assert_result(zeModuleGetNativeBinary(rig.module, &size, copy), ERROR_INVALID_SIZE);
    size = rig_native.size;
    assert_ok(zeModuleGetNativeBinary(rig.module, &size, copy));
    ck_assert_int_eq(memcmp(copy, rig_native.data, size), 0);
    rig_close();
}
END_TEST

START_TEST(keeps_a_module_when_its_twin_goes)
{
    rig_open();
    struct path log;
    ze_module_handle_t twin;
    assert_ok(rig_create_module(ZE_MODULE_FORMAT_NATIVE, rig_native, NULL, &twin, &log));
    assert_ok(zeModuleDestroy(twin));
    run(rig_kernel("empty"), 1);
    ck_assert_int_eq(faults_of_children(), 0);
    rig_close();
}
END_TEST

static void assert_refused(ze_module_format_t format, struct blob input, const char *flags,
                           const char *reason)
{
    struct path log;
    ze_module_handle_t module;
    ze_result_t result = rig_create_module(format, input, flags, &module, &log);
    assert_contains(log.text, reason);
    if (format == ZE_MODULE_FORMAT_NATIVE)
        assert_result(result, ERROR_INVALID_NATIVE_BINARY);
    else
        assert_result(result, ERROR_MODULE_BUILD_FAILURE);
}

START_TEST(refuses_a_damaged_native_binary)
{
    const struct {
        size_t at;
        const char *reason;
    } flips[] = {
        {0, "not a native binary"},
        {8, "has format"},
        {16, "another processor"},
        {48, "damaged"},
        {80, "damaged"},
        {rig_native.size - 1, "damaged"},
    };
    rig_open();
    for (size_t i = 0; i < LENGTH(flips); i++) {
        rig_native.data[flips[i].at] ^= 2;
        assert_refused(ZE_MODULE_FORMAT_NATIVE, rig_native, NULL, flips[i].reason);
        rig_native.data[flips[i].at] ^= 2;
    }
    assert_refused(ZE_MODULE_FORMAT_NATIVE, (struct blob){rig_native.data, 1000}, NULL, "damaged");
    assert_refused(ZE_MODULE_FORMAT_NATIVE, (struct blob){rig_native.data, 8}, NULL,
                   "not a native");
    assert_refused(ZE_MODULE_FORMAT_NATIVE, rig_spirv, NULL, "not a native");
    rig_close();
}
END_TEST

static void assert_source_refused(const char *source, const char *reason)
{
    struct blob spirv = rig_spirv_of(source);
    assert_refused(ZE_MODULE_FORMAT_IL_SPIRV, spirv, NULL, reason);
    blob_fini(&spirv);
}

START_TEST(explains_a_failed_build)
{
    rig_open();
    assert_refused(ZE_MODULE_FORMAT_IL_SPIRV, rig_native, NULL, "not SPIR-V");
    assert_refused(ZE_MODULE_FORMAT_IL_SPIRV, rig_spirv, "-ze-opt-disable -fast", "'-fast'");
    assert_source_refused("int missing(void); kernel void k(global int *p) { *p = missing(); }",
                          "missing");
    rig_close();
}
END_TEST

START_TEST(names_a_missing_translator)
{
    setenv("XPUD_TOOL_PATH", "", 1);
    rig_open();
    assert_refused(ZE_MODULE_FORMAT_IL_SPIRV, rig_spirv, NULL, TOOL_TRANSLATOR);
    rig_close();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("cpu_driver/kernels");
    TCase *tcase = test_case(suite, "kernels");
    tcase_add_unchecked_fixture(tcase, rig_compile, rig_discard);
    tcase_add_test(tcase, runs_any_group_size_without_a_child_process);
    tcase_add_test(tcase, passes_scalars_vectors_and_structs);
    tcase_add_test(tcase, gives_local_memory_and_barriers);
    tcase_add_test(tcase, follows_interior_stored_and_null_pointers);
    tcase_add_test(tcase, counts_dimensions_from_the_grid);
    tcase_add_test(tcase, refuses_bad_arguments_and_geometry);
    tcase_add_test(tcase, survives_division_by_zero);
    tcase_add_test_raise_signal(tcase, dies_of_a_store_through_null, SIGSEGV);
    tcase_add_test(tcase, lists_its_kernels_and_returns_its_binary);
    tcase_add_test(tcase, keeps_a_module_when_its_twin_goes);
    tcase_add_test(tcase, refuses_a_damaged_native_binary);
    tcase_add_test(tcase, explains_a_failed_build);
    tcase_add_test(tcase, names_a_missing_translator);
    return suite;
}
