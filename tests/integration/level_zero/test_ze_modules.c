/* Level Zero's modules and kernels: building, specializing, linking, and what a launch captures. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "proto/limits.h"
#include "tests/harness/level_zero_commands.h"
#include "tests/harness/server.h"
#include "tests/harness/specialized.h"

#define SPIRV ZE_MODULE_FORMAT_IL_SPIRV
#define NATIVE ZE_MODULE_FORMAT_NATIVE

static ze_module_handle_t modules[16];
static ze_kernel_handle_t kernels[16];
static size_t module_count;
static size_t kernel_count;
static char last_log[4096];

static void destroy_all(void)
{
    level_zero_commands_clean_up();
    while (kernel_count > 0)
        assert_ze(zeKernelDestroy(kernels[--kernel_count]));
    while (module_count > 0)
        assert_ze(zeModuleDestroy(modules[--module_count]));
}

static void take_log(ze_module_build_log_handle_t log)
{
    size_t size = 0;
    assert_ze(zeModuleBuildLogGetString(log, &size, NULL));
    size_t room = sizeof last_log;
    assert_ze(zeModuleBuildLogGetString(log, &room, last_log));
    ck_assert_uint_eq(size, strlen(last_log) + 1);
    assert_ze(zeModuleBuildLogDestroy(log));
}

/* A module that is made goes to modules[module_count - 1]. */
static ze_result_t try_module(ze_module_desc_t description)
{
    ze_module_build_log_handle_t log;
    description.stype = ZE_STRUCTURE_TYPE_MODULE_DESC;
    ze_result_t result =
        zeModuleCreate(ze.context, ze.device, &description, &modules[module_count], &log);
    module_count += result == ZE_RESULT_SUCCESS;
    take_log(log);
    return result;
}

static ze_module_handle_t module_from(ze_module_desc_t description)
{
    assert_ze(try_module(description));
    return modules[module_count - 1];
}

static ze_module_desc_t describe(ze_module_format_t format, const void *code, size_t size)
{
    return (ze_module_desc_t){.format = format, .inputSize = size, .pInputModule = code};
}

static xpud_binary *compile(const char *text)
{
    xpud_binary *spirv;
    assert_ok(xpud_compile(the.context, &(xpud_source){"test.cl", text, strlen(text)}, NULL, 0,
                           "-cl-std=CL2.0", &spirv));
    return spirv;
}

static ze_module_handle_t module_of(const char *text)
{
    xpud_binary *spirv = compile(text);
    ze_module_handle_t module = module_from(describe(SPIRV, spirv->data, spirv->size));
    xpud_binary_free(spirv);
    return module;
}

static ze_result_t try_kernel(ze_module_handle_t module, const char *name)
{
    const ze_kernel_desc_t description = {ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = name};
    ze_result_t result = zeKernelCreate(module, &description, &kernels[kernel_count]);
    kernel_count += result == ZE_RESULT_SUCCESS;
    return result;
}

static ze_kernel_handle_t kernel_of(ze_module_handle_t module, const char *name)
{
    assert_ze(try_kernel(module, name));
    return kernels[kernel_count - 1];
}

static ze_result_t try_launch(ze_kernel_handle_t kernel, ze_group_count_t groups)
{
    return zeCommandListAppendLaunchKernel(runner_new(IMMEDIATE_SYNCHRONOUS).list, kernel, &groups,
                                           NULL, 0, NULL);
}

/* Gives the kernel 16 integers as its first argument. */
static int *give_output(ze_kernel_handle_t kernel)
{
    int *out = memset(memory_new(HOST_MEMORY, 16 * sizeof *out), 0, 16 * sizeof *out);
    set_argument(kernel, 0, int *, out);
    return out;
}

static int run(ze_module_handle_t module, const char *name)
{
    ze_kernel_handle_t kernel = kernel_of(module, name);
    int *out = give_output(kernel);
    assert_ze(try_launch(kernel, *ONE_GROUP));
    return *out;
}

static ze_result_t try_link(uint32_t count, ze_module_handle_t *list)
{
    ze_module_build_log_handle_t log;
    ze_result_t result = zeModuleDynamicLink(count, list, &log);
    take_log(log);
    return result;
}

