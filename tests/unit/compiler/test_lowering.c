/* The PTX that is made from SPIR-V. The integration tests run it, where there is a GPU. */
#include "tests/unit/compiler/fixture.h"

#include <stdio.h>

#include "daemon/compiler/ptx/ptx_reader.h"
#include "proto/base/util.h"

static struct fixture fixture;
static struct failure failure;

static bool lower(const char *source, const char *option)
{
    fixture_init_text(&fixture, source);
    if (option)
        fixture_add_option(&fixture, option);
    assert_succeeds(fixture_open(&fixture, &failure));
    return fixture_make_ptx(&fixture, &failure);
}

static struct span whole_ptx(void)
{
    return span_of(fixture.module.ptx.data, fixture.module.ptx.size);
}

static struct span entry(const char *kernel)
{
    char start[64];
    snprintf(start, sizeof start, ".entry %s(", kernel);
    struct span rest = whole_ptx();
    span_take_until(&rest, start);
    ck_assert_msg(rest.size, "there is no entry %s", kernel);
    return span_take_until(&rest, "\n}\n");
}

static void assert_has(const char *kernel, const char *part)
{
    ck_assert_msg(span_contains(entry(kernel), part), "%s lacks \"%s\"", kernel, part);
}

static void assert_lacks(const char *kernel, const char *part)
{
    ck_assert_msg(!span_contains(entry(kernel), part), "%s has \"%s\"", kernel, part);
}

/* The worker lays out a launch by the SPIR-V's signature, and the driver by the PTX's. */
static void assert_parameters_agree(void)
{
    const Xpud__CompiledModule *expected = fixture.module.signatures;
    Xpud__CompiledModule *actual = signatures_new(&failure);
    assert_succeeds(ptx_read(whole_ptx(), actual, &failure));
    ck_assert_uint_eq(actual->n_kernels, expected->n_kernels);
    for (size_t i = 0; i < expected->n_kernels; i++) {
        const Xpud__Kernel *kernel = expected->kernels[i];
        const Xpud__Kernel *found = signatures_find(actual, span_of_text(kernel->name));
        ck_assert_ptr_nonnull(found);
        ck_assert(!found->prints && !found->takes_offset);
        ck_assert_uint_eq(found->n_params, kernel->n_params + kernel->takes_offset);
        for (size_t p = 0; p < kernel->n_params; p++) {
            bool is_offset = kernel->params[p]->kind == XPUD__ARG_KIND__ARG_LOCAL;
            ck_assert_uint_eq(found->params[p]->size, is_offset ? 8 : kernel->params[p]->size);
        }
    }
    message_free(actual);
}

START_TEST(lowers_the_basic_kernels)
{
    struct blob source;
    assert_succeeds(
        file_read(test_build_path("tests/kernels/basic.cl").text, 1 << 20, &source, &failure));
    assert_succeeds(lower((char *)source.data, NULL));
    assert_parameters_agree();
    ck_assert(!span_contains(whole_ptx(), ".func"));
    ck_assert(span_contains(whole_ptx(), ".extern .shared .align 128 .b8"));
    assert_has("saxpy", "ld.global.f32");
    assert_has("saxpy", "mul.wide.u32");
    assert_has("saxpy", "[xpud$range+0]");
    assert_lacks("saxpy", "[xpud$range+8]");
    assert_lacks("saxpy", ".local");
    assert_has("three_locals", ".shared .align 4 .b8");
    assert_has("three_locals", "local_arguments");
    assert_has("three_locals", "bar.sync");
    assert_has("three_locals", ".maxntid 16, 1, 1");
    assert_has("hold", "ld.volatile.global");
    assert_lacks("sum_list", "ld.u64");
    fixture_fini(&fixture);
    blob_fini(&source);
}
END_TEST

START_TEST(passes_every_kind_of_value)
{
    assert_succeeds(lower(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
        "typedef struct __attribute__((packed)) { char a; long b; } tight;\n"
        "typedef struct { char a; float3 b; short c[3]; } padded;\n"
        "typedef union { char a[5]; int b; } either;\n"
        "kernel void k(global long *out, char3 a, short3 b, long16 c, double3 d, half e, tight f,\n"
        "              padded g, either h, local int *addrspace, constant int *spir_func) {\n"
        "    *out = a.z + b.z + c.sf + d.z + e + f.b + g.c[*out] + h.b + *addrspace + *spir_func;\n"
        "}\n"
        "kernel void calls_k(global long *out, tight f, padded g, either h, local int *l,\n"
        "                    constant int *c) { k(out, 1, 2, 3, 4, 5, f, g, h, l, c); }\n",
        NULL));
    assert_parameters_agree();
    assert_has("calls_k", "st.global.u64");
    assert_lacks("calls_k", "call.uni");
    fixture_fini(&fixture);
}
END_TEST

