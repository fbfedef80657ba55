/* Finding a module's state in each of its formats. The integration tests run the result. */
#include "tests/unit/compiler/fixture.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/code/spirv.h"
#include "daemon/compiler/base/envelope.h"
#include "daemon/compiler/forms/bundle.h"
#include "daemon/compiler/forms/state.h"
#include "daemon/compiler/jobs/make_bundle.h"
#include "daemon/compiler/ptx/ptx_state.h"
#include "proto/base/util.h"

#define ENTRY ".entry k() { ret; }\n"

static struct fixture fixture;
static struct failure failure;

static const Xpud__ModuleState *state(void)
{
    return fixture.module.signatures->state;
}

/* ---- SPIR-V ---- */

/* `head` has the kernel's interface and the decorations. */
static struct blob assemble(const char *head, const char *globals, const char *body)
{
    char text[4096];
    snprintf(text, sizeof text,
             SPIRV_HEADER "OpEntryPoint Kernel %%k \"k\" %s\n"
                          "%%void = OpTypeVoid\n%%int = OpTypeInt 32 0\n"
                          "%%ptr = OpTypePointer CrossWorkgroup %%int\n"
                          "%%1 = OpConstant %%int 1\n%%2 = OpConstant %%int 2\n"
                          "%s%%type = OpTypeFunction %%void\n"
                          "%%k = OpFunction %%void None %%type\n%%start = OpLabel\n"
                          "%sOpReturn\nOpFunctionEnd\n",
             head, globals, body);
    return assemble_spirv(text);
}

static bool open_spirv(struct blob *spirv)
{
    fixture_init(&fixture, "k.spv", spirv->data, spirv->size);
    bool opened = fixture_open(&fixture, &failure);
    blob_fini(spirv);
    return opened;
}

/* Goes on from SPIR-V that is open, as for the CPU and NVIDIA. */
static bool prepare_bitcode(void)
{
    return module_prepare_bitcode(&fixture.module, &fixture.build, &failure);
}

START_TEST(lays_out_variables_with_their_alignment_and_addresses)
{
    struct blob spirv =
        assemble("%a %b %p\nOpDecorate %group Alignment 64\n%group = OpDecorationGroup\n"
                 "OpGroupDecorate %group %b",
                 "%pair = OpTypeArray %int %2\n%pairptr = OpTypePointer CrossWorkgroup %pair\n"
                 "%ptrptr = OpTypePointer CrossWorkgroup %ptr\n"
                 "%values = OpConstantComposite %pair %1 %2\n"
                 "%a = OpVariable %ptr CrossWorkgroup\n"
                 "%b = OpVariable %pairptr CrossWorkgroup %values\n"
                 "%second = OpSpecConstantOp %ptr InBoundsAccessChain %b %1\n"
                 "%p = OpVariable %ptrptr CrossWorkgroup %second\n",
                 "OpStore %a %1\nOpStore %second %1\nOpStore %p %a\n");
    /* From this version on, an entry point lists the variables that it uses. */
    ((uint32_t *)spirv.data)[SPIRV_VERSION_WORD] = 0x10400;
    assert_succeeds(open_spirv(&spirv));
    ck_assert(state()->in_code && state()->bytes == 20);
    assert_succeeds(prepare_bitcode());
    ck_assert_uint_eq(state()->bytes, 80);
    ck_assert(!state()->in_code && state()->n_chunks == 1);
    const Xpud__StateChunk *chunk = state()->chunks[0];
    ck_assert(chunk->offset == 64 && chunk->data.len == 16);
    ck_assert_int_eq(memcmp(chunk->data.data, (uint32_t[]){1, 2, 68, 0}, 16), 0);
    ck_assert(chunk->n_addresses == 1 && chunk->addresses[0] == 8);
    assert_signature(fixture.module.signatures->kernels[0],
                     STATE_PARAM_NAME ":void*:pointer:unknown:1:8");
    fixture_fini(&fixture);
}
END_TEST

START_TEST(computes_a_private_variable_that_starts_with_addresses)
{
    struct blob spirv = assemble("",
                                 "%pair = OpTypeArray %ptr %2\n"
                                 "%pairptr = OpTypePointer Function %pair\n"
                                 "%a = OpVariable %ptr CrossWorkgroup\n"
                                 "%both = OpConstantComposite %pair %a %a\n",
                                 "%own = OpVariable %pairptr Function %both\n");
    assert_succeeds(open_spirv(&spirv));
    assert_succeeds(fixture_make_ptx(&fixture, &failure));
    ck_assert_uint_eq(state()->bytes, 4);
    fixture_fini(&fixture);
}
END_TEST

