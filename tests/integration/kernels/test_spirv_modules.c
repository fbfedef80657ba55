/* SPIR-V that others wrote, from tests/kernels/NAME.spvasm, and what its kernels compute. */
#include "tests/harness/session.h"

#include <stdio.h>

#include "proto/limits.h"

#define CONSTANT(id, type, value) \
    {                             \
        id, sizeof(type), &(type) \
        {                         \
            value                 \
        }                         \
    }

static xpud_status load_with(const char *name, const xpud_spec_constant *constants, size_t count,
                             xpud_module **module)
{
    char path[64];
    struct blob spirv;
    struct failure failure;
    snprintf(path, sizeof path, "tests/kernels/%s.spv", name);
    assert_succeeds(file_read(test_build_path(path).text, LIMIT_MODULE_BYTES, &spirv, &failure));
    const xpud_module_options options = {
        .struct_size = sizeof options, .spec_constants = constants, .spec_constant_count = count};
    xpud_status status = xpud_module_load_with(
        the.context, &(xpud_source){name, spirv.data, spirv.size}, &options, module);
    blob_fini(&spirv);
    return status;
}

static xpud_module *load(const char *name)
{
    xpud_module *module;
    assert_ok(load_with(name, NULL, 0, &module));
    return module;
}

static void *allocate_zeros(size_t size)
{
    return memset(session_alloc(&the, XPUD_MEMORY_SHARED, size), 0, size);
}

static const xpud_kernel *run(const xpud_module *module, const char *name, const xpud_range *range,
                              const xpud_arg *args, size_t arg_count)
{
    const xpud_kernel *kernel;
    assert_ok(xpud_module_find_kernel(module, name, &kernel));
    assert_ok(xpud_launch(the.queue, kernel, range, args, arg_count, NULL));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    return kernel;
}

static void assert_kernel_fails(const xpud_module *module, const char *name, const char *part)
{
    const xpud_kernel *kernel;
    ck_assert_int_ne(xpud_module_find_kernel(module, name, &kernel), XPUD_OK);
    assert_contains(xpud_last_error(), name);
    assert_contains(xpud_last_error(), part);
}

START_TEST(built_in_variables_are_read_through_any_pointer)
{
    const int expected[] = {200, 10, 20, 201, 111, 121};
    xpud_module *module = load("dpcpp");
    int *out = allocate_zeros(sizeof expected);
    run(module, "ids", &(xpud_range){.dimensions = 2, .global = {3, 2}},
        ARGS(xpud_arg_pointer(out)));
    ck_assert_mem_eq(out, expected, sizeof expected);

    const xpud_kernel *width = run(module, "width", RANGE(32), ARGS(xpud_arg_pointer(out)));
    ck_assert_uint_eq(xpud_kernel_get_info(width)->sub_group_size, 16);
    ck_assert_str_eq(xpud_kernel_get_info(width)->params[0]->type_name, "void*");
    ck_assert_int_eq(out[0], 16);
    xpud_module_unload(module);
}
END_TEST

START_TEST(a_device_global_has_its_host_name_too)
{
    xpud_module *module = load("dpcpp");
    int *out = allocate_zeros(sizeof *out);
    assert_kernel_fails(module, "lacking", "__devicelib_absent");
    run(module, "count", RANGE(1), ARGS(xpud_arg_pointer(out)));
    run(module, "count", RANGE(1), ARGS(xpud_arg_pointer(out)));
    ck_assert_int_eq(*out, 44);

    void *address;
    void *host_address;
    size_t size;
    assert_ok(xpud_module_variable(module, "counter", &address, NULL));
    assert_ok(xpud_module_variable(module, "_Z7counter", &host_address, &size));
    ck_assert_ptr_eq(host_address, address);
    ck_assert_uint_eq(size, sizeof *out);
    xpud_module_unload(module);
}
END_TEST

START_TEST(bfloat16_rounds_to_the_nearest_even)
{
    const uint32_t given[] = {0x3f807fff, 0x3f808000, 0x3f808001, 0xbf818000,
                              0x7f7fffff, 0xff800000, 0x7f800001, 0xffffffff};
    const uint32_t expected[] = {0x3f800000, 0x3f800000, 0x3f810000, 0xbf820000,
                                 0x7f800000, 0xff800000, 0x7fc00000, 0xffff0000};
    xpud_module *module = load("sycl");
    void *numbers = memcpy(allocate_zeros(sizeof given), given, sizeof given);
    run(module, "rounds", RANGE(LENGTH(given)), ARGS(xpud_arg_pointer(numbers)));
    ck_assert_mem_eq(numbers, expected, sizeof expected);
    xpud_module_unload(module);
}
END_TEST

START_TEST(a_fence_is_the_barrier_of_a_part_of_a_sub_group)
{
    const int expected[] = {0, 1, 1, 0};
    xpud_module *module = load("sycl");
    int *numbers = memset(allocate_zeros(sizeof expected), 0xff, sizeof expected);
    run(module, "exchange", RANGE(8), ARGS(xpud_arg_pointer(numbers)));
    ck_assert_mem_eq(numbers, expected, sizeof expected);
    xpud_module_unload(module);
}
END_TEST

