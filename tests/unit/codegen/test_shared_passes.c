/* What lower_module makes of kernels, checked by running them and by looking at the result. */
#include "tests/unit/codegen/program.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/codegen/ir/value.h"
#include "proto/base/util.h"

#define KERNEL "kernel void k(global int *out) "

/* Each source's kernel `k` writes the number. */
static const struct {
    const char *source;
    int result;
} results[] = {
    {KERNEL "{ *out = 5 + get_global_id(0) + get_local_size(*out + 7); }", 6},
    /* Constant and generic pointers, inside structs, arrays and choices. */
    {"constant int a = 4, b[] = {5, 6}; constant int *constant t[] = {&a, &b[1]};" KERNEL
     "{ *out = *t[*out] * 10 + *t[*out + 1]; }",
     46},
    {"typedef struct { int *p; constant int *c; char x; } S; constant int c = 3;"
     "S make(int *p) { S s = {p, &c, 1}; return s; } int use(S s) { return *s.p + *s.c + s.x; "
     "}" KERNEL "{ int mine = 20; local int shared; shared = 100;"
     "int *all[] = {&mine, &shared, out}; int sum = 0;"
     "for (int i = 0; i < 3; i++) sum += use(make(i ? all[i] : &mine)); *out = sum; }",
     132},
    {KERNEL "{ local int *p = 0; int *g = p; *out = (g == 0) + 2 * (p == NULL); }", 3},
    {KERNEL "{ int table[] = {7, 8, 9}; switch (*out) { case 0: *out = table[*out + 2]; break;"
            "default: *out = 1; } }",
     9},
    /* A kernel that calls another. */
    {"kernel void inner(global int *out, int n) { *out += n + get_group_id(0); }" KERNEL
     "{ inner(out, 3); inner(out, 4); }",
     7},
    /* A program's own functions replace nothing, whatever their names. */
    {"int memcpy(int x) { return x + 1; }"
     "__attribute__((overloadable)) float fabs(float x) { return 100; }" KERNEL
     "{ *out = memcpy(*out) + fabs(1.0f) + round(1000 * cos((float)*out - 1e-3f)); }",
     1101},
    /* libclc, with its tables in constant memory. */
    {KERNEL
     "{ double c; double s = sincos(*out + 0.5, &c);"
     "*out = round(1000 * (s * s + c * c + log(*out + M_E) + exp2((float4)(*out + 2)).z)); }",
     6000},
    {KERNEL "{ *out = __builtin_powf(*out + 2, 5) + __builtin_exp2(*out + 3.0) + 0.5; }", 40},
    /* State. */
    {"global int v = 2, w[3] = {1, 20, 300}; global int *global p = &w[2]; constant int c[] = "
     "{4000};"
     "int get(void) { static global int calls; return v + *p + calls++; }" KERNEL
     "{ get(); *out = get() + c[*out]; }",
     4303},
};

static void assert_result(struct blob bitcode, int expected)
{
    struct failure failure;
    struct program program;
    int out = 0;
    assert_succeeds(program_open(&program, bitcode, &failure));
    program_run(&program, "k", &out);
    ck_assert_int_eq(out, expected);
    program_fini(&program);
}

START_TEST(kernels_give_their_results)
{
    assert_result(bitcode_from_source(results[_i].source, NULL), results[_i].result);
}
END_TEST

/* The translator has spellings of its own for built-in functions and intrinsics. */
START_TEST(translated_kernels_give_their_results)
{
    const char *source =
        "int add(int *p, int n) { return atomic_fetch_add((atomic_int *)p, n); }" KERNEL
        "{ local int l[2]; int mine[] = {3, 4}; float whole;"
        "*out = 10; event_t e = async_work_group_copy(l, out, 1, 0);"
        "wait_group_events(1, &e); barrier(l[0] - 9);"
        "add(out, l[0] + vload2(0, mine).y + 4 * fract(l[0] / 4.0f, &whole));"
        "*out += get_global_size(l[0]) + get_local_id(7); }";
    assert_result(bitcode_through_spirv(bitcode_from_source(source, NULL), CODEGEN_WHOLE), 27);
}
END_TEST