START_TEST(refuses_an_initial_value_that_cuts_an_address)
{
    struct blob spirv = assemble("\nOpName %b \"half\"",
                                 "%a = OpVariable %ptr CrossWorkgroup\n"
                                 "%low = OpSpecConstantOp %int ConvertPtrToU %a\n"
                                 "%b = OpVariable %ptr CrossWorkgroup %low\n",
                                 "");
    assert_succeeds(open_spirv(&spirv));
    assert_fails(prepare_bitcode(), UNSUPPORTED, "the initial value of the variable 'half'");
    fixture_fini(&fixture);
}
END_TEST

START_TEST(constants_are_state_only_if_they_are_large)
{
    char globals[256];
    snprintf(globals, sizeof globals,
             "%%n = OpConstant %%int %u\n%%array = OpTypeArray %%int %%n\n"
             "%%at = OpTypePointer UniformConstant %%array\n%%null = OpConstantNull %%array\n"
             "%%table = OpVariable %%at UniformConstant %%null\n",
             STATE_SHARED_CONSTANT_BYTES / 4 + (unsigned)_i);
    struct blob spirv = assemble("", globals, "");
    assert_succeeds(open_spirv(&spirv));
    ck_assert_uint_eq(state() ? state()->bytes : 0, _i ? STATE_SHARED_CONSTANT_BYTES + 4 : 0);
    assert_succeeds(prepare_bitcode());
    ck_assert_uint_eq(state() ? state()->bytes : 0, _i ? STATE_SHARED_CONSTANT_BYTES + 4 : 0);
    ck_assert_uint_eq(fixture.module.signatures->kernels[0]->n_params, (size_t)_i);
    fixture_fini(&fixture);
}
END_TEST

START_TEST(refuses_a_kernel_with_no_room_for_the_parameter)
{
    fixture_init_text(&fixture, "global int n; typedef struct { char c[4096]; } all;\n"
                                "kernel void k(all a) { n = a.c[0]; }");
    fixture_add_option(&fixture, "-cl-std=CL2.0");
    assert_fails(fixture_open(&fixture, &failure), LIMIT, "variables take one parameter");
    fixture_fini(&fixture);
}
END_TEST

/* ---- Bundles ---- */

static const struct envelope_format bundle_format = {"bundle", BUNDLE_MAGIC, 1,
                                                     &xpud__bundle__descriptor};

/* As release 0.2.0 lowered the kernel below, in convention 2. */
static const char earlier_ptx[] =
    PTX_HEADER ".global .align 4 .u32 module_$_n = 1;\n"
               ".visible .entry k(\n\t.param .align 8 .b8 xpud$range[32]\n)\n"
               "{\n\tst.global.u32 [module_$_n], 2;\n\tret;\n}\n";

static struct blob earlier_bundle(void)
{
    struct blob spirv = assemble("", "%n = OpVariable %ptr CrossWorkgroup %1\n", "OpStore %n %2\n");
    Xpud__Bundle content = XPUD__BUNDLE__INIT;
    content.spirv = (ProtobufCBinaryData){spirv.size, spirv.data};
    content.ptx = (ProtobufCBinaryData){strlen(earlier_ptx), (uint8_t *)earlier_ptx};
    content.ptx_convention = 2;
    struct blob bundle;
    assert_succeeds(envelope_pack(&bundle_format, &content.base, &bundle, &failure));
    blob_fini(&spirv);
    return bundle;
}

/* Opens a bundle of that kernel for an NVIDIA device. */
static void assert_state_is_passed(const struct blob *bundle, bool passed)
{
    fixture_init(&fixture, "k.xpb", bundle->data, bundle->size);
    assert_succeeds(fixture_open(&fixture, &failure));
    ck_assert_uint_eq(state()->bytes, 4);
    ck_assert_int_eq(state()->in_code, !passed);
    ck_assert_uint_eq(state()->n_chunks, passed);
    ck_assert_uint_eq(fixture.module.signatures->kernels[0]->n_params, passed);
    ck_assert_int_eq(strstr((char *)fixture.module.ptx.data, "\n.global ") == NULL, passed);
    fixture_fini(&fixture);
}

START_TEST(an_earlier_bundle_keeps_its_state_in_its_code_without_tools)
{
    struct blob bundle = earlier_bundle();
    setenv("XPUD_TOOL_PATH", "", 1);
    assert_state_is_passed(&bundle, false);
    blob_fini(&bundle);
}
END_TEST

