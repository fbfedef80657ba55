/* OpenCL C: its headers, its log, its signatures, and code that the translator finds hard. */
#include "tests/unit/compiler/fixture.h"

#include <stdio.h>
#include <xpud.h>

#include "proto/base/util.h"
#include "proto/limits.h"

static struct fixture fixture;
static struct failure failure;

static void finish(void)
{
    ck_assert_ptr_null(strstr(build_log_text(&fixture.build), fixture.scratch.path));
    fixture_fini(&fixture);
}

START_TEST(reads_signatures_through_typedefs)
{
    fixture_init_text(
        &fixture,
        "typedef uint4 quad; typedef ulong count; typedef int uinteger; enum mode { A };\n"
        "typedef struct { char a; double b; int c; } mixed;\n"
        "struct __attribute__((packed)) tight { char a; int b; };\n"
        "typedef struct __attribute__((aligned(32))) { char a; } wide;\n"
        "kernel void values(count a, uinteger b, char c, short3 d, double e, enum mode f,\n"
        "                   mixed g, struct tight h, wide i) {}\n"
        "__attribute__((reqd_work_group_size(4, 2, 1)))\n"
        "kernel void pointers(global quad *a, constant float *b, local uchar *c, global void *d,\n"
        "                     global bool *e, global half *f, global mixed *g) {}\n");
    assert_succeeds(fixture_open(&fixture, &failure));
    Xpud__Kernel **kernels = fixture.module.signatures->kernels;
    assert_signature(kernels[0],
                     "a:ulong:value:uint64:1:8 b:int:value:int32:1:4 c:char:value:int8:1:1 "
                     "d:short3:value:int16:3:8 e:double:value:float64:1:8 f:int:value:int32?:1:4 "
                     "g:mixed:value:unknown:1:24 h:struct tight:value:unknown:1:5 "
                     "i:wide:value:unknown:1:32");
    assert_signature(kernels[1], "a:uint4*:pointer:uint32:4:8 b:float*:pointer:float32:1:8 "
                                 "c:uchar*:local:uint8:1:0 d:void*:pointer:unknown:1:8 "
                                 "e:bool*:pointer:bool:1:8 f:half*:pointer:float16:1:8 "
                                 "g:mixed*:pointer:unknown:1:8");
    ck_assert_uint_eq(kernels[0]->n_required_group, 0);
    assert_required_group(kernels[1], 4, 2, 1);
    ck_assert(!kernels[0]->prints && !kernels[0]->attributes[0]);
    ck_assert_str_eq(build_log_text(&fixture.build), "");
    finish();
}
END_TEST

START_TEST(reads_qualifiers_and_attributes)
{
    fixture_init_text(&fixture,
                      "__attribute__((vec_type_hint(float4), reqd_work_group_size(8, 8, 1)))\n"
                      "kernel void k(global const int *restrict a, constant int *b, const int c,\n"
                      "              local volatile int *d, global int *const e) {}\n"
                      "__attribute__((work_group_size_hint(2, 3, 4), vec_type_hint(long)))\n"
                      "kernel void talks(void) { printf(\"%d\", 1); }\n");
    assert_succeeds(fixture_open(&fixture, &failure));
    Xpud__Kernel **kernels = fixture.module.signatures->kernels;
    const uint32_t expected[] = {XPUD_PARAM_CONST | XPUD_PARAM_RESTRICT,
                                 XPUD_PARAM_CONST | XPUD_PARAM_CONSTANT_SPACE, 0,
                                 XPUD_PARAM_VOLATILE, 0};
    for (size_t i = 0; i < LENGTH(expected); i++)
        ck_assert_uint_eq(kernels[0]->params[i]->qualifiers, expected[i]);
    ck_assert_str_eq(kernels[0]->attributes, "vec_type_hint(float4) reqd_work_group_size(8,8,1)");
    ck_assert_str_eq(kernels[1]->attributes, "vec_type_hint(long) work_group_size_hint(2,3,4)");
    ck_assert(!kernels[0]->prints && kernels[1]->prints);
    finish();
}
END_TEST