#define LIST(...)                                                                        \
    sizeof((ze_module_handle_t[]){__VA_ARGS__}) / sizeof(void *), (ze_module_handle_t[]) \
    {                                                                                    \
        __VA_ARGS__                                                                      \
    }

#define ONE_CONSTANT(id, type, value) \
    (&(const ze_module_constants_t){1, &(uint32_t){id}, (const void *[]){&(type){value}}})

/* ---- Modules ---- */

START_TEST(constants_have_the_modules_sizes_and_stay_in_its_native_binary)
{
    ze_module_desc_t description = describe(SPIRV, specialized_spirv, sizeof specialized_spirv);
    ck_assert_int_eq(run(module_from(description), "k"), 30);
    description.pConstants = ONE_CONSTANT(SPEC_ID_FLAG, uint8_t, 0);
    ck_assert_int_eq(run(module_from(description), "k"), 1);
    description.pConstants = ONE_CONSTANT(SPEC_ID_NUMBER, int, -77777);
    ze_module_handle_t module = module_from(description);
    ck_assert_int_eq(run(module, "k"), -77777);

    size_t size;
    assert_ze(zeModuleGetNativeBinary(module, &size, NULL));
    uint8_t *binary = memory_new(PLAIN_MEMORY, size);
    assert_ze(zeModuleGetNativeBinary(module, &(size_t){0}, binary));
    ck_assert_int_eq(run(module_from(describe(NATIVE, binary, size)), "k"), -77777);

    description.pConstants = ONE_CONSTANT(8, int, 1);
    assert_ze_error(try_module(description), ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
                    "no specialization constant 8");
}
END_TEST

START_TEST(the_log_names_what_is_wrong)
{
    ze_module_desc_t description = describe(SPIRV, specialized_spirv, sizeof specialized_spirv);
    description.pBuildFlags = "-ze-opt-level=2,-g -ze-opt-greater-than-4GB-buffer-required";
    module_from(description);
    ck_assert_str_eq(last_log, "");
    description.pBuildFlags = "-ze-opt-disable -vc-codegen";
    module_from(description);
    ck_assert_str_eq(last_log,
                     "warning: the flag -vc-codegen is not supported, and has no effect\n");

    assert_ze_error(try_module(describe(NATIVE, "\177ELF", 4)),
                    ZE_RESULT_ERROR_INVALID_NATIVE_BINARY, "spir64");
    for (size_t size = 1; size < sizeof specialized_spirv; size += 23) {
        description = describe(SPIRV, specialized_spirv, size);
        description.pConstants = size % 2 ? ONE_CONSTANT(SPEC_ID_NUMBER, int, 1) : NULL;
        assert_ze_error(try_module(description), ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, "");
        assert_contains(last_log, "SPIR-V");
    }
}
END_TEST

/* DPC++ would take a lack of memory as a reason to compile again. */
START_TEST(a_kernel_past_a_compilers_limit_fails_as_a_build)
{
    char text[4096] = "kernel void small(global int *o) { *o = 7; }"
                      "void f0(void) { barrier(CLK_GLOBAL_MEM_FENCE); }";
    for (int i = 1; i <= 30; i++)
        sprintf(text + strlen(text), "__attribute__((noinline)) void f%d(void) { f%d(); f%d(); }",
                i, i - 1, i - 1);
    sprintf(text + strlen(text), "kernel void large(void) { f30(); }");
    ze_module_handle_t module = module_of(text);
    assert_ze_error(try_kernel(module, "large"), ZE_RESULT_ERROR_MODULE_BUILD_FAILURE,
                    "has more than the limit");
    ck_assert_int_eq(run(module, "small"), 7);
}
END_TEST