START_TEST(a_bundle_made_of_an_earlier_one_passes_its_state_and_needs_no_tools)
{
    struct blob earlier = earlier_bundle();
    struct blob later;
    fixture_init(&fixture, "k.xpb", earlier.data, earlier.size);
    assert_succeeds(make_bundle(&fixture.build, &fixture.source, &later, &failure));
    fixture_fini(&fixture);
    Xpud__Bundle *content =
        envelope_unpack(&bundle_format, span_of(later.data, later.size), &failure);
    ck_assert_uint_eq(content->ptx_convention, PTX_CURRENT);
    setenv("XPUD_TOOL_PATH", "", 1);
    assert_state_is_passed(&later, true);
    message_free(content);
    blob_fini(&earlier);
    blob_fini(&later);
}
END_TEST

/* ---- Hand-written PTX ---- */

static const struct {
    const char *text;
    uint64_t bytes;
} ptx_samples[] = {
    {".const .u32 c[8];\n.shared .u32 s[8];\n// .global .u32 n;\n" ENTRY, 0},
    {".entry k(.param .u64 .ptr .global .align 4 p) { ld.global.u32 %r, [p]; "
     "@%p st.volatile.global.u32 [p], 1; cp.async.ca.shared::cta.global [a], [b], 4; }",
     0},
    {".global .align 1 .b8 $str[3] = {104, 105, 0};\n.global .b8 __cudart_i2opi_f[24];\n" ENTRY, 0},
    {".global .b8 $str[3000000];\n" ENTRY, 3000000},
    {".global .u32 n;\n" ENTRY, 4},
    {".visible .global .attribute(.managed) .align 16 .v4 .f32 a[2][3], b;\n" ENTRY, 112},
    {".global .u8 c;\n.global .align 8 .u64 p = generic(c), q<3>;\n" ENTRY, 40},
    {".global .s16 t[][2] = {{1, 2}, {3, 4}, {5, 6}}, u = 1;\n" ENTRY, 14},
    {".entry k() { .loc 1 2 3\n.global .u32 own[0x10]; L: .global .u8 c; ret; }", 65},
};

START_TEST(measures_the_global_variables_of_ptx)
{
    char text[512];
    snprintf(text, sizeof text, PTX_HEADER "%s", ptx_samples[_i].text);
    fixture_init_text(&fixture, text);
    assert_succeeds(fixture_open(&fixture, &failure));
    ck_assert_uint_eq(state() ? state()->bytes : 0, ptx_samples[_i].bytes);
    ck_assert(!state() || state()->in_code);
    fixture_fini(&fixture);

    uint64_t bytes;
    for (size_t size = 0; size < strlen(text); size++)
        ck_assert(ptx_state_measure(span_of(text, size), &bytes, &failure) ||
                  failure.code == XPUD__CODE__BAD_MODULE);
}
END_TEST

START_TEST(refuses_ptx_whose_variables_cannot_be_charged)
{
    const char huge[] = PTX_HEADER ".global .u64 a[4294967295][4294967295][16];\n" ENTRY;
    const char unknown[] = PTX_HEADER ".global .b8 a[1 << 30];\n" ENTRY;
    assert_refused(huge, strlen(huge), XPUD__CODE__LIMIT, "the variable 'a' is larger");
    assert_refused(unknown, strlen(unknown), XPUD__CODE__BAD_MODULE, "length of an array");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("state");
    TCase *tcase = test_case(suite, "state");
    tcase_add_test(tcase, an_earlier_bundle_keeps_its_state_in_its_code_without_tools);
    tcase_add_loop_test(tcase, measures_the_global_variables_of_ptx, 0, LENGTH(ptx_samples));
    tcase_add_test(tcase, refuses_ptx_whose_variables_cannot_be_charged);
    if (!have_compiler("state in bitcode"))
        return suite;
    tcase_add_test(tcase, lays_out_variables_with_their_alignment_and_addresses);
    tcase_add_test(tcase, computes_a_private_variable_that_starts_with_addresses);
    tcase_add_test(tcase, refuses_an_initial_value_that_cuts_an_address);
    tcase_add_loop_test(tcase, constants_are_state_only_if_they_are_large, 0, 2);
    tcase_add_test(tcase, refuses_a_kernel_with_no_room_for_the_parameter);
    if (have_libclc("state in lowered PTX"))
        tcase_add_test(tcase, a_bundle_made_of_an_earlier_one_passes_its_state_and_needs_no_tools);
    return suite;
}
