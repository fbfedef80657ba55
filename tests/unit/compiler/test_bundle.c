/* The bundle format, which every later release must read. */
#include "tests/unit/compiler/fixture.h"

#include <nettle/sha2.h>
#include <stdlib.h>

#include "daemon/compiler/bundle.h"
#include "daemon/compiler/compile.h"
#include "daemon/compiler/envelope.h"
#include "daemon/tools/tool.h"

#define PINNED_PTX ".version 6.3\n.target sm_70\n.address_size 64\n.entry k() { ret; }\n"
#define PINNED_SPIRV_BYTES 120
#define PINNED_BYTES (sizeof pinned - 1)
#define VERSION_AT 8
#define CHECKSUM_AT 16
#define PAYLOAD_AT 48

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

static struct fixture fixture;
static struct failure failure;

START_TEST(opens_version_1_with_no_tools)
{
    setenv("XPUD_TOOL_PATH", "", 1);
    fixture_init(&fixture, "k.xpb", pinned, PINNED_BYTES);
    assert_succeeds(fixture_open(&fixture, &failure));
    assert_succeeds(module_make_ptx(&fixture.module, &fixture.build, &failure));
    ck_assert_str_eq(fixture.module.signatures->kernels[0]->name, "k");
    ck_assert_uint_eq(fixture.module.spirv.size, PINNED_SPIRV_BYTES);
    ck_assert_str_eq((char *)fixture.module.ptx.data, PINNED_PTX);
    fixture_fini(&fixture);
}
END_TEST

START_TEST(writes_version_1)
{
    char expected[PINNED_BYTES];
    memcpy(expected, pinned, sizeof expected);
    expected[PINNED_BYTES - 1] = 2; /* the calling convention */
    struct sha256_ctx hash;
    sha256_init(&hash);
    sha256_update(&hash, PINNED_BYTES - PAYLOAD_AT, (uint8_t *)expected + PAYLOAD_AT);
    sha256_digest(&hash, SHA256_DIGEST_SIZE, (uint8_t *)expected + CHECKSUM_AT);

    struct blob bundle;
    setenv("XPUD_TOOL_PATH", "", 1);
    fixture_init(&fixture, "k.xpb", pinned, PINNED_BYTES);
    assert_succeeds(compile_bundle(&fixture.build, &fixture.source, &bundle, &failure));
    ck_assert_uint_eq(bundle.size, PINNED_BYTES);
    ck_assert_mem_eq(bundle.data, expected, PINNED_BYTES);
    blob_fini(&bundle);
    fixture_fini(&fixture);
}
END_TEST

START_TEST(ptx_with_no_range_parameter_is_kept_and_takes_no_offset)
{
    struct portable_module *module = &fixture.module;
    fixture_init(&fixture, "k.xpb", pinned, PINNED_BYTES);
    assert_succeeds(fixture_open(&fixture, &failure));
    assert_succeeds(module_make_ptx(module, &fixture.build, &failure));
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
    const struct envelope_format format = {"bundle", BUNDLE_MAGIC, 1, &xpud__bundle__descriptor};
    Xpud__Bundle *content = envelope_unpack(&format, span_of(pinned, PINNED_BYTES), &failure);
    ck_assert_ptr_nonnull(content);
    content->ptx_convention = 4;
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
    assert_succeeds(compile_bundle(&fixture.build, &fixture.source, &bundle, &failure));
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

START_TEST(holds_spirv_alone_without_libclc)
{
    struct path tools = folder_with_tools((const char *[]){TOOL_CLANG, TOOL_TRANSLATOR, NULL});
    setenv("XPUD_TOOL_PATH", tools.text, 1);
    bundle_and_open(EMPTY_KERNEL, "warning: the bundle holds SPIR-V alone");
    ck_assert_uint_gt(fixture.module.spirv.size, 0);
    assert_fails(module_make_ptx(&fixture.module, &fixture.build, &failure), UNSUPPORTED,
                 "package libclc-15");
    fixture_fini(&fixture);
}
END_TEST

START_TEST(holds_both)
{
    bundle_and_open(EMPTY_KERNEL, NULL);
    ck_assert_uint_gt(fixture.module.spirv.size, 0);
    assert_contains((char *)fixture.module.ptx.data, ".entry k(");
    assert_contains((char *)fixture.module.ptx.data, "xpud$range[32]");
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
        tcase_add_test(tcase, holds_spirv_alone_without_libclc);
        tcase_add_test(tcase, holds_both);
    }
    return suite;
}
