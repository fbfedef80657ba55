/* The bundle format, which every later release must read. */
#include "tests/unit/compiler/fixture.h"

#include <stdlib.h>

#include "daemon/compiler/base/envelope.h"
#include "daemon/compiler/forms/bundle.h"
#include "daemon/compiler/jobs/make_bundle.h"
#include "daemon/tools/tool.h"
#include "proto/base/util.h"

#define PINNED_PTX ".version 6.3\n.target sm_70\n.address_size 64\n.entry k() { ret; }\n"
#define PINNED_SPIRV_BYTES 120
#define PINNED_BYTES (sizeof pinned - 1)
#define VERSION_AT 8

/* Format version 1, as release 0.2.0 writes PTX with no range parameter. These bytes never change.
 */
static const char pinned[] =
    "\x89XPB\r\n\x1a\n"
    "\x01\0\0\0" /* the version */
    "\xbe\0\0\0" /* the payload's size, then its SHA-256 */
    "\x6b\x51\x0e\xe9\x72\xbd\x99\xf3\x94\xf9\x77\x94\xe9\x8a\xd6\x83"
    "\xfc\x86\xa3\xcf\x72\x1d\x69\x97\x71\xd6\xc1\xf4\x5e\x90\xb7\x41"
    "\x0a\x78"                                         /* field 1, the SPIR-V */
    "\x03\x02\x23\x07\0\0\1\0\0\0\0\0\5\0\0\0\0\0\0\0" /* its header */
    "\x11\0\2\0\4\0\0\0\x11\0\2\0\6\0\0\0"             /* OpCapability Addresses, Kernel */
    "\x0e\0\3\0\2\0\0\0\2\0\0\0"                       /* OpMemoryModel Physical64 OpenCL */
    "\x0f\0\4\0\6\0\0\0\1\0\0\0k\0\0\0"                /* OpEntryPoint */
    "\x13\0\2\0\2\0\0\0\x21\0\3\0\3\0\0\0\2\0\0\0"     /* OpTypeVoid, OpTypeFunction */
    "\x36\0\5\0\2\0\0\0\1\0\0\0\0\0\0\0\3\0\0\0"       /* OpFunction */
    "\xf8\0\2\0\4\0\0\0\xfd\0\1\0\x38\0\1\0"           /* OpLabel, OpReturn, OpFunctionEnd */
    "\x12\x40" PINNED_PTX                              /* field 2 */
    "\x18\x01";                                        /* field 3, the calling convention */

static const struct envelope_format format = {"bundle", BUNDLE_MAGIC, 1, &xpud__bundle__descriptor};

static struct fixture fixture;
static struct failure failure;

START_TEST(opens_version_1_with_no_tools)
{
    setenv("XPUD_TOOL_PATH", "", 1);
    fixture_init(&fixture, "k.xpb", pinned, PINNED_BYTES);
    assert_succeeds(fixture_open(&fixture, &failure));
    ck_assert_str_eq(fixture.module.signatures->kernels[0]->name, "k");
    ck_assert_uint_eq(fixture.module.spirv.size, PINNED_SPIRV_BYTES);
    ck_assert_str_eq((char *)fixture.module.ptx.data, PINNED_PTX);
    fixture_fini(&fixture);
}
END_TEST

START_TEST(writes_version_1)
{
    struct blob bundle;
    setenv("XPUD_TOOL_PATH", "", 1);
    fixture_init(&fixture, "k.xpb", pinned, PINNED_BYTES);
    assert_succeeds(make_bundle(&fixture.build, &fixture.source, &bundle, &failure));
    ck_assert_uint_eq(bundle.size, PINNED_BYTES);
    ck_assert_mem_eq(bundle.data, pinned, PINNED_BYTES);
    blob_fini(&bundle);
    fixture_fini(&fixture);
}
END_TEST

START_TEST(ptx_with_no_range_parameter_is_kept_and_takes_no_offset)
{
    struct portable_module *module = &fixture.module;
    fixture_init(&fixture, "k.xpb", pinned, PINNED_BYTES);
    assert_succeeds(fixture_open(&fixture, &failure));
    ck_assert(!module->signatures->kernels[0]->takes_offset);
    ck_assert_str_eq((char *)module->ptx.data, PINNED_PTX);
    ck_assert_str_eq(build_log_text(&fixture.build), "");
    fixture_fini(&fixture);
}
END_TEST

START_TEST(refuses_a_newer_format)
{
    char newer[PINNED_BYTES];
    memcpy(newer, pinned, sizeof newer);
    newer[VERSION_AT] = 2;
    assert_refused(newer, sizeof newer, XPUD__CODE__BAD_MODULE,
                   "format version 2, which needs a newer xpud");
}
END_TEST

