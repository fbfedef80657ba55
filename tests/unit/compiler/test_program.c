/* xpud-compile as the supervisor runs it: its usage, and what each of its jobs gives. */
#include "tests/unit/compiler/compiler_run.h"

#include <stdio.h>
#include <sys/wait.h>

#include "daemon/compiler/forms/bundle.h"
#include "daemon/compiler/forms/format.h"

START_TEST(makes_a_bundle)
{
    struct compiler_run run = {0};
    fixture_init_text(&fixture, "#warning careful\n" EMPTY_KERNEL);
    assert_succeeds(run_compiler(&run, ARGS("--bundle")));
    assert_contains(run.result->log, "k.cl:1:2: warning: careful");
    ck_assert(span_starts(span_of(run.output.data, run.output.size), BUNDLE_MAGIC));
    fixture.main.content.len -= 2;
    assert_fails(run_compiler(&run, ARGS("--bundle")), BUILD_FAILED, "k.cl:2:");
    assert_contains(run.result->log, "expected '}'");
    run_fini(&run);
}
END_TEST

START_TEST(refuses_a_message_with_no_source)
{
    struct compiler_run run = {0};
    fixture_init_text(&fixture, "");
    fixture.source.main = NULL;
    assert_fails(run_compiler(&run, ARGS("--bundle")), BAD_MODULE, "empty");
    run_fini(&run);
}
END_TEST

START_TEST(exits_with_2_on_wrong_usage)
{
    struct compiler_run run = {0};
    fixture_init_text(&fixture, EMPTY_KERNEL);
    ck_assert_ptr_nonnull(freopen("/dev/null", "w", stderr));
    ck_assert(!run_compiler(&run, ARGS("--driver", "cpu")));
    ck_assert_int_eq(WEXITSTATUS(run.status), 2);
    run_fini(&run);
}
END_TEST

START_TEST(says_that_the_code_generator_is_missing)
{
    struct compiler_run run = {.program = install_bare_program()};
    fixture_init_text(&fixture, EMPTY_KERNEL);
    assert_fails(run_compiler(&run, ON_CPU("1", fixture.cache.text)), UNSUPPORTED,
                 "package libllvm");
    run_fini(&run);
}
END_TEST

/* The CPU has no sub-groups of 4. */
#define THREE_KERNELS                                                              \
    "global int n = 2;\nkernel void first(global int *x) { *x = n; }\n"            \
    "__attribute__((intel_reqd_sub_group_size(4))) kernel void lacking(void) {}\n" \
    "kernel void last(int x) { n = x; }\n"

static void init_three_kernels(void)
{
    fixture_init_text(&fixture, THREE_KERNELS);
    fixture_add_option(&fixture, "-cl-std=CL2.0");
}

static Xpud__CompiledModule *unpack_output(const struct compiler_run *run)
{
    Xpud__CompiledModule *module =
        xpud__compiled_module__unpack(NULL, run->output.size, run->output.data);
    ck_assert_ptr_nonnull(module);
    return module;
}

START_TEST(a_missing_feature_fails_only_its_kernel)
{
    struct compiler_run run = {0};
    init_three_kernels();
    assert_succeeds(run_compiler(&run, ON_CPU("1", fixture.cache.text)));
    Xpud__CompiledModule *module = unpack_output(&run);
    ck_assert(module->n_kernels == 3 && module->image.len > 0);
    ck_assert(!module->kernels[0]->failure && !module->kernels[2]->failure);
    ck_assert_ptr_nonnull(module->kernels[1]->failure);
    assert_contains(module->kernels[1]->failure->message, "kernel lacking");
    assert_contains(module->kernels[1]->failure->message, "sub-groups of 4");
    assert_contains(run.result->log, "warning: kernel lacking");
    message_free(module);

    /* An image that exists is given to a lazy build too. */
    assert_succeeds(run_compiler(&run, ON_CPU("1", fixture.cache.text, "--lazy")));
    ck_assert(run.result->cached && !run.result->lazy);
    run_fini(&run);
}
END_TEST

