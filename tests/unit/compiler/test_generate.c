/* Finding the kernels that a driver refuses, when it does not say which they are. */
#include "tests/unit/compiler/fixture.h"

#include "daemon/compiler/jobs/generate.h"
#include "proto/base/util.h"

static struct fixture fixture;
static struct failure failure;

/* The failure of the driver below. */
static Xpud__Code refusal;

static bool refuse_bad_kernels(UNUSED struct build_context *build, const struct blob *code,
                               struct blob *image, struct failure *reason)
{
    if (!span_contains(span_of_blob(code), PTX_ENTRY_PREFIX "bad"))
        return blob_copy(code->data, code->size, image, reason);
    failure_set(reason, refusal, "the driver refuses it");
    return false;
}

static bool generate(const char *source, Xpud__Code code)
{
    refusal = code;
    fixture_init_text(&fixture, source);
    assert_succeeds(fixture_open(&fixture, &failure));
    const struct generate_request request = {CODEGEN_TARGET_NVPTX,
                                             span_of_blob(&fixture.module.bitcode),
                                             fixture.module.signatures, refuse_bad_kernels};
    return generate_image(&fixture.build, &request, &fixture.module.ptx, &failure);
}

static const char mixed[] = "kernel void bad1() {} kernel void good1() {} kernel void good2() {}\n"
                            "kernel void bad2() {} kernel void good3() {}\n";

START_TEST(leaves_out_only_the_refused_kernels)
{
    assert_succeeds(generate(mixed, XPUD__CODE__BUILD_FAILED));
    for (size_t i = 0; i < fixture.module.signatures->n_kernels; i++) {
        const Xpud__Kernel *kernel = fixture.module.signatures->kernels[i];
        bool is_bad = kernel->name[0] == 'b';
        ck_assert_int_eq(kernel->failure != NULL, is_bad);
        ck_assert_int_eq(span_contains(span_of_blob(&fixture.module.ptx), kernel->name), !is_bad);
    }
    ck_assert_str_eq(build_log_text(&fixture.build),
                     "warning: kernel bad1: the driver refuses it\n"
                     "warning: kernel bad2: the driver refuses it\n");
    fixture_fini(&fixture);
}
END_TEST

START_TEST(fails_if_no_kernel_is_left)
{
    assert_fails(generate("kernel void bad1() {} kernel void bad2() {}", XPUD__CODE__LIMIT), LIMIT,
                 "kernel bad1: the driver refuses it");
    fixture_fini(&fixture);
}
END_TEST

START_TEST(blames_no_kernel_for_a_lack_of_memory)
{
    assert_fails(generate(mixed, XPUD__CODE__OUT_OF_MEMORY), OUT_OF_MEMORY, "refuses it");
    ck_assert_ptr_null(fixture.module.signatures->kernels[0]->failure);
    fixture_fini(&fixture);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("generate");
    if (!have_compiler("generating code"))
        return suite;
    TCase *tcase = test_case(suite, "generate");
    tcase_add_test(tcase, leaves_out_only_the_refused_kernels);
    tcase_add_test(tcase, fails_if_no_kernel_is_left);
    tcase_add_test(tcase, blames_no_kernel_for_a_lack_of_memory);
    return suite;
}