START_TEST(notices_any_damage)
{
    char copy[sizeof pinned];
    memcpy(copy, pinned, sizeof copy);
    fixture_init(&fixture, "k.xpb", copy, sizeof copy);
    assert_fails(fixture_open(&fixture, &failure), BAD_MODULE, "damaged");
    for (size_t at = 4; at < PINNED_BYTES; at++) {
        fixture.main.content.len = at;
        assert_fails(fixture_open(&fixture, &failure), BAD_MODULE, "the bundle is truncated");
        fixture.main.content.len = PINNED_BYTES;
        copy[at] ^= 1;
        assert_fails(fixture_open(&fixture, &failure), BAD_MODULE, "the bundle");
        copy[at] ^= 1;
    }
    fixture_fini(&fixture);
}
END_TEST

START_TEST(ignores_ptx_of_an_unknown_convention)
{
    Xpud__Bundle *content = envelope_unpack(&format, span_of(pinned, PINNED_BYTES), &failure);
    ck_assert_ptr_nonnull(content);
    content->ptx_convention = PTX_CURRENT + 1;
    struct blob bundle;
    assert_succeeds(envelope_pack(&format, &content->base, &bundle, &failure));
    fixture_init(&fixture, "k.xpb", bundle.data, bundle.size);
    assert_succeeds(fixture_open(&fixture, &failure));
    ck_assert_uint_eq(fixture.module.ptx.size, 0);
    fixture_fini(&fixture);
    blob_fini(&bundle);
    message_free(content);
}
END_TEST

/* Bundles `text`, and leaves that bundle open in the fixture. With no warning, the log is empty. */
static void bundle_and_open(const char *text, const char *warning)
{
    struct blob bundle;
    fixture_init_text(&fixture, text);
    assert_succeeds(make_bundle(&fixture.build, &fixture.source, &bundle, &failure));
    if (warning)
        assert_contains(build_log_text(&fixture.build), warning);
    else
        ck_assert_str_eq(build_log_text(&fixture.build), "");
    fixture.main.content = (ProtobufCBinaryData){bundle.size, bundle.data};
    assert_succeeds(fixture_open(&fixture, &failure));
    ck_assert_str_eq(fixture.module.signatures->kernels[0]->name, "k");
    blob_fini(&bundle);
}

START_TEST(holds_ptx_alone)
{
    bundle_and_open(PINNED_PTX, NULL);
    ck_assert_uint_eq(fixture.module.spirv.size, 0);
    ck_assert_str_eq((char *)fixture.module.ptx.data, PINNED_PTX);
    fixture_fini(&fixture);
}
END_TEST

START_TEST(holds_no_ptx_without_libclc)
{
    struct path tools = folder_with_tools((const char *[]){TOOL_CLANG, TOOL_TRANSLATOR, NULL});
    setenv("XPUD_TOOL_PATH", tools.text, 1);
    bundle_and_open("kernel void k(global float *x) { *x = tan(*x); }",
                    "warning: the bundle holds no PTX");
    ck_assert(fixture.module.spirv.size && fixture.module.bitcode.size);
    assert_fails(fixture_make_ptx(&fixture, &failure), UNSUPPORTED, "package libclc-");
    fixture_fini(&fixture);
}
END_TEST

START_TEST(holds_no_spirv_without_the_translator)
{
    struct path tools = folder_with_tools((const char *[]){TOOL_CLANG, TOOL_LIBCLC, NULL});
    setenv("XPUD_TOOL_PATH", tools.text, 1);
    bundle_and_open(EMPTY_KERNEL, "warning: the bundle holds no SPIR-V");
    ck_assert(!fixture.module.spirv.size && fixture.module.bitcode.size && fixture.module.ptx.size);
    fixture_fini(&fixture);
}
END_TEST

START_TEST(tells_the_translators_error_once)
{
    struct blob bundle;
    fixture_init_text(&fixture,
                      "kernel void k(global long *x) { *x = __builtin_readcyclecounter(); }");
    assert_succeeds(make_bundle(&fixture.build, &fixture.source, &bundle, &failure));
    const char *log = build_log_text(&fixture.build);
    ck_assert(span_starts(span_of_text(log), "warning: the bundle holds no SPIR-V"));
    assert_contains(log, "llvm.readcyclecounter");
    blob_fini(&bundle);
    fixture_fini(&fixture);
}
END_TEST