START_TEST(blocks_may_come_in_any_order)
{
    assert_result(
        bitcode_from_ir("define spir_kernel void @k(ptr addrspace(1) %out) {\n"
                        "  br label %first\n"
                        "last:\n"
                        "  %p = phi ptr addrspace(4) [%cast, %first], [null, %never]\n"
                        "  store i32 %sum, ptr addrspace(4) %p\n"
                        "  ret void\n"
                        "never:\n"
                        "  br label %last\n"
                        "first:\n"
                        "  %cast = addrspacecast ptr addrspace(1) %out to ptr addrspace(4)\n"
                        "  %sum = add i32 3, 4\n"
                        "  br label %last\n"
                        "}\n"),
        7);
}
END_TEST

START_TEST(a_remainder_is_the_built_in_function)
{
    struct failure failure;
    struct program program;
    struct lowered_module lowered;
    float pair[2] __attribute__((aligned(8))) = {1e10F, -7.5F};
    assert_succeeds(
        program_open(&program,
                     bitcode_from_ir("define spir_kernel void @k(ptr addrspace(1) %p) {\n"
                                     "  %x = load <2 x float>, ptr addrspace(1) %p\n"
                                     "  %r = frem <2 x float> %x, <float 7.0, float 2.0>\n"
                                     "  store <2 x float> %r, ptr addrspace(1) %p\n"
                                     "  ret void\n}\n"),
                     &failure));
    assert_succeeds(program_lower(&program, "k", &lowered, &failure));
    char *text = LLVMPrintModuleToString(lowered.module);
    ck_assert_ptr_null(strstr(text, "frem"));
    program_run(&program, "k", pair);
    ck_assert(pair[0] == 4 && pair[1] == -1.5F);
    LLVMDisposeMessage(text);
    lowered_module_fini(&lowered);
    program_fini(&program);
}
END_TEST

static char *lowered_text(const char *source, const char *kernel)
{
    struct failure failure;
    struct program program;
    struct lowered_module lowered;
    program_open_source(&program, source);
    assert_succeeds(program_lower(&program, kernel, &lowered, &failure));
    char *text = LLVMPrintModuleToString(lowered.module);
    lowered_module_fini(&lowered);
    program_fini(&program);
    return text;
}

START_TEST(only_what_a_kernel_reaches_is_kept)
{
    char *text = lowered_text("constant int used[] = {1, 2}, spare[] = {3, 4};"
                              "int plain(int x) { return used[x] * x + 1; }"
                              "int waiting(int x) { barrier(0); return x; }"
                              "kernel void other(global int *out) { *out = spare[*out]; }" KERNEL
                              "{ *out = waiting(plain(*out)); }",
                              "k");
    assert_contains(text, "$used\" = internal addrspace(1) constant");
    assert_contains(text, "define internal i32 @\"xpud$plain\"");
    assert_contains(text, "call void @__xpud_barrier()");
    assert_contains(text, "mul nsw");
    static const char *const absent[] = {"spare", "other", "waiting", "spir_", "tbaa", "alloca"};
    for (size_t i = 0; i < LENGTH(absent); i++)
        ck_assert_msg(!strstr(text, absent[i]), "%s in %.2000s", absent[i], text);
    LLVMDisposeMessage(text);
}
END_TEST

START_TEST(restrict_does_not_reach_across_a_barrier)
{
    const char *source = "kernel void alone(global int *restrict p) { *p = 1; }"
                         "void wait(global int *restrict p) { *p = 1; barrier(2); p[1] = *p; }"
                         "kernel void together(global int *restrict p) { wait(p); }";
    char *alone = lowered_text(source, "alone");
    char *together = lowered_text(source, "together");
    assert_contains(alone, "noalias");
    ck_assert_msg(!strstr(together, "noalias"), "%.2000s", together);
    LLVMDisposeMessage(alone);
    LLVMDisposeMessage(together);
}
END_TEST