START_TEST(a_module_lists_its_kernels_and_has_variables_of_its_own)
{
    const char *text = "global int table[3] = {5, 6, 7};"
                       "kernel void take(global int *o) { *o = table[1]++; }"
                       "kernel void other(void) {}";
    ze_module_handle_t module = module_of(text);
    const char *names[3];
    uint32_t count = LENGTH(names);
    assert_ze(zeModuleGetKernelNames(module, &count, names));
    ck_assert_uint_eq(count, 2);
    ck_assert_str_eq(names[0], "take");
    ck_assert_str_eq(names[1], "other");
    assert_ze_error(try_kernel(module, "tak"), ZE_RESULT_ERROR_INVALID_KERNEL_NAME, "'tak'");

    void *table;
    size_t size;
    int values[3] = {0, 40, 0};
    assert_ze(zeModuleGetGlobalPointer(module, "table", &size, &table));
    ck_assert_uint_eq(size, sizeof values);
    copy_now(table, values, size);
    ck_assert_int_eq(run(module, "take"), 40);
    ck_assert_int_eq(run(module_of(text), "take"), 6);
    copy_now(values, table, size);
    ck_assert_int_eq(values[1], 41);
    assert_ze_error(zeModuleGetGlobalPointer(module, "chair", NULL, &table),
                    ZE_RESULT_ERROR_INVALID_GLOBAL_NAME, "chair");
}
END_TEST

START_TEST(a_variable_can_be_copied_when_the_quota_is_full)
{
    struct level_zero neighbour;
    server_start("[limits]\nmemory = 16M\n");
    session_open(&the, &server);
    level_zero_open(&ze, &server);
    level_zero_open(&neighbour, &server);
    void *variable;
    int value = 0;
    assert_ze(zeModuleGetGlobalPointer(module_of("global int n = 7; kernel void k(void) { n++; }"),
                                       "n", NULL, &variable));
    level_zero_fill_quota(&neighbour);

    copy_now(&value, variable, sizeof value);
    ck_assert_int_eq(value, 7);
    destroy_all();
    level_zero_close(&neighbour);
    level_zero_close(&ze);
    session_close(&the);
    server_stop();
}
END_TEST

/* ---- Linking ---- */

#define CALLER "int twice(int); kernel void k(global int *o) { *o = twice(21); }"
#define CALLEE "int twice(int x) { return 2 * x; }"

START_TEST(a_programs_modules_are_specialized_apart_and_linked)
{
    uint32_t renamed[LENGTH(specialized_spirv)];
    memcpy(renamed, specialized_spirv, sizeof renamed);
    *(char *)memchr(renamed, 'k', sizeof renamed) = 'j';
    xpud_binary *caller =
        compile("int twice(int); kernel void c(global int *o) { *o = twice(4); }");
    xpud_binary *callee = compile(CALLEE);
    ze_module_program_exp_desc_t program = {
        .stype = ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC,
        .count = 4,
        .inputSizes = (size_t[]){sizeof renamed, sizeof renamed, caller->size, callee->size},
        .pInputModules = (const uint8_t *[]){(const void *)specialized_spirv, (void *)renamed,
                                             caller->data, callee->data},
        .pConstants =
            (const ze_module_constants_t *[]){ONE_CONSTANT(SPEC_ID_NUMBER, int, 11),
                                              ONE_CONSTANT(SPEC_ID_NUMBER, int, 12), NULL, NULL},
    };
    ze_module_desc_t description = describe(SPIRV, "", 1);
    description.pNext = &program;
    ze_module_handle_t module = module_from(description);
    ck_assert_int_eq(run(module, "k"), 11);
    ck_assert_int_eq(run(module, "j"), 12);
    ck_assert_int_eq(run(module, "c"), 8);

    program.pInputModules[1] = program.pInputModules[0];
    assert_ze_error(try_module(description), ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, "defined twice");
    xpud_binary_free(caller);
    xpud_binary_free(callee);
}
END_TEST

static bool has_imports(ze_module_handle_t module)
{
    ze_module_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_MODULE_PROPERTIES};
    assert_ze(zeModuleGetProperties(module, &properties));
    return properties.flags == ZE_MODULE_PROPERTY_FLAG_IMPORTS;
}