START_TEST(holds_all_forms)
{
    bundle_and_open("kernel void k(global float *x, uint n) {}", NULL);
    ck_assert(fixture.module.spirv.size && fixture.module.bitcode.size);
    assert_contains((char *)fixture.module.ptx.data, ".entry " PTX_ENTRY_PREFIX "k(");
    const Xpud__Kernel *kernel = fixture.module.signatures->kernels[0];
    assert_signature(kernel, "x:float*:pointer:float32:1:8 n:uint:value:uint32:1:4");
    ck_assert(kernel->takes_offset && kernel->stamps_start);
    fixture_fini(&fixture);
}
END_TEST

/* Gives the payload of a new bundle, for a test to change. */
static Xpud__Bundle *unpack_new_bundle(void)
{
    struct blob file;
    fixture_init_text(&fixture, "global int n; kernel void k(int x) { n = x; }");
    fixture_add_option(&fixture, "-cl-std=CL2.0");
    assert_succeeds(make_bundle(&fixture.build, &fixture.source, &file, &failure));
    Xpud__Bundle *content = envelope_unpack(&format, span_of_blob(&file), &failure);
    ck_assert_ptr_nonnull(content);
    fixture.source.n_options = 0;
    blob_fini(&file);
    return content;
}

static bool open_content(const Xpud__Bundle *content)
{
    struct blob file;
    assert_succeeds(envelope_pack(&format, &content->base, &file, &failure));
    fixture.main.content = (ProtobufCBinaryData){file.size, file.data};
    bool opened = fixture_open(&fixture, &failure);
    blob_fini(&file);
    return opened;
}

START_TEST(bitcode_of_a_newer_llvm_gives_way_to_the_spirv)
{
    Xpud__Bundle *content = unpack_new_bundle();
    Xpud__Bundle newer = *content;
    newer.llvm_version++;
    newer.ptx.len = 0;
    assert_succeeds(open_content(&newer));
    ck_assert_uint_eq(fixture.module.bitcode.size, 0);
    assert_succeeds(fixture_make_ptx(&fixture, &failure));
    newer.spirv.len = 0;
    assert_fails(open_content(&newer), BAD_MODULE, "only bitcode of LLVM");
    message_free(content);
    fixture_fini(&fixture);
}
END_TEST

START_TEST(validates_the_spirv_beside_bitcode_when_it_is_needed)
{
    Xpud__Bundle *content = unpack_new_bundle();
    content->spirv.len -= sizeof(uint32_t);
    assert_succeeds(open_content(content));
    assert_fails(module_prepare_spirv(&fixture.module, &fixture.build, &failure), BAD_MODULE,
                 "SPIR-V is truncated");
    message_free(content);
    fixture_fini(&fixture);
}
END_TEST

START_TEST(refuses_signatures_that_make_no_sense)
{
    Xpud__Bundle *content = unpack_new_bundle();
    Xpud__Param **params = content->kernels[0]->params;
    assert_succeeds(open_content(content));
    params[0]->size = LIMIT_ARG_BYTES + 1;
    assert_fails(open_content(content), LIMIT, "4096 bytes");
    params[0]->size = 0;
    assert_fails(open_content(content), BAD_MODULE, "parameter 1 of kernel k");
    params[0]->size = 4;
    params[1]->kind = XPUD__ARG_KIND__ARG_VALUE;
    assert_fails(open_content(content), BAD_MODULE, "does not take its variables");
    params[1]->kind = XPUD__ARG_KIND__ARG_POINTER;
    content->state->variables[0]->offset = UINT64_MAX;
    assert_fails(open_content(content), BAD_MODULE, "outside their memory");
    message_free(content);
    fixture_fini(&fixture);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("bundle");
    TCase *tcase = test_case(suite, "bundle");
    tcase_add_test(tcase, opens_version_1_with_no_tools);
    tcase_add_test(tcase, writes_version_1);
    tcase_add_test(tcase, refuses_a_newer_format);
    tcase_add_test(tcase, notices_any_damage);
    tcase_add_test(tcase, ignores_ptx_of_an_unknown_convention);
    tcase_add_test(tcase, holds_ptx_alone);
    tcase_add_test(tcase, ptx_with_no_range_parameter_is_kept_and_takes_no_offset);
    if (have_libclc("bundles of OpenCL C")) {
        tcase_add_test(tcase, holds_no_ptx_without_libclc);
        tcase_add_test(tcase, holds_no_spirv_without_the_translator);
        tcase_add_test(tcase, holds_all_forms);
        tcase_add_test(tcase, tells_the_translators_error_once);
        tcase_add_test(tcase, bitcode_of_a_newer_llvm_gives_way_to_the_spirv);
        tcase_add_test(tcase, validates_the_spirv_beside_bitcode_when_it_is_needed);
        tcase_add_test(tcase, refuses_signatures_that_make_no_sense);
    }
    return suite;
}