START_TEST(resolves_built_in_functions)
{
    assert_succeeds(lower(
        "constant char *constant names[] = {\"addrspace(2) @x;\", \"b\"};\n"
        "kernel void constants(global float4 *x, constant float *c, int n) {\n"
        "    *x = vload4(0, c) + vload4(2, (global float *)x) + names[n][n]; }\n"
        "kernel void atomics(global uint *a, local long *b) { atomic_max(a, 1); atom_min(b, 2); }\n"
        "kernel void fence(global int *x) { x[0] = 1; mem_fence(CLK_GLOBAL_MEM_FENCE); }\n"
        "kernel void math(global float3 *x, global double *y, global int2 *z) {\n"
        "    *x = native_exp(*x) + half_sin(*x); *y = pow(*y, sin(*y)); *z = mad_hi(*z, *z, *z); "
        "}\n"
        "kernel void halves(global half *h) { vstore_half_rtz(vload_half(0, h) * 3, 1, h); }\n"
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
        "kernel void half_sums(global half *h, half3 v) { *h = *h * h[1] + (v * v + v).z; }\n"
        "kernel void beyond(global ulong *x) { *x = get_local_size(3) + get_global_offset(0); }\n"
        "kernel void prints(float x) { printf(\"%f %s\\n\", x, names[1]); }\n",
        NULL));
    assert_lacks("math", "call.uni");
    assert_lacks("constants", "ld.const");
    assert_has("atomics", "atom.global.max.u32");
    assert_has("atomics", "atom.shared.min.s64");
    assert_lacks("atomics", "membar");
    assert_has("fence", "membar.gl");
    assert_has("math", "ex2.approx");
    assert_has("halves", "cvt.f32.f16");
    assert_has("half_sums", "fma.rn.f16");
    assert_has("beyond", ", 1;");
    assert_has("prints", "vprintf");
    Xpud__CompiledModule *as_ptx = signatures_new(&failure);
    assert_succeeds(ptx_read(whole_ptx(), as_ptx, &failure));
    ck_assert(signatures_find(as_ptx, span_of_text("prints"))->prints);
    message_free(as_ptx);
    fixture_fini(&fixture);
}
END_TEST

START_TEST(lowers_generic_pointers_and_ordered_atomics)
{
    assert_succeeds(lower("int put(int *p) { return *p = 2; }\n"
                          "kernel void k(global int *g, local int *l, global atomic_int *a) {\n"
                          "    int own; atomic_fetch_add(a, put(&own) + put(g) + put(l)); }",
                          "-cl-std=CL2.0"));
    assert_has("k", "st.shared");
    assert_has("k", "membar.gl");
    fixture_fini(&fixture);
}
END_TEST

START_TEST(lowers_orderings_that_are_variables)
{
    assert_succeeds(lower("kernel void wait(uint flags, int scope) {\n"
                          "    work_group_barrier(flags, scope); }\n"
                          "kernel void fence(uint flags, int order, int scope) {\n"
                          "    atomic_work_item_fence(flags, order, scope); }\n"
                          "kernel void local_fence(int order) {\n"
                          "    atomic_work_item_fence(CLK_LOCAL_MEM_FENCE, order,\n"
                          "                           memory_scope_work_group); }\n"
                          "kernel void swap(global atomic_int *a, int x, int order, int scope) {\n"
                          "    local atomic_int own[2];\n"
                          "    atomic_fetch_add_explicit(&own[1], x, order);\n"
                          "    atomic_compare_exchange_strong_explicit(a, &x, x + 77, order,\n"
                          "                                            order, scope); }\n",
                          "-cl-std=CL2.0"));
    assert_has("wait", "bar.sync");
    assert_has("fence", "membar.gl");
    assert_has("swap", ", 77;");
    assert_has("swap", "membar.gl");
    assert_has("local_fence", "membar.cta");
    fixture_fini(&fixture);
}
END_TEST

static bool takes_offset(const char *kernel)
{
    return signatures_find(fixture.module.signatures, span_of_text(kernel))->takes_offset;
}

START_TEST(a_kernel_takes_offsets_if_its_parameters_leave_room)
{
    assert_succeeds(lower("typedef struct { long a[506]; } most;\n"
                          "kernel void fits(global long *x, char c, most m) {\n"
                          "    x[get_global_id(0)] = m.a[5]; }\n"
                          "kernel void full(char c, global long *x, char d, most m) {\n"
                          "    x[get_global_id(0)] = get_work_dim(); }\n",
                          NULL));
    assert_parameters_agree();
    ck_assert(takes_offset("fits"));
    ck_assert(!takes_offset("full"));
    assert_lacks("full", "xpud$range");
    fixture_fini(&fixture);
}
END_TEST

static const struct {
    const char *source;
    const char *part;
} refusals[] = {
    {"kernel void k(global int *x) { *x = work_group_reduce_add(*x); }",
     "the built-in function work_group_reduce_add is not available"},
    {"kernel void k(int2 x) { printf(\"%v2d\", x); }", "no vectors"},
    {"kernel void WARP_SZ(void) {}", "does not allow the kernel name"},
};

START_TEST(names_what_it_cannot_lower)
{
    assert_fails(lower(refusals[_i].source, "-cl-std=CL2.0"), BUILD_FAILED, refusals[_i].part);
    ck_assert_uint_eq(fixture.module.ptx.size, 0);
    fixture_fini(&fixture);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lowering");
    if (!have_libclc("lowering to PTX"))
        return suite;
    TCase *tcase = test_case(suite, "lowering");
    tcase_add_test(tcase, lowers_the_basic_kernels);
    tcase_add_test(tcase, passes_every_kind_of_value);
    tcase_add_test(tcase, resolves_built_in_functions);
    tcase_add_test(tcase, lowers_generic_pointers_and_ordered_atomics);
    tcase_add_test(tcase, lowers_orderings_that_are_variables);
    tcase_add_test(tcase, a_kernel_takes_offsets_if_its_parameters_leave_room);
    tcase_add_loop_test(tcase, names_what_it_cannot_lower, 0, LENGTH(refusals));
    return suite;
}