START_TEST(a_module_with_imports_waits_for_its_link)
{
    const ze_result_t refused = ZE_RESULT_ERROR_MODULE_LINK_FAILURE;
    ze_module_handle_t caller = module_of(CALLER);
    ze_module_handle_t callee = module_of(CALLEE);
    ck_assert(has_imports(caller) && !has_imports(callee));
    assert_ze_error(try_kernel(caller, "k"), ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED, "twice");
    assert_ze_error(try_link(LIST(caller)), refused, "");
    ck_assert_str_eq(last_log, "no module exports twice\n");
    assert_ze_error(try_link(LIST(caller, callee, module_of(CALLEE))), refused, "defined twice");

    assert_ze(try_link(LIST(callee, caller)));
    ck_assert_int_eq(run(caller, "k"), 42);
    assert_ze(try_link(LIST(caller)));
    ze_module_handle_t second = module_of(CALLER);
    assert_ze(try_link(LIST(second, callee)));
    ck_assert_int_eq(run(second, "k"), 42);
}
END_TEST

START_TEST(linked_modules_share_their_variables)
{
    const char *user = "extern global int total; int step(void) { return 3; }"
                       "kernel void peek(global int *o) { *o = total; }";
    ze_module_handle_t owner =
        module_of("global int total = 10; int step(void);"
                  "kernel void add(global int *o) { *o = total += step(); }");
    ze_module_handle_t reader = module_of(user);
    assert_ze(try_link(LIST(owner, reader)));
    ck_assert_int_eq(run(owner, "add"), 13);
    ck_assert_int_eq(run(reader, "peek"), 13);
    assert_ze_error(try_kernel(reader, "add"), ZE_RESULT_ERROR_INVALID_KERNEL_NAME, "");
    void *addresses[2];
    assert_ze(zeModuleGetGlobalPointer(owner, "total", NULL, &addresses[0]));
    assert_ze(zeModuleGetGlobalPointer(reader, "total", NULL, &addresses[1]));
    ck_assert_ptr_eq(addresses[0], addresses[1]);

    /* A copy of the variable would give a wrong result. */
    ze_module_handle_t late =
        module_of("extern global int total; kernel void late(global int *o) { *o = total; }");
    assert_ze_error(try_link(LIST(late, owner)), ZE_RESULT_ERROR_MODULE_LINK_FAILURE,
                    "module 1 has been used");
}
END_TEST

/* ---- Kernels ---- */

#define MIXED                                                                     \
    "kernel void k(global int *o, long wide, local int *shared, global int *p) {" \
    "  *shared = wide >> 32; o[0] = *shared; o[1] = !p; if (wide == 1) o[2] = *p; }"

START_TEST(arguments_are_checked_and_null_means_zero)
{
    ze_kernel_handle_t kernel = kernel_of(module_of(MIXED), "k");
    int *out = give_output(kernel);
    assert_ze_error(zeKernelSetArgumentValue(kernel, 4, 4, out),
                    ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX, "4 arguments");
    assert_ze_error(zeKernelSetArgumentValue(kernel, 1, 3, out),
                    ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE, "takes 8 bytes");
    set_argument(kernel, 1, int64_t, 9LL << 32);
    set_argument(kernel, 3, int *, out);
    assert_ze_error(try_launch(kernel, *ONE_GROUP), ZE_RESULT_ERROR_INVALID_ARGUMENT, "index 2");
    assert_ze(zeKernelSetArgumentValue(kernel, 2, SIZE_MAX, NULL));
    assert_ze_error(try_launch(kernel, *ONE_GROUP), ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY,
                    "local memory");
    assert_ze(zeKernelSetArgumentValue(kernel, 2, 4, NULL));
    assert_ze(try_launch(kernel, *ONE_GROUP));
    ck_assert(out[0] == 9 && out[1] == 0);

    assert_ze(zeKernelSetArgumentValue(kernel, 1, 8, NULL));
    assert_ze(zeKernelSetArgumentValue(kernel, 3, 8, NULL));
    assert_ze(try_launch(kernel, *ONE_GROUP));
    ck_assert(out[0] == 0 && out[1] == 1);
}
END_TEST

