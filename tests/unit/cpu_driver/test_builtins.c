/*
 * What the rewritten module calls, and damaged input. tests/integration/kernels/test_language.c
 * checks most results.
 */
#include "daemon/cpu_driver/pocl/builtins.h"
#include "daemon/tools/tool.h"
#include "tests/unit/cpu_driver/rig.h"

static const char source[] = "kernel void k(global float *p, local float *tile)\n"
                             "{\n"
                             "    event_t event = async_work_group_copy(tile, p, 4, 0);\n"
                             "    wait_group_events(1, &event);\n"
                             "    p[0] = half_tan(tile[1]);\n"
                             "    mem_fence(CLK_GLOBAL_MEM_FENCE);\n"
                             "}\n";

static bool holds(struct blob blob, const char *text)
{
    return memmem(blob.data, blob.size, text, strlen(text)) != NULL;
}

/* A kernel's results cannot show that its fences and waits are more than empty functions. */
START_TEST(a_fence_and_a_wait_still_order_memory)
{
    struct failure failure;
    struct blob spirv = rig_spirv_of(source);
    struct blob rewritten;
    assert_succeeds(builtins_replace(spirv.data, spirv.size, &rewritten, &failure));
    const char *const argv[] = {TOOL_TRANSLATOR, "-r", "-o", "-", "/proc/self/fd/0", NULL};
    struct tool_result result;
    struct tool_call call = {.argv = argv, .input = &rewritten};
    assert_succeeds(tool_run(&call, &result, &failure));

    ck_assert(holds(result.output, "_Z7barrierj"));
    ck_assert(holds(result.output, "_Z22atomic_work_item_fence"));
    ck_assert(holds(result.output, "_Z3tanf"));
    ck_assert(!holds(result.output, "wait_group_events"));
    ck_assert(!holds(result.output, "mem_fence"));
    ck_assert(!holds(result.output, "half_tan"));
    tool_result_fini(&result);
    blob_fini(&rewritten);
    blob_fini(&spirv);
}
END_TEST

START_TEST(a_damaged_module_is_rewritten_or_refused)
{
    struct failure failure;
    struct blob spirv = rig_spirv_of(source);
    struct blob rewritten;
    size_t refused = 0;
    for (size_t at = 0; at < spirv.size; at++) {
        spirv.data[at] ^= 0x83;
        if (!builtins_replace(spirv.data, spirv.size, &rewritten, &failure)) {
            assert_contains(failure.message, "the SPIR-V is");
            refused++;
        }
        blob_fini(&rewritten);
        spirv.data[at] ^= 0x83;
    }
    ck_assert_uint_gt(refused, 0);
    assert_fails(builtins_replace(spirv.data, 20, &rewritten, &failure), BAD_MODULE, "truncated");
    blob_fini(&spirv);
}
END_TEST

#ifdef __x86_64__
/* With this library of PoCL's, which every such processor can run, a double3 is passed in memory.
 */
START_TEST(wide_vectors_reach_the_library_for_narrow_registers)
{
    setenv("POCL_KERNELLIB_NAME", "sse2", 1);
    rig_open();
    struct blob spirv = rig_spirv_of("kernel void k(global double3 *p) { *p = fmod(p[1], p[2]); }");
    struct path log;
    assert_ok(rig_create_module(ZE_MODULE_FORMAT_IL_SPIRV, spirv, NULL, &rig.module, &log));
    blob_fini(&spirv);

    static const double given[3][4] = {{0}, {7, 9.5, 23}, {4, 2, 8}};
    double *vectors = memcpy(rig_memory(sizeof given), given, sizeof given);
    ze_kernel_handle_t kernel = rig_kernel("k");
    rig_set_pointer(kernel, 0, vectors);
    rig_wait(rig_launch(rig.list, kernel, 1, NULL));
    ck_assert_double_eq(vectors[0], 3);
    ck_assert_double_eq(vectors[1], 1.5);
    ck_assert_double_eq(vectors[2], 7);
    rig_close();
}
END_TEST
#endif

Suite *test_suite(void)
{
    Suite *suite = suite_create("cpu_driver/builtins");
    TCase *tcase = test_case(suite, "builtins");
    tcase_add_test(tcase, a_fence_and_a_wait_still_order_memory);
    tcase_add_test(tcase, a_damaged_module_is_rewritten_or_refused);
#ifdef __x86_64__
    tcase_add_test(tcase, wide_vectors_reach_the_library_for_narrow_registers);
#endif
    return suite;
}