START_TEST(makes_kernels_one_by_one)
{
    struct compiler_run run = {0};
    init_three_kernels();
    const char *cache = fixture.cache.text;
    assert_succeeds(run_compiler(&run, ON_CPU("1", cache, "--lazy")));
    Xpud__CompiledModule *module = unpack_output(&run);
    ck_assert(run.result->lazy && module->image.len == 0 && module->n_kernels == 3);
    ck_assert_uint_eq(run.result->state_bytes, 4);

    run.input = &module->base;
    assert_fails(run_compiler(&run, ON_CPU("1", cache, "--kernel", "2", "--only-cached")),
                 NOT_READY, "not cached");
    assert_succeeds(run_compiler(&run, ON_CPU("1", cache, "--kernel", "2")));
    assert_one_kernel(&run, "last", false);
    assert_succeeds(run_compiler(&run, ON_CPU("1", cache, "--kernel", "2", "--only-cached")));
    assert_one_kernel(&run, "last", true);
    assert_succeeds(run_compiler(&run, ON_CPU("1", cache, "--kernel", "0")));
    assert_one_kernel(&run, "first", false);
    assert_fails(run_compiler(&run, ON_CPU("1", cache, "--kernel", "1")), BUILD_FAILED,
                 "kernel lacking");
    assert_fails(run_compiler(&run, ON_CPU("1", cache, "--kernel", "3")), NOT_FOUND, "no kernel 3");
    message_free(module);
    run_fini(&run);
}
END_TEST

START_TEST(a_lazy_build_makes_an_only_kernel_at_once)
{
    struct compiler_run run = {0};
    fixture_init_text(&fixture, EMPTY_KERNEL);
    assert_succeeds(run_compiler(&run, ON_CPU("1", fixture.cache.text, "--lazy")));
    assert_one_kernel(&run, "k", false);
    ck_assert(!run.result->lazy);
    run_fini(&run);
}
END_TEST

START_TEST(the_portable_form_loads_again_and_gives_spirv)
{
    struct compiler_run run = {0};
    fixture_init_text(&fixture, EMPTY_KERNEL);
    assert_succeeds(run_compiler(&run, ON_CPU("1", fixture.cache.text)));
    Xpud__CompiledModule *module = unpack_output(&run);
    ck_assert(!run.result->portable_is_spirv);
    ck_assert_uint_eq(run.output.size - run.result->portable_offset, module->portable.len);
    ck_assert_mem_eq(run.output.data + run.result->portable_offset, module->portable.data,
                     module->portable.len);
    fixture.main.content = module->portable;
    assert_succeeds(run_compiler(&run, ON_CPU("1", fixture.cache.text)));
    assert_one_kernel(&run, "k", true);

    run.input = &module->base;
    assert_succeeds(run_compiler(&run, ON_CPU("1", fixture.cache.text, "--binary", "--of-module")));
    ck_assert(format_is_spirv(span_of_blob(&run.output)));
    run.input = NULL;
    fixture.main.content = (ProtobufCBinaryData){run.output.size, run.output.data};
    assert_succeeds(run_compiler(&run, ON_CPU("1", fixture.cache.text)));
    assert_one_kernel(&run, "k", false);
    ck_assert(run.result->portable_is_spirv);
    message_free(module);
    run_fini(&run);
}
END_TEST

START_TEST(refuses_ptx_on_another_device)
{
    struct compiler_run run = {0};
    struct path cache = test_scratch_path("cache");
    fixture_init_text(&fixture, PTX_HEADER ".entry k() { ret; }");
    assert_fails(run_compiler(&run, ON_CPU("1", cache.text)), UNSUPPORTED, "only on NVIDIA");
    run_fini(&run);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("program");
    TCase *tcase = test_case(suite, "program");
    tcase_add_test(tcase, refuses_a_message_with_no_source);
    tcase_add_test(tcase, exits_with_2_on_wrong_usage);
    if (!have_compiler("the compiler's jobs"))
        return suite;
    tcase_add_test(tcase, makes_a_bundle);
    tcase_add_test(tcase, says_that_the_code_generator_is_missing);
    tcase_add_test(tcase, a_missing_feature_fails_only_its_kernel);
    tcase_add_test(tcase, makes_kernels_one_by_one);
    tcase_add_test(tcase, a_lazy_build_makes_an_only_kernel_at_once);
    tcase_add_test(tcase, the_portable_form_loads_again_and_gives_spirv);
    tcase_add_test(tcase, refuses_ptx_on_another_device);
    return suite;
}