START_TEST(takes_source_as_editors_save_it)
{
    static const char source[] = "\xef\xbb\xbf#include \"h\xc3\xa9 1.h\"\r\n"
                                 "// caf\xe9, \xe6\xa0\xb8\r\n"
                                 "#define BOTH NAME(void) \\\r\n {}\r\n"
                                 "#warning caf\xe9\r\n"
                                 "kernel void BOTH";
    fixture_init(&fixture, "-my \"odd\\\" folder/k.txt", source, sizeof source);
    fixture_add_header(&fixture, "-my \"odd\\\" folder/h\xc3\xa9 1.h",
                       "\xef\xbb\xbf#define NAME named /* \xff */");
    assert_succeeds(fixture_open(&fixture, &failure));
    ck_assert_str_eq(fixture.module.signatures->kernels[0]->name, "named");
    assert_contains(build_log_text(&fixture.build), "folder/k.txt:5:2: warning: caf");
    ck_assert_ptr_null(strchr(build_log_text(&fixture.build), '\xe9'));
    finish();
}
END_TEST

START_TEST(finds_headers_where_a_compiler_looks)
{
    static const char source[] = "#include \"sub/a.h\"\n#include \"../../../../b.h\"\n"
                                 "#include \"../../../b.h\"\n#include <c.h>\n#include \"../d.h\"\n"
                                 "#include \"/absolute/e.h\"\n#include \"once.h\"\n"
                                 "#include <once.h>\n"
                                 "#if A + B1 + B2 + C + D + E + N != 7 || defined GONE\n"
                                 "#error\n#endif\n" EMPTY_KERNEL;
    static const char once[] = "#pragma once\nint defined_once(void) { return 1; }\n";
    fixture_init(&fixture, "../src/k.cl", source, strlen(source));
    fixture_add_header(&fixture, "../src/sub/a.h", "#include \"../beside.h\"\n");
    fixture_add_header(&fixture, "../src/sub/../beside.h", "#define A 1\n");
    fixture_add_header(&fixture, "../src/../../../../b.h", "#define B1 1\n");
    fixture_add_header(&fixture, "../src/../../../b.h", "#define B2 1\n");
    fixture_add_header(&fixture, "/include/c.h", "#define C 1\n");
    fixture_add_header(&fixture, "lib/empty/../d.h", "#define D 1\n");
    fixture_add_header(&fixture, "/absolute/e.h", "#define E 1\n");
    fixture_add_header(&fixture, "../src/once.h", once);
    fixture_add_header(&fixture, "/include/once.h", once);
    const char *options[] = {"-I", "/include", "-Ilib/empty", "-D", "N=1", "-DGONE", "-UGONE"};
    for (size_t i = 0; i < LENGTH(options); i++)
        fixture_add_option(&fixture, options[i]);
    assert_succeeds(fixture_open(&fixture, &failure));
    finish();
}
END_TEST

START_TEST(neither_reads_nor_writes_a_clients_path)
{
    struct path real = test_write_file("real.h", "#error was read\n", 16);
    struct path sent = test_scratch_path("sent.h");
    struct path source_path = test_scratch_path("k.cl");
    char source[PATH_MAX + 64];
    snprintf(source, sizeof source, "#include \"sent.h\"\n#include \"%s\"\n",
             _i == 0 ? real.text : "real.h");
    fixture_init(&fixture, source_path.text, source, strlen(source));
    fixture_add_header(&fixture, sent.text, EMPTY_KERNEL);
    assert_fails(fixture_open(&fixture, &failure), BUILD_FAILED, "real.h' file not found");
    assert_contains(failure.message, "k.cl:2:10: ");
    ck_assert_int_eq(count_files(test_scratch_path("").text), 1);
    finish();
}
END_TEST

START_TEST(gives_the_first_error_with_its_place)
{
    fixture_init_text(&fixture, "#warning a: error: b\n#include \"inc/bad.h\"\nsecond error\n");
    fixture_add_header(&fixture, "inc/bad.h", "\n\nconstant int x = missing;\n");
    assert_fails(fixture_open(&fixture, &failure), BUILD_FAILED,
                 "inc/bad.h:3:18: error: use of undeclared identifier 'missing'");
    assert_contains(build_log_text(&fixture.build), "k.cl:3:1: error: ");
    finish();
}
END_TEST

START_TEST(bounds_the_log_and_still_finds_the_error)
{
    struct buffer source = {0};
    for (int i = 0; i < 2000; i++)
        buffer_printf(&source, "#warning %0100d\n", i);
    buffer_add_text(&source, "#ifdef BROKEN\n#error the cause\n#endif\n" EMPTY_KERNEL);
    fixture_init_text(&fixture, buffer_span(&source).start);
    assert_succeeds(fixture_open(&fixture, &failure));
    const char *log = build_log_text(&fixture.build);
    ck_assert_uint_lt(strlen(log), LIMIT_BUILD_LOG_BYTES);
    ck_assert_ptr_nonnull(strstr(log, "the rest of the log is left out"));

    fixture_add_option(&fixture, "-DBROKEN");
    assert_fails(fixture_open(&fixture, &failure), BUILD_FAILED, "k.cl:2002:2: error: the cause");
    finish();
    buffer_fini(&source);
}
END_TEST