START_TEST(each_kernel_has_its_own_sub_group_size)
{
    struct failure failure;
    struct program program;
    struct lowered_module lowered;
    int out;
    program_open_source(&program, "#define SIZED(n) __attribute__((intel_reqd_sub_group_size(n)))\n"
                                  "int size(void) { return get_max_sub_group_size(); }" KERNEL
                                  "{ *out = size(); }"
                                  "SIZED(8) kernel void eight(global int *out) { k(out); }"
                                  "SIZED(64) kernel void wide(global int *out) { k(out); }");
    program_run(&program, "k", &out);
    ck_assert_int_eq(out, 16);
    program_run(&program, "eight", &out);
    ck_assert_int_eq(out, 8);
    assert_fails(program_lower(&program, "wide", &lowered, &failure), BUILD_FAILED,
                 "kernel wide: it requires sub-groups of 64");
    lowered_module_fini(&lowered);
    program_fini(&program);
}
END_TEST

START_TEST(a_missing_function_fails_only_kernels_that_call_it)
{
    struct failure failure;
    struct program program;
    struct lowered_module lowered;
    int out = 0;
    program_open_source(&program, "__attribute__((overloadable)) int exotic(int);"
                                  "int maybe(int use) { return use ? exotic(1) : 2; }"
                                  "kernel void lacking(global int *out) { *out = maybe(1); }" KERNEL
                                  "{ *out = maybe(0); }");
    assert_fails(program_lower(&program, "lacking", &lowered, &failure), BUILD_FAILED,
                 "kernel lacking: the built-in function exotic is not available on test devices");
    ck_assert_str_eq(program.module->kernels[0]->failure->message, failure.message);
    lowered_module_fini(&lowered);
    program_run(&program, "k", &out);
    ck_assert_int_eq(out, 2);
    program_fini(&program);
}
END_TEST

static const struct {
    const char *body;
    const char *message;
} refusals[] = {
    {"call void asm \".incbin \\22file\\22\", \"\"()", "kernel k: it has inline assembly"},
    {"call addrspace(1) void %out()", "kernel k: it calls through a function pointer"},
};

START_TEST(code_that_no_device_runs_is_refused)
{
    struct failure failure;
    struct program program;
    struct lowered_module lowered;
    char text[256];
    snprintf(text, sizeof text,
             "define spir_kernel void @k(ptr addrspace(1) %%out) {\n%s\nret void\n}\n",
             refusals[_i].body);
    assert_succeeds(program_open(&program, bitcode_from_ir(text), &failure));
    assert_fails(program_lower(&program, "k", &lowered, &failure), UNSUPPORTED,
                 refusals[_i].message);
    lowered_module_fini(&lowered);
    program_fini(&program);
}
END_TEST

/* The SPIR-V translator puts the three sizes in a vector, and takes one from there. */
START_TEST(a_dimension_past_the_last_has_the_size_1)
{
    assert_result(
        bitcode_from_ir("declare spir_func i64 @_Z15get_global_sizej(i32)\n"
                        "define spir_kernel void @k(ptr addrspace(1) %out) {\n"
                        "%size = call spir_func i64 @_Z15get_global_sizej(i32 2)\n"
                        "%all = insertelement <3 x i64> zeroinitializer, i64 %size, i32 2\n"
                        "%zero = load i32, ptr addrspace(1) %out\n"
                        "%dimension = add i32 %zero, 4\n"
                        "%wide = extractelement <3 x i64> %all, i32 %dimension\n"
                        "%result = trunc i64 %wide to i32\n"
                        "store i32 %result, ptr addrspace(1) %out\n"
                        "ret void\n}\n"),
        1);
}
END_TEST

