/* `asm` statements reach the PTX with the registers that they ask for, or fail their own kernel. */
#include "tests/unit/compiler/fixture.h"

#include <stdio.h>

#include "proto/base/util.h"

static struct fixture fixture;
static struct failure failure;

/* Makes PTX of a kernel `k` with these statements, beside one that has none. */
static const Xpud__Kernel *generate(const char *statements)
{
    static char source[1024];
    snprintf(
        source, sizeof source,
        "#pragma OPENCL EXTENSION cl_nv_pragma_unroll : enable\n"
        "kernel void k(global ulong *p, constant uint *c) {\n"
        "    ushort h = p[0]; uint r = p[1]; ulong l = p[2]; float f = p[3]; double d = p[4];\n"
        "    %s\n"
        "    *p = h + r + l + f + d;\n"
        "}\n"
        "kernel void other(void) {}",
        statements);
    fixture_init_text(&fixture, source);
    fixture.build.device.kind = DEVICE_NVIDIA;
    fixture_add_option(&fixture, "-Werror");
    assert_succeeds(fixture_open(&fixture, &failure));
    assert_succeeds(fixture_make_ptx(&fixture, &failure));
    ck_assert_ptr_null(fixture.module.signatures->kernels[1]->failure);
    return fixture.module.signatures->kernels[0];
}

START_TEST(each_constraint_gives_its_register)
{
    ck_assert_ptr_null(
        generate("asm(\"not.b16 %0, %0;\" : \"+h\"(h));"
                 "asm(\"ld.global.u32 %0, [%1];\" : \"=r\"(r) : \"l\"(c));"
                 "asm volatile(\"{ shl.b64 %0, %0, 1; // no exit\\n neg.f32 %1, %1; }\""
                 "             : \"+l\" (l), \"+&f\"(f) :: \"memory\");"
                 "asm(\"abs.f64 %0, %1;\" : \"=d\"(d) : \"d\"(d));"
                 "asm volatile(\"bar.sync %0;\" :: \"n\"(1 + 2));")
            ->failure);
    static const char *const parts[] = {"not.b16 %rs", "ld.global.u32 %r", "{ shl.b64 %rd",
                                        "neg.f32 %f",  "abs.f64 %fd",      "bar.sync 3;"};
    for (size_t i = 0; i < LENGTH(parts); i++)
        assert_contains((const char *)fixture.module.ptx.data, parts[i]);
    fixture_fini(&fixture);
}
END_TEST

static const struct {
    const char *statement;
    const char *message;
} refusals[] = {
    {"asm(\"{ .reg .pred p; @p exit; }\");", "has `exit`"},
    {"asm(\"/* */ret.uni;\");", "has `ret`"},
    {"asm(\"/* \");", "a comment or a string with no end"},
    {"asm(\"here: .global .u8 x[4096];\");", "the directive .global"},
    {"asm(\"} .visible .entry e() {\");", "the directive .visible"},
    {"asm(\"\" : \"=m\"(r));", "the constraint \"*m\""},
    {"asm(\"\" :: \"v\"(r));", "the constraint \"v\""},
    {"asm(\"\" : \"=f\"(d));", "does not fit the constraint \"f\""},
    {"asm(\"\" :: \"r\"((uint4)r));", "does not fit the constraint \"r\""},
    {"asm(\"bar.sync %0;\" :: \"n\"(r));", "constraint 'n'"},
};

START_TEST(a_bad_statement_fails_its_kernel)
{
    const Xpud__Failure *reason = generate(refusals[_i].statement)->failure;
    ck_assert_ptr_nonnull(reason);
    assert_contains(reason->message, "kernel k");
    assert_contains(reason->message, refusals[_i].message);
    fixture_fini(&fixture);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("inline_ptx");
    if (!have_compiler("inline PTX"))
        return suite;
    TCase *tcase = test_case(suite, "inline_ptx");
    tcase_add_test(tcase, each_constraint_gives_its_register);
    tcase_add_loop_test(tcase, a_bad_statement_fails_its_kernel, 0, LENGTH(refusals));
    return suite;
}