START_TEST(a_failed_assert_is_printed)
{
    char text[200] = "";
    size_t size;
    const xpud_kernel *kernel;
    xpud_module *module = load("sycl");
    xpud_queue *queue = session_open_queue_with(&the, (xpud_queue_options){.keep_output = true});
    char *names = memcpy(allocate_zeros(6), "e\0F\0f", 6);
    assert_ok(xpud_module_find_kernel(module, "fails", &kernel));
    assert_ok(xpud_launch(queue, kernel, RANGE(1), ARGS(xpud_arg_pointer(names)), NULL));
    assert_ok(xpud_queue_wait(queue, XPUD_FOREVER));
    assert_ok(xpud_queue_read_output(queue, text, sizeof text - 1, &size));
    ck_assert_str_eq(text, FAILED_ASSERT_TEXT "F:39: f: `e` at global id [4,2,1]\n");
    xpud_queue_close(queue);
    xpud_module_unload(module);
}
END_TEST

/* Each object of DPC++ that needs such a function exports one, and some are SPIR-V 1.5. */
START_TEST(the_translators_own_functions_link_and_run)
{
    struct blob objects[2];
    struct failure failure;
    for (int i = 0; i < 2; i++) {
        assert_succeeds(file_read(test_build_path("tests/kernels/sycl.spv").text,
                                  LIMIT_MODULE_BYTES, &objects[i], &failure));
        ((uint32_t *)objects[i].data)[1] = 0x10500;
    }
    static const char *const kernels[] = {"rounds", "fill", "exchange", "fails"};
    for (size_t i = 0; i < LENGTH(kernels); i++)
        *(char *)memmem(objects[1].data, objects[1].size, kernels[i], strlen(kernels[i]) + 1) = 'x';
    const xpud_source sources[] = {{"a", objects[0].data, objects[0].size},
                                   {"b", objects[1].data, objects[1].size}};
    xpud_binary *linked;
    xpud_module *module;
    assert_ok(xpud_link(the.context, sources, LENGTH(sources), &linked));
    assert_ok(xpud_module_load(the.context, NULL, linked->data, linked->size, NULL, &module));
    char *bytes = allocate_zeros(2);
    run(module, "fill", RANGE(1), ARGS(xpud_arg_pointer(bytes)));
    run(module, "xill", RANGE(1), ARGS(xpud_arg_pointer(bytes + 1)));
    ck_assert_mem_eq(bytes, "\7\7", 2);
    xpud_module_unload(module);
    xpud_binary_free(linked);
    blob_fini(&objects[0]);
    blob_fini(&objects[1]);
}
END_TEST

START_TEST(arithmetic_gives_carries_and_high_halves)
{
    const int expected[] = {2, 1, 8, 1, -15, 4, -15, -1, -6, 10, 1, 0};
    xpud_module *module = load("instructions");
    int *numbers = allocate_zeros(sizeof expected);
    numbers[0] = -3;
    numbers[1] = 5;
    run(module, "arithmetic", RANGE(1), ARGS(xpud_arg_pointer(numbers)));
    ck_assert_mem_eq(numbers, expected, sizeof expected);
    xpud_module_unload(module);
}
END_TEST

START_TEST(pointers_and_initial_values_are_right_beside_kernels_that_fail)
{
    const int expected[] = {6, 6, -5, 1, 0, 6, 6};
    xpud_module *module = load("instructions");
    assert_kernel_fails(module, "clock", "OpReadClockKHR");
    assert_kernel_fails(module, "picture", "a depth or multi-sample image");
    for (int launch = 0; launch < 2; launch++) {
        int *out = allocate_zeros(sizeof expected);
        run(module, "memory", RANGE(1), ARGS(xpud_arg_pointer(out)));
        ck_assert_mem_eq(out, expected, sizeof expected);
    }
    xpud_module_unload(module);
}
END_TEST

/* What the kernel of constants.spvasm stores. */
struct constant_values {
    double d;
    int64_t l;
    int64_t quotient;
    int32_t doubled[2];
    float f;
    float square;
    int32_t i;
    uint16_t h;
    int16_t s;
    int8_t c;
    uint8_t flags[2];
};

static void assert_constants(const xpud_spec_constant *constants, size_t count,
                             const struct constant_values *expected, uint32_t group_size)
{
    xpud_module *module;
    struct constant_values *values = allocate_zeros(sizeof *values);
    int *rows = allocate_zeros(16 * sizeof *rows);
    assert_ok(load_with("constants", constants, count, &module));
    const xpud_kernel *kernel =
        run(module, "k", RANGE(group_size), ARGS(xpud_arg_pointer(values), xpud_arg_pointer(rows)));
    ck_assert_uint_eq(xpud_kernel_get_info(kernel)->required_group[0], group_size);
    ck_assert_int_eq(memcmp(values, expected, offsetof(struct constant_values, flags) + 2), 0);
    ck_assert_int_eq(rows[group_size], expected->i);
    xpud_module_unload(module);
}

