/* The linker. tests/integration/kernels/test_binaries.c runs what it makes. */
#include "tests/unit/compiler/fixture.h"

#include "daemon/code/spirv.h"
#include "daemon/compiler/forms/format.h"
#include "daemon/compiler/jobs/make_binary.h"
#include "daemon/compiler/link/link.h"
#include "proto/base/util.h"

#define EXPORT(id, name) "OpDecorate %" id " LinkageAttributes \"" name "\" Export\n"
#define IMPORT(id, name) "OpDecorate %" id " LinkageAttributes \"" name "\" Import\n"
#define VARIABLE(bits) "%int = OpTypeInt " bits " 0\n%p = OpTypePointer UniformConstant %int\n"
#define FUNCTION(bits)                                                                  \
    "%void = OpTypeVoid\n%int = OpTypeInt " bits " 0\n%t = OpTypeFunction %void %int\n" \
    "%f = OpFunction %void None %t\n%x = OpFunctionParameter %int\n"
#define HOLDS_ADDRESS(own, other)                                                                \
    SPIRV_HEADER EXPORT("own", own) IMPORT("other", other) VARIABLE(                             \
        "32") "%pp = OpTypePointer UniformConstant %p\n%other = OpVariable %p UniformConstant\n" \
              "%own = OpVariable %pp UniformConstant %other\n"

static struct failure failure;

/* Frees both objects. */
static bool link_two(struct blob a, struct blob b, struct blob *linked)
{
    Xpud__SourceFile files[] = {XPUD__SOURCE_FILE__INIT, XPUD__SOURCE_FILE__INIT};
    files[0].path = "a.o";
    files[0].content = (ProtobufCBinaryData){a.size, a.data};
    files[1].path = "b.o";
    files[1].content = (ProtobufCBinaryData){b.size, b.data};
    bool ok = link_objects((Xpud__SourceFile *[]){&files[0], &files[1]}, 2, linked, &failure);
    blob_fini(&a);
    blob_fini(&b);
    return ok;
}

static void assert_link_refused(const char *a, const char *b, const char *part)
{
    struct blob linked;
    assert_fails(link_two(assemble_spirv(a), assemble_spirv(b), &linked), BUILD_FAILED, part);
}

START_TEST(refuses_symbols_that_do_not_fit)
{
    const char *caller = SPIRV_HEADER IMPORT("f", "f") FUNCTION("32") "OpFunctionEnd\n";
    assert_link_refused(
        caller, SPIRV_HEADER EXPORT("f", "f") FUNCTION("64") "%l = OpLabel OpReturn OpFunctionEnd",
        "f has different types in a.o and in b.o");
    assert_link_refused(
        caller, SPIRV_HEADER EXPORT("v", "f") VARIABLE("32") "%v = OpVariable %p UniformConstant",
        "f has different types");
    assert_link_refused(HOLDS_ADDRESS("a", "b"), HOLDS_ADDRESS("b", "a"), "each other's addresses");
}
END_TEST

#define COPY(id, name) "OpDecorate %" id " LinkageAttributes \"" name "\" LinkOnceODR\n"

static size_t count_instructions(struct blob *module, SpvOp opcode)
{
    struct spirv spirv;
    size_t count = 0;
    assert_succeeds(spirv_open(module, &spirv, &failure));
    for (struct instruction i = spirv_first(&spirv); i.size; i = spirv_next(&spirv, i))
        count += i.opcode == opcode;
    return count;
}

START_TEST(keeps_one_copy_of_what_every_cpp_object_defines)
{
    static const char object[] = SPIRV_CAPABILITIES
        "OpExtension \"SPV_KHR_linkonce_odr\"\nOpMemoryModel Physical64 OpenCL\n" COPY("f", "f")
            COPY("v", "v") "%long = OpTypeInt 64 0\n%p = OpTypePointer CrossWorkgroup %long\n"
                           "%v = OpVariable %p CrossWorkgroup\n" FUNCTION(
                               "32") "%l = OpLabel OpReturn OpFunctionEnd";
    struct blob newer = assemble_spirv(object);
    struct blob linked;
    ((uint32_t *)newer.data)[SPIRV_VERSION_WORD] = 0x10400;
    assert_succeeds(link_two(assemble_spirv(object), newer, &linked));
    ck_assert_uint_eq(count_instructions(&linked, SpvOpVariable), 1);
    ck_assert_uint_eq(count_instructions(&linked, SpvOpDecorate), 2);
    blob_fini(&linked);
}
END_TEST

START_TEST(names_a_damaged_object)
{
    struct blob linked;
    struct blob damaged = assemble_spirv(HOLDS_ADDRESS("a", "b"));
    damaged.size -= sizeof(uint32_t);
    assert_fails(link_two(assemble_spirv(SPIRV_HEADER), damaged, &linked), BAD_MODULE,
                 "b.o: the SPIR-V is truncated");
}
END_TEST