START_TEST(passes_every_option_to_clang)
{
    const char *options[] = {
        "-cl-std=CL3.0",
        "-cl-single-precision-constant",
        "-cl-mad-enable",
        "-cl-no-signed-zeros",
        "-cl-unsafe-math-optimizations",
        "-cl-finite-math-only",
        "-cl-fast-relaxed-math",
        "-cl-uniform-work-group-size",
        "-Werror",
        "-cl-fp32-correctly-rounded-divide-sqrt",
    };
    fixture_init_text(&fixture, "#if __OPENCL_C_VERSION__ == 300 && __FAST_RELAXED_MATH__\n"
                                "#warning all arrived\n#endif\n"
                                "kernel void k(global double *x) { *x = *x * *x + 1 / *x; }");
    for (size_t i = 0; i < LENGTH(options); i++)
        fixture_add_option(&fixture, options[i]);
    assert_fails(fixture_open(&fixture, &failure), BUILD_FAILED, "k.cl:2:2: error: all arrived");
    fixture_add_option(&fixture, "-w");
    assert_succeeds(fixture_open(&fixture, &failure));
    finish();
}
END_TEST

#define EVERYWHERE                                                                         \
    "cl_khr_fp16 && cl_khr_subgroups && cl_khr_subgroup_shuffle && cl_intel_subgroups && " \
    "__opencl_c_generic_address_space && __opencl_c_work_group_collective_functions && "   \
    "__opencl_c_atomic_order_seq_cst && __opencl_c_int64 && !__opencl_c_pipes && "         \
    "!__opencl_c_device_enqueue && !__opencl_c_ext_fp16_global_atomic_add"
#define IMAGES                                                                  \
    " (__IMAGE_SUPPORT__ + __opencl_c_images + __opencl_c_read_write_images + " \
    "cl_khr_3d_image_writes)"

static const struct {
    struct build_device device;
    const char *condition;
} feature_sets[] = {
    {{.kind = DEVICE_CPU},
     "!__NV_CL_C_VERSION && !cl_nv_pragma_unroll && "
     "cl_khr_fp64 && cl_ext_float_atomics && cl_khr_subgroup_ballot && 4 ==" IMAGES},
    {{.kind = DEVICE_NVIDIA},
     "__NV_CL_C_VERSION && cl_nv_pragma_unroll && "
     "cl_khr_fp64 && cl_ext_float_atomics && cl_khr_subgroup_ballot && 4 ==" IMAGES},
    {{.kind = DEVICE_INTEL, .lacks_double = true},
     "!cl_khr_fp64 && !cl_ext_float_atomics && !" IMAGES},
    {{.kind = DEVICE_ANY},
     "cl_khr_fp64 && !cl_ext_float_atomics && cl_khr_subgroup_ballot && !" IMAGES},
};

START_TEST(claims_the_features_of_its_device)
{
    char source[1024];
    snprintf(source, sizeof source, "#if !(" EVERYWHERE " && %s)\n#error\n#endif\n",
             feature_sets[_i / 2].condition);
    fixture_init_text(&fixture, source);
    fixture.build.device = feature_sets[_i / 2].device;
    fixture_add_option(&fixture, _i % 2 ? "-cl-std=CL3.0" : "-cl-std=CL2.0");
    assert_succeeds(fixture_open(&fixture, &failure));
    finish();
}
END_TEST

START_TEST(takes_a_platforms_options_and_calls_of_unclaimed_functions)
{
    const char *options[] = {
        "-cl-std=CL3.0",           "-g", "-Werror", "-Ucl_khr_fp16", "-U__OPENCL_VERSION__",
        "-D__OPENCL_VERSION__=301"};
    fixture_init_text(&fixture,
                      "#if cl_khr_fp16 || cl_khr_subgroup_rotate \\\n"
                      " || !__opencl_c_fp64 || __OPENCL_VERSION__ != 301\n#error\n#endif\n"
                      "int turn(int x) { return sub_group_rotate(x, 1); }\n");
    for (size_t i = 0; i < LENGTH(options); i++)
        fixture_add_option(&fixture, options[i]);
    assert_succeeds(fixture_open(&fixture, &failure));
    ck_assert_uint_eq(fixture.module.signatures->n_kernels, 0);
    ck_assert_str_eq(build_log_text(&fixture.build), "");
    finish();
}
END_TEST