START_TEST(constants_of_every_type_take_their_values)
{
    const struct constant_values defaults = {0.5, 5000000000, 555555555, {14, 2}, 1.5F,  2.25F,
                                             7,   0x3c00,     300,       9,       {1, 0}};
    const struct constant_values given = {-1e300, -(1LL << 40), 1LL << 38, {-10, 6}, 3,     9,
                                          -5,     0xc000,       -2,        -4,       {0, 1}};
    const xpud_spec_constant constants[] = {
        CONSTANT(9, int32_t, 3),       CONSTANT(3, int32_t, 1000),
        CONSTANT(0, double, -1e300),   CONSTANT(1, int64_t, -(1LL << 40)),
        CONSTANT(2, float, 3),         CONSTANT(3, int32_t, -5),
        CONSTANT(4, uint16_t, 0xc000), CONSTANT(5, int16_t, -2),
        CONSTANT(6, int8_t, -4),       CONSTANT(7, uint8_t, 0),
        CONSTANT(8, uint8_t, 2),
    };
    assert_constants(NULL, 0, &defaults, 2);
    assert_constants(constants, LENGTH(constants), &given, 6);
    assert_constants(NULL, 0, &defaults, 2);
}
END_TEST

START_TEST(a_wrong_constant_is_refused)
{
    const struct {
        xpud_spec_constant constant;
        const char *part;
    } refusals[] = {
        {CONSTANT(10, int32_t, 1), "no specialization constant 10"},
        {CONSTANT(1, int32_t, 1), "constant 1 has a size of 8, but the value given has 4"},
        {CONSTANT(9, int32_t, 0), "an array's length is 0"},
    };
    for (size_t i = 0; i < LENGTH(refusals); i++) {
        xpud_module *module;
        assert_status(load_with("constants", &refusals[i].constant, 1, &module),
                      XPUD_ERROR_INVALID_ARGUMENT, refusals[i].part);
    }
}
END_TEST

/* The source goes through the translator in both directions. */
START_TEST(a_long_name_and_addresses_in_constants_survive_spirv)
{
    static const char body[] = "typedef struct { char c; constant int *p; } entry;\n"
                               "constant int table[] = {10, 20, 30, 40};\n"
                               "constant int *constant last = &table[2];\n"
                               "constant entry entries[] = {{1, table}, {2, &table[3]}};\n"
                               "constant entry *constant second = &entries[1];\n"
                               "constant ulong address = (ulong)&table[1];\n"
                               "kernel void NAME(global int *out) {\n"
                               "    constant int *constant volatile *p = &last;\n"
                               "    out[0] = **p;\n"
                               "    out[1] = *second[out[1]].p;\n"
                               "    out[2] = *(constant int *)address;\n"
                               "}\n";
    const int expected[] = {30, 40, 20};
    char options[sizeof "-DNAME=" + LIMIT_KERNEL_NAME_BYTES] = "";
    char *name = memset(stpcpy(options, "-DNAME="), 'k', LIMIT_KERNEL_NAME_BYTES);
    xpud_binary *binary;
    xpud_module *module;
    int *out = allocate_zeros(sizeof expected);
    assert_ok(xpud_compile(the.context, &(xpud_source){"k.cl", body, strlen(body)}, NULL, 0,
                           options, &binary));
    assert_ok(xpud_module_load(the.context, NULL, binary->data, binary->size, NULL, &module));
    run(module, name, RANGE(1), ARGS(xpud_arg_pointer(out)));
    ck_assert_mem_eq(out, expected, sizeof expected);
    xpud_module_unload(module);
    xpud_binary_free(binary);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("spirv_modules");
    if (!test_has_compiler()) {
        test_skip("spirv_modules", "no OpenCL C compiler is installed");
        return suite;
    }
    TCase *tcase = session_case(suite, "spirv_modules");
    tcase_add_test(tcase, built_in_variables_are_read_through_any_pointer);
    tcase_add_test(tcase, a_device_global_has_its_host_name_too);
    tcase_add_test(tcase, bfloat16_rounds_to_the_nearest_even);
    tcase_add_test(tcase, a_fence_is_the_barrier_of_a_part_of_a_sub_group);
    tcase_add_test(tcase, a_failed_assert_is_printed);
    tcase_add_test(tcase, the_translators_own_functions_link_and_run);
    tcase_add_test(tcase, arithmetic_gives_carries_and_high_halves);
    tcase_add_test(tcase, pointers_and_initial_values_are_right_beside_kernels_that_fail);
    tcase_add_test(tcase, constants_of_every_type_take_their_values);
    tcase_add_test(tcase, a_wrong_constant_is_refused);
    tcase_add_test(tcase, a_long_name_and_addresses_in_constants_survive_spirv);
    return suite;
}