START_TEST(inlining_has_a_limit)
{
    struct failure failure;
    struct program program;
    struct lowered_module lowered;
    struct buffer source = {0};
    buffer_add_text(&source, "void f0(void) { barrier(1); }");
    for (int i = 1; i <= 70; i++)
        buffer_printf(&source, "void f%d(void) { f%d(); f%d(); }", i, i - 1, i - 1);
    buffer_add_text(&source, KERNEL "{ f70(); }");
    program_open_source(&program, buffer_span(&source).start);
    assert_fails(program_lower(&program, "k", &lowered, &failure), LIMIT, "must be inlined");
    lowered_module_fini(&lowered);
    program_fini(&program);
    buffer_fini(&source);
}
END_TEST

struct wide_results {
    unsigned __int128 a, b, quotient, remainder, signed_quotient, signed_remainder, narrow, whole;
    double real, signed_real;
    float single;
};

START_TEST(wide_integers_divide_and_convert)
{
    struct program program;
    program_open_source(
        &program, "typedef unsigned _BitInt(128) U; typedef _BitInt(128) S; typedef _BitInt(100) N;"
                  "struct R { U a, b, q, r, sq, sr, n, w; double d, sd; float f; };"
                  "kernel void k(global struct R *p) { U a = p->a, b = p->b;"
                  "p->q = a / b; p->r = a % b; p->sq = (S)a / (S)b; p->sr = (S)a % (S)b;"
                  "p->n = (N)a / (N)b; p->d = a; p->sd = (S)a; p->f = a; p->w = (S)(p->sd / 3); }");
    const unsigned __int128 one = 1;
    const unsigned __int128 pairs[][2] = {
        {0, 5},
        {1000, -7 * one},
        {-one, (one << 127) + 1},
        {-(one << 90) - 12345, 1000003},
        {(one << 100) + (one << 47) + 1, (one << 64) + 3}, /* just past a tie for a double */
        {(one << 100) + (one << 76) + 1, -(one << 70)},    /* and for a float */
    };
    for (size_t i = 0; i < LENGTH(pairs); i++) {
        struct wide_results r = {.a = pairs[i][0], .b = pairs[i][1]};
        program_run(&program, "k", &r);
        __int128 a = (__int128)r.a;
        __int128 b = (__int128)r.b;
        ck_assert(r.quotient == r.a / r.b && r.remainder == r.a % r.b);
        ck_assert((__int128)r.signed_quotient == a / b && (__int128)r.signed_remainder == a % b);
        ck_assert((__int128)r.narrow ==
                  ((__int128)(r.a << 28) >> 28) / ((__int128)(r.b << 28) >> 28));
        ck_assert(r.real == (double)r.a && r.signed_real == (double)a && r.single == (float)r.a);
        ck_assert((__int128)r.whole == (__int128)(r.signed_real / 3));
    }
    program_fini(&program);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("shared_passes");
    if (!program_have_tools("shared_passes"))
        return suite;
    TCase *running = test_case(suite, "running");
    tcase_add_loop_test(running, kernels_give_their_results, 0, LENGTH(results));
    tcase_add_test(running, translated_kernels_give_their_results);
    tcase_add_test(running, blocks_may_come_in_any_order);
    tcase_add_test(running, a_remainder_is_the_built_in_function);
    tcase_add_test(running, each_kernel_has_its_own_sub_group_size);
    tcase_add_test(running, wide_integers_divide_and_convert);
    TCase *form = test_case(suite, "form");
    tcase_add_test(form, only_what_a_kernel_reaches_is_kept);
    tcase_add_test(form, restrict_does_not_reach_across_a_barrier);
    TCase *failures = test_case(suite, "failures");
    tcase_add_test(failures, a_missing_function_fails_only_kernels_that_call_it);
    tcase_add_loop_test(failures, code_that_no_device_runs_is_refused, 0, LENGTH(refusals));
    tcase_add_test(failures, inlining_has_a_limit);
    tcase_add_test(failures, a_dimension_past_the_last_has_the_size_1);
    return suite;
}
