/* The PTX that the code generator makes. The integration tests run it, where there is a GPU. */
#include "tests/unit/compiler/fixture.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/code/ptx_convention.h"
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
    snprintf(start, sizeof start, ".entry " PTX_ENTRY_PREFIX "%s(", kernel);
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

/* The worker lays out a launch by the kernel's signature, and the driver by the PTX's. */
static void assert_parameters_agree(void)
{
    const Xpud__CompiledModule *expected = fixture.module.signatures;
    Xpud__CompiledModule *actual = signatures_new(&failure);
    assert_succeeds(ptx_read(whole_ptx(), actual, &failure));
    ck_assert_uint_eq(actual->n_kernels, expected->n_kernels);
    for (size_t i = 0; i < expected->n_kernels; i++) {
        const Xpud__Kernel *kernel = expected->kernels[i];
        char *name = ptx_entry_name(kernel->name);
        const Xpud__Kernel *found = signatures_find(actual, span_of_text(name));
        free(name);
        ck_assert_ptr_nonnull(found);
        ck_assert_uint_eq(found->n_params,
                          kernel->n_params + kernel->takes_offset + kernel->stamps_start);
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
    assert_has("saxpy", "fma.rn.f32");
    assert_lacks("saxpy", ".local");
    assert_has("three_locals", ".shared .align 4 .b8");
    assert_has("three_locals", "local_arguments");
    assert_has("three_locals", "barrier.sync");
    assert_has("three_locals", ".maxntid 16, 1, 1");
    assert_lacks("three_locals", "%ntid.x;\n");
    assert_has("hold", "ld.volatile.global.u32");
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
    assert_lacks("atomics", "membar.gl");
    assert_has("fence", "membar.gl");
    assert_has("math", "ex2.approx");
    assert_has("halves", "cvt.f32.f16");
    assert_has("half_sums", "fma.rn.f16");
    assert_has("beyond", ", 1;");
    assert_has("prints", "vprintf");
    Xpud__CompiledModule *as_ptx = signatures_new(&failure);
    assert_succeeds(ptx_read(whole_ptx(), as_ptx, &failure));
    ck_assert(signatures_find(as_ptx, span_of_text(PTX_ENTRY_PREFIX "prints"))->prints);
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
    assert_has("k", "atom.global.add");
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
    assert_has("wait", "barrier.sync");
    assert_has("fence", "membar.gl");
    assert_has("swap", ", 77;");
    assert_has("swap", "atom.shared.add");
    assert_has("swap", "atom.global.cas");
    assert_has("swap", "membar.gl");
    assert_has("local_fence", "membar.cta");
    fixture_fini(&fixture);
}
END_TEST

static const Xpud__Kernel *signature(const char *kernel)
{
    return signatures_find(fixture.module.signatures, span_of_text(kernel));
}

START_TEST(a_kernel_takes_the_hidden_parameters_for_which_it_has_room)
{
    assert_succeeds(lower("typedef struct { long a[500]; } less;\n"
                          "typedef struct { long a[506]; } most;\n"
                          "kernel void both(global long *x, char c, less m) {\n"
                          "    x[get_global_id(0)] = m.a[5]; }\n"
                          "kernel void range(global long *x, char c, most m) {\n"
                          "    x[get_global_id(0)] = m.a[5]; }\n"
                          "kernel void full(char c, global long *x, char d, most m) {\n"
                          "    x[get_global_id(0)] = get_work_dim(); }\n",
                          NULL));
    assert_parameters_agree();
    ck_assert(signature("both")->takes_offset && signature("both")->stamps_start);
    ck_assert(signature("range")->takes_offset && !signature("range")->stamps_start);
    ck_assert(!signature("full")->takes_offset && !signature("full")->stamps_start);
    assert_has("both", "%globaltimer");
    assert_lacks("both", ".local");
    assert_lacks("range", "%globaltimer");
    assert_has("full", "%nctaid.z");
    fixture_fini(&fixture);
}
END_TEST

/* LLVM's type for the union has padding after `a`. */
START_TEST(a_parameter_that_is_written_is_copied_whole)
{
    assert_succeeds(lower("typedef union { struct { char a; int b; } s; char c[8]; } either;\n"
                          "kernel void k(global int *x, either e) { e.c[*x] = 3; *x = e.c[x[1]]; }",
                          NULL));
    assert_has("k", "ld.param.u32");
    assert_lacks("k", "ld.param.u8");
    fixture_fini(&fixture);
}
END_TEST

/* Shuffles get the size in their bounds: (32 - size) << 8 | 31. */
START_TEST(a_sub_group_is_a_part_of_a_warp_with_its_own_mask)
{
    assert_succeeds(lower("#define BODY(name) kernel void name(global int *x) { \\\n"
                          "    x += get_global_id(0); *x = sub_group_broadcast(*x, 3); }\n"
                          "#define SIZE(n) __attribute__((intel_reqd_sub_group_size(n)))\n"
                          "SIZE(8) BODY(quarter) SIZE(16) BODY(one_half) BODY(whole)\n",
                          "-cl-std=CL2.0"));
    assert_has("quarter", ", 255;");
    assert_has("quarter", ", 3, 6175, %r");
    assert_has("one_half", ", 65535;");
    assert_has("one_half", ", 3, 4127, %r");
    assert_has("whole", ", 3, 31, -1;");
    ck_assert_uint_eq(signature("quarter")->sub_group_size, 8);
    ck_assert_uint_eq(signature("whole")->sub_group_size, 32);
    fixture_fini(&fixture);
}
END_TEST

START_TEST(no_local_variable_can_look_like_null)
{
    assert_succeeds(lower("#define BODY(name, test) kernel void name(global int *x) { \\\n"
                          "    local int own[10]; int *p = *x ? own : (int *)x; \\\n"
                          "    own[x[1]] = 3; *x = test; }\n"
                          "BODY(tests, to_local(p) != NULL ? *p : 5) BODY(plain, *p)\n",
                          "-cl-std=CL2.0"));
    assert_has("tests", "[44];");
    assert_has("tests", "ld.volatile.shared.u8");
    assert_has("plain", "[40];");
    assert_lacks("plain", "ld.volatile.shared");
    fixture_fini(&fixture);
}
END_TEST

START_TEST(clangs_own_atomics_keep_their_order)
{
    assert_succeeds(lower("kernel void k(global int *x) { __sync_fetch_and_add(x, 7); }\n"
                          "kernel void fence(void) { __sync_synchronize(); }\n",
                          NULL));
    assert_has("k", ", 7;\n\tmembar.sys;");
    assert_has("fence", "membar.sys;");
    fixture_fini(&fixture);
}
END_TEST

START_TEST(a_rotation_of_64_bits_reduces_its_count)
{
    assert_succeeds(lower("kernel void one(global ulong *p) { p[0] = rotate(p[0], p[1]); }\n"
                          "kernel void two(global ulong2 *p) { p[0] = rotate(p[0], p[1]); }\n"
                          "kernel void own(global ulong *p, uint n) {\n"
                          "    *p = *p >> n | *p << (64 - n);\n"
                          "}\n",
                          NULL));
    assert_has("one", ", 63;");
    assert_has("two", ", 63;");
    assert_has("own", ", 63;");
    fixture_fini(&fixture);
}
END_TEST

START_TEST(names_that_ptx_does_not_allow_are_replaced)
{
    assert_succeeds(lower("constant int table\\u00e4[] = {4, 9, 7};\n"
                          "kernel void WARP_SZ(global int *x) { *x = table\\u00e4[*x]; }\n"
                          "kernel void vprintf(int x) { printf(\"%d\", x); }\n",
                          NULL));
    assert_parameters_agree();
    ck_assert(!span_contains(whole_ptx(), "table"));
    fixture_fini(&fixture);

    char *name = ptx_entry_name("1a.b$\xc3\xa4");
    ck_assert_str_eq(name, "kernel$1a$2eb$24$c3$a4");
    free(name);
}
END_TEST

/* The target itself would put `wide` at 16, and `last` at 32. */
START_TEST(integers_of_any_width_keep_their_places)
{
    assert_succeeds(lower("struct S { char first; _BitInt(128) wide; char last; };"
                          "kernel void place(global struct S *s) { s->last = 1; }"
                          "kernel void k(global float *x, char c, _BitInt(24) a, _BitInt(100) b) {"
                          "*x = (_BitInt(100))*x / b % a + c; }",
                          NULL));
    assert_has("place", "+24]");
    assert_lacks("k", "call");
    assert_parameters_agree();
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
    tcase_add_test(tcase, a_kernel_takes_the_hidden_parameters_for_which_it_has_room);
    tcase_add_test(tcase, a_parameter_that_is_written_is_copied_whole);
    tcase_add_test(tcase, a_sub_group_is_a_part_of_a_warp_with_its_own_mask);
    tcase_add_test(tcase, no_local_variable_can_look_like_null);
    tcase_add_test(tcase, clangs_own_atomics_keep_their_order);
    tcase_add_test(tcase, a_rotation_of_64_bits_reduces_its_count);
    tcase_add_test(tcase, integers_of_any_width_keep_their_places);
    tcase_add_test(tcase, names_that_ptx_does_not_allow_are_replaced);
    return suite;
}
