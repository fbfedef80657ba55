/* Work on whole modules of bitcode. tests/unit/compiler checks signatures and SPIR-V in detail. */
#include "tests/unit/codegen/program.h"

#include "proto/base/util.h"

#define MAX_OBJECTS 3
#define KERNEL "kernel void k(global int *out) "

static struct failure failure;
static struct program program;

/* ---- Signatures ---- */

START_TEST(a_kernel_prints_if_anything_that_it_calls_does)
{
    program_open_source(&program, "void inner(void); void outer(void) { inner(); }"
                                  "kernel void loud(void) { outer(); } kernel void quiet(void) {}"
                                  "void inner(void) { printf(\"x\"); }");
    ck_assert(program.module->kernels[0]->prints && !program.module->kernels[1]->prints);
    program_fini(&program);
}
END_TEST

START_TEST(refuses_bitcode_that_is_damaged_or_for_another_target)
{
    assert_fails(program_open(&program, bitcode_from_ir("target triple = \"x86_64\""), &failure),
                 BAD_MODULE, "for the target 'x86_64', not for spir64");
    struct blob cut = bitcode_from_source(KERNEL "{}", NULL);
    cut.size = cut.size / 8 * 4;
    assert_fails(program_open(&program, cut, &failure), BUILD_FAILED, "cannot read the bitcode");
}
END_TEST

/* ---- Linking ---- */

/* Frees the objects, of which the last ones may be empty. */
static bool link_bitcode(struct blob parts[MAX_OBJECTS], struct blob *linked)
{
    struct codegen_object objects[MAX_OBJECTS] = {{.name = "a"}, {.name = "b"}, {.name = "c"}};
    size_t count = 0;
    for (; count < MAX_OBJECTS && parts[count].size; count++)
        objects[count].bitcode = span_of(parts[count].data, parts[count].size);
    bool ok = xpud_codegen.link(objects, count, linked, &failure);
    for (size_t i = 0; i < count; i++)
        blob_fini(&parts[i]);
    return ok;
}

static void assert_result(struct blob bitcode, int expected)
{
    int out = 0;
    assert_succeeds(program_open(&program, bitcode, &failure));
    program_run(&program, "k", &out);
    ck_assert_int_eq(out, expected);
    program_fini(&program);
}

#define SHARED                                                           \
    "typedef struct { int a; float b; } S; extern constant int table[];" \
    "__attribute__((overloadable)) int twice(int); int member(S s, S *p);"

/* The loop's number is that of the object that goes through SPIR-V, if there is one. */
START_TEST(links_objects_and_keeps_their_private_symbols_apart)
{
    static const char *const sources[MAX_OBJECTS] = {
        SHARED "inline int own(void) { return 1; } static constant int mine = 10;" KERNEL
               "{ S s = {3, 0}; *out = own() + mine + member(s, &s) + twice(table[*out + 1])"
               "+ table[2]; }",
        SHARED "inline int own(void) { return 100; } static constant int mine = 1000;"
               "int member(S s, S *p) { return own() + mine + s.a * p->a; }",
        SHARED "constant int table[100] = {1, 20000, 500000};"
               "__attribute__((overloadable)) int twice(int x) { return 2 * x; }",
    };
    struct blob parts[MAX_OBJECTS];
    struct blob linked;
    for (int i = 0; i < MAX_OBJECTS; i++) {
        parts[i] = bitcode_from_source(sources[i], NULL);
        if (i == _i)
            parts[i] = bitcode_through_spirv(parts[i], CODEGEN_OBJECT);
    }
    assert_succeeds(link_bitcode(parts, &linked));
    assert_result(linked, 541120);
}
END_TEST

START_TEST(what_is_linked_can_become_spirv)
{
    struct blob linked;
    struct blob parts[MAX_OBJECTS] = {
        bitcode_from_source("extern constant int table[];" KERNEL
                            "{ *out = table[*out + 1] + table[2]; }",
                            "-cl-std=CL1.2"),
        bitcode_from_source("constant int table[100] = {1, 20, 300};", "-cl-std=CL2.0"),
    };
    assert_succeeds(link_bitcode(parts, &linked));
    assert_result(bitcode_through_spirv(linked, CODEGEN_WHOLE), 320);
}
END_TEST

static const struct {
    const char *first;
    const char *second;
    const char *message;
} clashes[] = {
    {"void f(void) {}", "void f(void) {}", "f is defined twice, in a and in b"},
    {KERNEL "{}", KERNEL "{}", "k is defined twice, in a and in b"},
    {"float f(float x) { return x; }", "int f(int); int g(void) { return f(1); }",
     "f has different types in a and in b"},
    {"extern constant int v; int g(void) { return v; }", "constant long v = 1;",
     "v has different types in a and in b"},
    {"extern constant int v; int g(void) { return v; }", "void v(void) {}",
     "v has different types"},
};

START_TEST(names_the_objects_that_clash)
{
    struct blob linked;
    struct blob parts[MAX_OBJECTS] = {bitcode_from_source(clashes[_i].first, NULL),
                                      bitcode_from_source(clashes[_i].second, NULL)};
    assert_fails(link_bitcode(parts, &linked), BUILD_FAILED, clashes[_i].message);
}
END_TEST

START_TEST(denormals_are_flushed_only_if_every_object_allows_it)
{
    struct blob linked;
    struct lowered_module lowered;
    const char *flush = "-Wp,-fdenormal-fp-math-f32=preserve-sign";
    struct blob parts[MAX_OBJECTS] = {
        bitcode_from_source("void f(void);" KERNEL "{ f(); }", flush),
        bitcode_from_source("void f(void) {}", _i ? flush : NULL),
    };
    assert_succeeds(link_bitcode(parts, &linked) && program_open(&program, linked, &failure));
    assert_succeeds(program_lower(&program, "k", &lowered, &failure));
    ck_assert_int_eq(lowered.flushes_denormals, _i);
    lowered_module_fini(&lowered);
    program_fini(&program);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("portable");
    if (!program_have_tools("portable"))
        return suite;
    TCase *signatures = test_case(suite, "signatures");
    tcase_add_test(signatures, a_kernel_prints_if_anything_that_it_calls_does);
    tcase_add_test(signatures, refuses_bitcode_that_is_damaged_or_for_another_target);
    TCase *linking = test_case(suite, "linking");
    tcase_add_loop_test(linking, links_objects_and_keeps_their_private_symbols_apart, 0,
                        MAX_OBJECTS + 1);
    tcase_add_test(linking, what_is_linked_can_become_spirv);
    tcase_add_loop_test(linking, names_the_objects_that_clash, 0, LENGTH(clashes));
    tcase_add_loop_test(linking, denormals_are_flushed_only_if_every_object_allows_it, 0, 2);
    return suite;
}