/* The bodies have an error, which a refusal that came after compiling would report instead. */
START_TEST(refuses_too_many_kernels_before_compiling_them)
{
    struct buffer source = {0};
    buffer_add_text(&source, "kernel void declared(void); constant char s[] = \"\\\" kernel {\";\n"
                             "// kernel void a(void) {}\n#ifdef MORE\n" EMPTY_KERNEL "#endif\n");
    for (int i = 0; i < LIMIT_KERNELS; i++)
        buffer_printf(&source, "__kernel void k%d(void) { if (1) { wrong; } }\n", i);
    fixture_init_text(&fixture, buffer_span(&source).start);
    assert_fails(fixture_open(&fixture, &failure), BUILD_FAILED, "undeclared identifier 'wrong'");
    fixture_add_option(&fixture, "-DMORE");
    assert_fails(fixture_open(&fixture, &failure), LIMIT, "4096 kernels");
    finish();
    buffer_fini(&source);
}
END_TEST

/* Each option, or the pragma, must change the PTX from having one text to having another. */
static const struct {
    const char *option;
    const char *without;
    const char *with;
} effects[] = {
    {"-cl-denorms-are-zero", "add.rn.f32", "add.rn.ftz.f32"},
    {"-cl-fast-relaxed-math", "div.rn.f32", "0f3EAAAAAB"}, /* it multiplies by a third */
    {"-DUNROLL=_Pragma(\"unroll\")", "bra", ", 299;"},
};

START_TEST(options_reach_the_code_generator)
{
    fixture_init_text(&fixture, "#ifndef UNROLL\n#define UNROLL _Pragma(\"nounroll\")\n#endif\n"
                                "kernel void k(global float *x, global volatile int *n) {\n"
                                "    x[0] = x[1] / 3 + x[2];\n"
                                "    UNROLL for (int i = 0; i < 300; i++) *n = i; }\n");
    assert_succeeds(fixture_open(&fixture, &failure) && fixture_make_ptx(&fixture, &failure));
    assert_contains((char *)fixture.module.ptx.data, effects[_i].without);
    ck_assert_ptr_null(strstr((char *)fixture.module.ptx.data, effects[_i].with));
    fixture_add_option(&fixture, effects[_i].option);
    assert_succeeds(fixture_open(&fixture, &failure) && fixture_make_ptx(&fixture, &failure));
    assert_contains((char *)fixture.module.ptx.data, effects[_i].with);
    finish();
}
END_TEST

static const struct {
    const char *source;
    Xpud__Code code;
    const char *part;
} refusals[] = {
    {"int f(int); kernel void k(global int *x) { *x = f(1); }", XPUD__CODE__BUILD_FAILED,
     "the function f is used but not defined"},
    {"extern constant int c; kernel void k(global int *x) { *x = c; }", XPUD__CODE__BUILD_FAILED,
     "the variable c is used but not defined"},
    {"int g(int); int f(int n) { return n ? g(n) : 0; } int g(int n) { return f(n - 1); }\n"
     "kernel void k(global int *x) { *x = f(*x); }",
     XPUD__CODE__BUILD_FAILED, "the function f is recursive"},
    {"asm(\".global .u32 x;\"); " EMPTY_KERNEL, XPUD__CODE__BUILD_FAILED, "outside any function"},
    {"kernel void gr\xc3\xb6\xc3\x9f(void) {}", XPUD__CODE__BUILD_FAILED, "only ASCII"},
    {"typedef struct { int a[1025]; } big; kernel void k(big b) {}", XPUD__CODE__LIMIT, "4096"},
};

START_TEST(refuses_with_a_reason)
{
    const char *source = refusals[_i].source;
    assert_refused(source, strlen(source), refusals[_i].code, refusals[_i].part);
}
END_TEST

START_TEST(an_unsupported_parameter_fails_only_its_kernel)
{
    fixture_init_text(&fixture, "kernel void a(int n, read_only pipe int numbers) {}\n"
                                "kernel void b(queue_t q) {} kernel void c(int n) {}");
    fixture_add_option(&fixture, "-cl-std=CL2.0");
    assert_succeeds(fixture_open(&fixture, &failure));
    Xpud__Kernel **kernels = fixture.module.signatures->kernels;
    ck_assert(kernels[0]->failure && kernels[1]->failure && !kernels[2]->failure);
    ck_assert_int_eq(kernels[0]->failure->code, XPUD__CODE__UNSUPPORTED);
    assert_contains(kernels[0]->failure->message, "kernel a: parameter 2 (numbers): it is a pipe");
    assert_contains(kernels[1]->failure->message, "a device queue");
    finish();
}
END_TEST