START_TEST(an_integer_may_have_another_size_if_its_value_stays)
{
    ze_kernel_handle_t kernel =
        kernel_of(module_of("kernel void k(global int *o, long wide, int narrow, float real) {"
                            "  o[0] = wide; o[1] = wide >> 32; o[2] = narrow; o[3] = real; }"),
                  "k");
    int *out = give_output(kernel);
    const ze_result_t refused = ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
    assert_ze_error(zeKernelSetArgumentValue(kernel, 1, 4, &(int32_t){-1}), refused, "takes 8");
    assert_ze_error(zeKernelSetArgumentValue(kernel, 2, 8, &(int64_t){1LL << 31}), refused,
                    "takes 4");
    assert_ze_error(zeKernelSetArgumentValue(kernel, 3, 8, &(double){0}), refused, "takes 4");
    assert_ze_error(zeKernelSetArgumentValue(kernel, 0, 4, &(int32_t){0}), refused, "takes 8");
    set_argument(kernel, 3, float, 5);
    set_argument(kernel, 1, int64_t, -1);
    set_argument(kernel, 1, int32_t, 7);
    set_argument(kernel, 2, int64_t, INT32_MAX);
    assert_ze(try_launch(kernel, *ONE_GROUP));
    ck_assert(out[0] == 7 && out[1] == 0 && out[2] == INT32_MAX && out[3] == 5);
}
END_TEST

START_TEST(a_stray_pointer_does_harm_only_when_it_is_followed)
{
    ze_kernel_handle_t kernel = kernel_of(module_of(MIXED), "k");
    int *out = give_output(kernel);
    set_argument(kernel, 1, int64_t, 5LL << 32);
    assert_ze(zeKernelSetArgumentValue(kernel, 2, 4, NULL));
    set_argument(kernel, 3, uintptr_t, 0x1000);
    assert_ze(try_launch(kernel, *ONE_GROUP));
    ck_assert(out[0] == 5 && out[1] == 0);

    set_argument(kernel, 1, int64_t, 1);
    assert_ze_error(try_launch(kernel, *ONE_GROUP), ZE_RESULT_ERROR_DEVICE_LOST, "");
}
END_TEST

START_TEST(a_launch_has_its_group_size_and_offset)
{
    ze_kernel_handle_t kernel = kernel_of(
        module_of("kernel void k(global int *o) { atomic_inc(o); o[1] = get_work_dim();"
                  "  for (int i = 0; i < 3; i++) atomic_max(o + 2 + i, get_global_id(i)); }"),
        "k");
    int *out = give_output(kernel);
    assert_ze(zeKernelSetGroupSize(kernel, 3, 2, 1));
    assert_ze_error(zeKernelSetGroupSize(kernel, 3, 0, 1),
                    ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION, "in y");
    assert_ze_error(zeKernelSetGroupSize(kernel, 64, 64, 64),
                    ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION, "limit");
    assert_ze(try_launch(kernel, (ze_group_count_t){2, 1, 0}));
    assert_ze(try_launch(kernel, (ze_group_count_t){2, 1, 1}));
    ck_assert_mem_eq(out, ((int[]){12, 2, 5, 1, 0}), 5 * sizeof *out);
    assert_ze(zeKernelSetGlobalOffsetExp(kernel, 10, 20, 30));
    assert_ze(try_launch(kernel, *ONE_GROUP));
    ck_assert_mem_eq(out, ((int[]){18, 3, 12, 21, 30}), 5 * sizeof *out);

    static const uint32_t suggestions[][6] = {
        {1024, 1, 1, 256, 1, 1}, {1009, 1, 1, 1, 1, 1},  {0, 1, 1, 1, 1, 1},
        {30, 30, 30, 30, 6, 1},  {4, 2, 1000, 4, 2, 25},
    };
    for (size_t i = 0; i < LENGTH(suggestions); i++) {
        const uint32_t *items = suggestions[i];
        uint32_t group[3];
        assert_ze(zeKernelSuggestGroupSize(kernel, items[0], items[1], items[2], &group[0],
                                           &group[1], &group[2]));
        ck_assert_mem_eq(group, items + 3, sizeof group);
    }
}
END_TEST

