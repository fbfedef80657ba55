/* Inline PTX runs on NVIDIA devices, and on others fails its kernel alone. */
#include "tests/integration/language/source.h"

static const char kernels[] =
    "kernel void is_nvidia(global ulong *x) {\n"
    "#ifdef __NV_CL_C_VERSION\n"
    "    *x = 1;\n"
    "#endif\n"
    "}\n"
    "kernel void wrong(global ulong *x) { asm volatile(\"no.such.thing;\"); }\n"
    "uint from_neighbour(uint x) {\n"
    "    asm volatile(\"shfl.sync.bfly.b32 %0, %0, %1, 31, -1;\" : \"+r\"(x) : \"n\"(1));\n"
    "    return x;\n"
    "}\n"
    "kernel void right(global ulong *x) {\n"
    "    uint lane; float root; ulong wide;\n"
    "    asm(\"mov.u32 %0, %%laneid;\" : \"=r\"(lane));\n"
    "    asm(\"sqrt.rn.f32 %0, %1;\" : \"=f\"(root) : \"f\"((float)(lane * lane)));\n"
    "    asm(\"mov.b64 %0, {%1, %2};\" : \"=l\"(wide) : \"r\"((uint)root), "
    "\"r\"(from_neighbour(lane)));\n"
    "    asm volatile(\"st.global.u64 [%0], %1;\" :: \"l\"(x + lane), \"l\"(wide) : \"memory\");\n"
    "}\n"
    /* These need PTX 7.3, which is later than what xpud writes. */
    "kernel void newer(global ulong *x) {\n"
    "    asm volatile(\"{ .reg .b64 s; stacksave.u64 s; stackrestore.u64 s; }\");\n"
    "    *x = 7;\n"
    "}\n";

static const xpud_range one = {.dimensions = 1, .global = {1}};

static void assert_kernel_fails(const char *name, const char *part)
{
    const xpud_kernel *kernel;
    ck_assert_int_ne(xpud_module_find_kernel(source_module(), name, &kernel), XPUD_OK);
    assert_contains(xpud_last_error(), name);
    assert_contains(xpud_last_error(), part);
}

START_TEST(runs_or_fails_by_name)
{
    /* For an Intel GPU a whole module is translated at once. */
    const xpud_device_info *device = xpud_context_device(the.context);
    if (device->is_gpu && strcmp(device->backend, "level_zero") == 0) {
        test_skip("inline PTX", "the device is an Intel GPU");
        return;
    }
    source_load(kernels, NULL);
    uint64_t words[32] = {0};
    source_run("is_nvidia", &one, words, sizeof words);
    if (!words[0]) {
        assert_kernel_fails("right", "inline assembly, which only NVIDIA devices take");
        return;
    }
    assert_kernel_fails("wrong", "error");
    source_run("right", &(xpud_range){.dimensions = 1, .global = {32}, .local = {32}}, words,
               sizeof words);
    for (uint64_t lane = 0; lane < 32; lane++)
        ck_assert_uint_eq(words[lane], (lane ^ 1) << 32 | lane);
    source_run("newer", &one, words, sizeof words);
    ck_assert_uint_eq(words[0], 7);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tcase;
    Suite *suite = source_suite("inline_ptx", &tcase);
    if (tcase)
        tcase_add_test(tcase, runs_or_fails_by_name);
    return suite;
}