START_TEST(images_are_parameters_but_not_on_intel_gpus)
{
    fixture_init_text(&fixture,
                      "kernel void a(write_only image1d_array_t i, sampler_t s) {}\n" EMPTY_KERNEL);
    assert_succeeds(fixture_open(&fixture, &failure));
    for (int pass = 0; pass < 2; pass++) {
        Xpud__Kernel **kernels = fixture.module.signatures->kernels;
        ck_assert_str_eq(kernels[0]->params[0]->type_name, "image1d_array_t");
        ck_assert_uint_eq(kernels[0]->params[0]->qualifiers,
                          XPUD_PARAM_IMAGE_WRITE | XPUD_PARAM_IMAGE_1D | XPUD_PARAM_IMAGE_ARRAY);
        ck_assert_int_eq(kernels[0]->params[1]->kind, XPUD__ARG_KIND__ARG_SAMPLER);
        ck_assert_int_eq(kernels[0]->failure != NULL, pass);
        ck_assert_ptr_null(kernels[1]->failure);
        assert_succeeds(module_prepare_spirv(&fixture.module, &fixture.build, &failure));
    }
    assert_contains(fixture.module.signatures->kernels[0]->failure->message,
                    "kernel a: parameter 1 is of type image1d_array_t");
    finish();
}
END_TEST

/* Each of these fails, or gives invalid SPIR-V, if clang's output goes to the translator as is. */
static const char *const awkward[] = {
    "inline int f(int x) { return x; } extern inline int g(int x) { return x; }\n"
    "kernel void k(global int *x) { *x = f(1) + g(2); }",
    "kernel void k(global int *x) { goto two; one: x[0]++; return; two: x[1]++; goto one; }",
    "kernel void k(global int *x) {\n#pragma unroll\ndo x[0]++; while (--x[1] > x[2]); }",
    "void sync(cl_mem_fence_flags f) { barrier(f); mem_fence(f); } kernel void k() { sync(1); }",
    "__attribute__((overloadable)) float clamp(float x) { return clamp(x, 0.0f, 1.0f); }\n"
    "kernel void k(global float *x) { *x = clamp(*x); }",
    "constant float gr\xc3\xb6\xc3\x9f[] = {1, 2};\n"
    "kernel void k(global float *x, int \xcf\x80) { *x = gr\xc3\xb6\xc3\x9f[\xcf\x80]; }",
    "kernel void k(global ulong *x) { *x = get_local_size(7) + get_global_id(*x); }",
};

START_TEST(compiles_awkward_code)
{
    fixture_init_text(&fixture, awkward[_i]);
    assert_succeeds(fixture_open(&fixture, &failure));
    assert_succeeds(module_prepare_spirv(&fixture.module, &fixture.build, &failure));
    ck_assert_uint_eq(fixture.module.signatures->n_kernels, 1);
    finish();
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("opencl");
    if (!have_compiler("OpenCL C"))
        return suite;
    TCase *tcase = test_case(suite, "opencl");
    tcase_add_test(tcase, reads_signatures_through_typedefs);
    tcase_add_test(tcase, reads_qualifiers_and_attributes);
    tcase_add_test(tcase, takes_source_as_editors_save_it);
    tcase_add_test(tcase, finds_headers_where_a_compiler_looks);
    tcase_add_loop_test(tcase, neither_reads_nor_writes_a_clients_path, 0, 2);
    tcase_add_test(tcase, gives_the_first_error_with_its_place);
    tcase_add_test(tcase, bounds_the_log_and_still_finds_the_error);
    tcase_add_test(tcase, passes_every_option_to_clang);
    tcase_add_loop_test(tcase, claims_the_features_of_its_device, 0, 2 * LENGTH(feature_sets));
    tcase_add_test(tcase, takes_a_platforms_options_and_calls_of_unclaimed_functions);
    tcase_add_test(tcase, refuses_too_many_kernels_before_compiling_them);
    tcase_add_loop_test(tcase, options_reach_the_code_generator, 0, LENGTH(effects));
    tcase_add_loop_test(tcase, refuses_with_a_reason, 0, LENGTH(refusals));
    tcase_add_test(tcase, an_unsupported_parameter_fails_only_its_kernel);
    tcase_add_test(tcase, images_are_parameters_but_not_on_intel_gpus);
    tcase_add_loop_test(tcase, compiles_awkward_code, 0, LENGTH(awkward));
    return suite;
}