START_TEST(a_kernel_describes_itself)
{
    ze_kernel_handle_t kernel = kernel_of(
        module_of("__attribute__((reqd_work_group_size(4, 2, 1), intel_reqd_sub_group_size(8)))"
                  "kernel void shaped(global int *o, local int *more) { *o = *more; }"),
        "shaped");
    assert_ze(zeKernelSetArgumentValue(kernel, 1, 400, NULL));
    ze_kernel_preferred_group_size_properties_t preferred = {
        .stype = ZE_STRUCTURE_TYPE_KERNEL_PREFERRED_GROUP_SIZE_PROPERTIES};
    ze_kernel_properties_t properties = {ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES, .pNext = &preferred};
    assert_ze(zeKernelGetProperties(kernel, &properties));
    ck_assert_uint_eq(properties.numKernelArgs, 2);
    ck_assert(properties.requiredGroupSizeX == 4 && properties.requiredGroupSizeY == 2);
    ck_assert(properties.requiredSubgroupSize == 8 && properties.maxSubgroupSize == 8);
    ck_assert_uint_ge(properties.localMemSize, 400);
    ck_assert_uint_gt(preferred.preferredMultiple, 0);
    assert_ze_error(zeKernelSetGroupSize(kernel, 8, 1, 1),
                    ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION, "must be 4x2x1");

    char text[100];
    assert_ze(zeKernelGetName(kernel, &(size_t){4}, text));
    ck_assert_str_eq(text, "sha");
    uint32_t size = 0;
    assert_ze(zeKernelGetSourceAttributes(kernel, &size, &(char *){NULL}));
    assert_ze(zeKernelGetSourceAttributes(kernel, &size, &(char *){text}));
    ck_assert_str_eq(text, "reqd_work_group_size(4,2,1) intel_reqd_sub_group_size(8)");

    ze_kernel_indirect_access_flags_t flags;
    assert_ze(zeKernelSetIndirectAccess(kernel, ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED));
    assert_ze(zeKernelGetIndirectAccess(kernel, &flags));
    ck_assert_uint_eq(flags, ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED);
}
END_TEST

/* The report starts just before the end of the first chunk that the runtime reads. */
START_TEST(a_failed_assert_aborts_the_program)
{
    ze_module_handle_t module = module_of(
        "kernel void k(global int *o) { for (int i = 0; i < 409; i++) printf(\"%10d\", i);"
        "printf(\"" FAILED_ASSERT_TEXT "as this test expects\\n\"); }");
    ck_assert_int_eq(setrlimit(RLIMIT_CORE, &(struct rlimit){0}), 0);
    ck_assert(freopen("/dev/null", "w", stdout) && freopen("/dev/null", "w", stderr));
    run(module, "k");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("ze_modules");
    if (!test_has_compiler()) {
        test_skip("ze_modules", "no OpenCL C compiler is installed");
        return suite;
    }
    TCase *tcase = level_zero_case(suite, "modules");
    tcase_add_checked_fixture(tcase, NULL, destroy_all);
    tcase_add_test(tcase, constants_have_the_modules_sizes_and_stay_in_its_native_binary);
    tcase_add_test(tcase, the_log_names_what_is_wrong);
    if (test_device_is_cpu())
        tcase_add_test(tcase, a_kernel_past_a_compilers_limit_fails_as_a_build);
    else
        test_skip("a compiler's limit", "a GPU's driver may do the compiling");
    tcase_add_test(tcase, a_module_lists_its_kernels_and_has_variables_of_its_own);
    tcase_add_test(tcase, a_programs_modules_are_specialized_apart_and_linked);
    tcase_add_test(tcase, a_module_with_imports_waits_for_its_link);
    tcase_add_test(tcase, linked_modules_share_their_variables);
    tcase_add_test(tcase, arguments_are_checked_and_null_means_zero);
    tcase_add_test(tcase, an_integer_may_have_another_size_if_its_value_stays);
    tcase_add_test(tcase, a_launch_has_its_group_size_and_offset);
    tcase_add_test(tcase, a_kernel_describes_itself);
    tcase_add_test_raise_signal(tcase, a_failed_assert_aborts_the_program, SIGABRT);
    tcase_add_test(tcase, a_stray_pointer_does_harm_only_when_it_is_followed);

    tcase = test_case(suite, "own daemon");
    tcase_add_test(tcase, a_variable_can_be_copied_when_the_quota_is_full);
    return suite;
}