static struct blob compile_object(const char *text, enum binary_form form)
{
    struct fixture fixture;
    struct blob object;
    fixture_init_text(&fixture, text);
    assert_succeeds(make_binary(&fixture.build, &fixture.source, form, &object, &failure));
    fixture_fini(&fixture);
    return object;
}

/* Links as xpud-compile does, which takes objects of either form. Frees both. */
static bool link_binaries(struct blob a, struct blob b, enum binary_form form, struct blob *linked)
{
    struct fixture fixture;
    Xpud__SourceFile files[] = {XPUD__SOURCE_FILE__INIT, XPUD__SOURCE_FILE__INIT};
    files[0].path = "a.o";
    files[0].content = (ProtobufCBinaryData){a.size, a.data};
    files[1].path = "b.o";
    files[1].content = (ProtobufCBinaryData){b.size, b.data};
    fixture_init_text(&fixture, "");
    fixture.source.objects = (Xpud__SourceFile *[]){&files[0], &files[1]};
    fixture.source.n_objects = 2;
    bool ok = make_binary(&fixture.build, &fixture.source, form, linked, &failure);
    fixture_fini(&fixture);
    blob_fini(&a);
    blob_fini(&b);
    return ok;
}

static const char caller_source[] =
    "typedef struct node { global struct node *next; int value; } node;\n"
    "extern constant int table[]; global node *next(global node *);\n"
    "__attribute__((overloadable)) float twice(float);\n"
    "static int own(void) { return get_local_id(0); }\n"
    "kernel void k(global node *n) { next(n)->value = table[own()] + twice(2.0f); }\n";

static const char library_source[] =
    "typedef struct node { global struct node *next; int value; } node;\n"
    "constant int table[] = {1, 2, 3};\n"
    "static int own(void) { return get_local_id(1); }\n"
    "__attribute__((overloadable)) float twice(float x) { return 2 * x; }\n"
    "global node *next(global node *n) { return n[own()].next; }\n";

static const struct {
    const char *first;
    enum binary_form first_form;
    enum binary_form library_form;
    enum binary_form wanted;
    bool gives_spirv;
} links[] = {
    {caller_source, BINARY_SPIRV, BINARY_SPIRV, BINARY_SPIRV, true},
    {"", BINARY_SPIRV, BINARY_SPIRV, BINARY_SPIRV, true},
    {caller_source, BINARY_PORTABLE, BINARY_PORTABLE, BINARY_PORTABLE, false},
    {"", BINARY_PORTABLE, BINARY_PORTABLE, BINARY_PORTABLE, false},
    {caller_source, BINARY_PORTABLE, BINARY_SPIRV, BINARY_PORTABLE, true},
    {caller_source, BINARY_PORTABLE, BINARY_PORTABLE, BINARY_SPIRV, true},
};

START_TEST(what_is_linked_becomes_ptx)
{
    struct blob linked;
    struct fixture fixture;
    assert_succeeds(link_binaries(compile_object(links[_i].first, links[_i].first_form),
                                  compile_object(library_source, links[_i].library_form),
                                  links[_i].wanted, &linked));
    ck_assert_int_eq(format_is_spirv(span_of_blob(&linked)), links[_i].gives_spirv);
    fixture_init(&fixture, "linked", linked.data, linked.size);
    assert_succeeds(fixture_open(&fixture, &failure));
    ck_assert_uint_eq(fixture.module.signatures->n_kernels, links[_i].first[0] ? 1 : 0);
    assert_succeeds(fixture_make_ptx(&fixture, &failure));
    fixture_fini(&fixture);
    blob_fini(&linked);
}
END_TEST

START_TEST(names_an_object_that_cannot_be_linked)
{
    struct blob source;
    struct blob linked;
    assert_succeeds(blob_copy(EMPTY_KERNEL, strlen(EMPTY_KERNEL), &source, &failure));
    assert_fails(link_binaries(assemble_spirv(SPIRV_HEADER), source, BINARY_PORTABLE, &linked),
                 BAD_MODULE, "b.o: it is not SPIR-V");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("link");
    TCase *tcase = test_case(suite, "link");
    tcase_add_test(tcase, refuses_symbols_that_do_not_fit);
    tcase_add_test(tcase, keeps_one_copy_of_what_every_cpp_object_defines);
    tcase_add_test(tcase, names_a_damaged_object);
    tcase_add_test(tcase, names_an_object_that_cannot_be_linked);
    if (have_libclc("generating code for what is linked"))
        tcase_add_loop_test(tcase, what_is_linked_becomes_ptx, 0, LENGTH(links));
    return suite;
}
