/* What is refused before any tool runs, and the signatures of hand-written PTX. */
#include "tests/unit/compiler/fixture.h"

#include <stdlib.h>

#include "daemon/compiler/ptx/ptx_reader.h"
#include "daemon/tools/tool_search.h"
#include "proto/base/util.h"
#include "proto/limits.h"

#define BYTES(text) text, sizeof(text) - 1
#define ENTRY(params) PTX_HEADER ".entry k(" params ") { ret; }"

static const struct {
    const char *content;
    size_t size;
    Xpud__Code code;
    const char *part;
} refusals[] = {
    {BYTES(""), XPUD__CODE__BAD_MODULE, "it is empty"},
    {BYTES("\xef\xbb\xbf \r\n"), XPUD__CODE__BAD_MODULE, "it is empty"},
    {BYTES("\0\0\0\0"), XPUD__CODE__BAD_MODULE, "it is empty"},
    {BYTES("kernel\0void"), XPUD__CODE__BAD_MODULE, "binary data"},
    {BYTES("\x9a\x01\0\x17\x02q"), XPUD__CODE__BAD_MODULE, "binary data"},
    {BYTES("\177ELF\2\1\1"), XPUD__CODE__BAD_MODULE, "cubin"},
    {BYTES("\x93NUMPY\1\0"), XPUD__CODE__BAD_MODULE, ".npy"},
    {BYTES("BC\xc0\xde\x35\x14"), XPUD__CODE__BAD_MODULE, "LLVM bitcode"},
    {BYTES("\xff\xfek\0e\0"), XPUD__CODE__BAD_MODULE, "binary data"},
    {BYTES("\x03\x02\x23\x07\0\0"), XPUD__CODE__BAD_MODULE, "SPIR-V is truncated"},
    {BYTES("\x89XPB\r\n"), XPUD__CODE__BAD_MODULE, "bundle is truncated"},
    {BYTES(PTX_HEADER), XPUD__CODE__BAD_MODULE, "no kernel"},
    {BYTES(PTX_HEADER ".entry k() { ret;"), XPUD__CODE__BAD_MODULE, "PTX is truncated"},
    {BYTES(".version 7.0\n.entry k() {}"), XPUD__CODE__BAD_MODULE, "32-bit PTX"},
    {BYTES(ENTRY("") ".entry k {}"), XPUD__CODE__BAD_MODULE, "two kernels named k"},
    {BYTES(ENTRY(".param .q7 a")), XPUD__CODE__BAD_MODULE, "'.q7' in place of"},
    {BYTES(ENTRY(".param .texref t")), XPUD__CODE__UNSUPPORTED, ".texref"},
    {BYTES(ENTRY(".param .u64 .ptr .shared s")), XPUD__CODE__UNSUPPORTED, ".shared"},
    {BYTES(ENTRY(".param .b64 a[0x20000001]")), XPUD__CODE__LIMIT, "4096 bytes"},
};

START_TEST(refuses_with_a_reason)
{
    assert_refused(refusals[_i].content, refusals[_i].size, refusals[_i].code, refusals[_i].part);
}
END_TEST

START_TEST(says_that_no_compiler_is_installed)
{
    setenv("XPUD_TOOL_PATH", "", 1);
    assert_refused(BYTES(EMPTY_KERNEL), XPUD__CODE__UNSUPPORTED, "Debian's package " TOOL_CLANG);
}
END_TEST

static const char sample_ptx[] =
    "\xef\xbb\xbf// .entry commented(\r\n/* { */\r\n" PTX_HEADER ".file 1 \"a{.entry.cu\"\n"
    ".global .u32 table[2] = {1, 2};\n"
    ".func helper(.param .b32 x) { ret; }\n"
    ".visible .entry bare;\n"
    ".visible .entry mixed(.param .u64 a, .param .u64 .ptr.global.align 16 b, .param .u32 c,\n"
    "    .param .s16 d, .param .f32 e, .param .f64 f, .param .b32 g, .param .align 8 .b8 h[24],\n"
    "    .param .b64 i)\n"
    ".maxnreg 32 .reqntid 8, 4\n"
    "{ { ret; } }\n"
    ".entry bare { ret; }";

START_TEST(reads_ptx_signatures)
{
    struct fixture fixture;
    struct failure failure;
    fixture_init(&fixture, "k.ptx", sample_ptx, sizeof sample_ptx);
    assert_succeeds(fixture_open(&fixture, &failure));
    const Xpud__CompiledModule *list = fixture.module.signatures;
    ck_assert_uint_eq(list->n_kernels, 2);
    assert_signature(list->kernels[0],
                     "a:.u64:word:int64?:1:8 b:void*:pointer:unknown:1:8 c:.u32:value:int32?:1:4 "
                     "d:.s16:value:int16:1:2 e:.f32:value:float32:1:4 f:.f64:value:float64:1:8 "
                     "g:.b32:value:unknown:1:4 h:.b8[24]:value:unknown:1:24 "
                     "i:.b64:word:unknown:1:8");
    assert_required_group(list->kernels[0], 8, 4, 1);
    ck_assert_str_eq(list->kernels[1]->name, "bare");
    ck_assert_uint_eq(fixture.module.spirv.size, 0);
    /* The driver takes neither the byte order mark nor the NUL. */
    ck_assert_str_eq((char *)fixture.module.ptx.data, sample_ptx + 3);
    ck_assert_uint_eq(fixture.module.ptx.size, sizeof sample_ptx - 4);
    fixture_fini(&fixture);
}
END_TEST

/* Each prefix is in memory of its own size, so that the sanitizer sees a read past its end. */
START_TEST(reads_every_prefix_of_ptx_safely)
{
    for (size_t size = 1; size < sizeof sample_ptx - 1; size++) {
        struct failure failure;
        char *prefix = malloc(size);
        Xpud__CompiledModule *list = signatures_new(&failure);
        ck_assert(prefix && list);
        memcpy(prefix, sample_ptx, size);
        if (ptx_read(span_of(prefix, size), list, &failure))
            ck_assert_uint_eq(list->n_kernels, 1);
        else
            ck_assert_int_eq(failure.code, XPUD__CODE__BAD_MODULE);
        message_free(list);
        free(prefix);
    }
}
END_TEST

static void assert_over_limit(struct buffer *ptx, const char *part)
{
    assert_refused(ptx->blob.data, ptx->blob.size, XPUD__CODE__LIMIT, part);
    buffer_fini(ptx);
}

START_TEST(keeps_to_the_limits)
{
    struct buffer ptx = {0};
    buffer_add_text(&ptx, PTX_HEADER);
    for (int i = 0; i <= LIMIT_KERNELS; i++)
        buffer_printf(&ptx, ".entry k%d {}\n", i);
    assert_over_limit(&ptx, "4096 kernels");

    buffer_add_text(&ptx, PTX_HEADER ".entry k(.param .u8 first");
    for (int i = 0; i < LIMIT_ARGS; i++)
        buffer_printf(&ptx, ", .param .u8 p%d", i);
    buffer_add_text(&ptx, ") {}");
    assert_over_limit(&ptx, "256 parameters");

    buffer_printf(&ptx, PTX_HEADER ".entry k%0*d {}", LIMIT_KERNEL_NAME_BYTES, 0);
    assert_over_limit(&ptx, "4096 bytes");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("input");
    TCase *tcase = test_case(suite, "input");
    tcase_add_loop_test(tcase, refuses_with_a_reason, 0, LENGTH(refusals));
    tcase_add_test(tcase, says_that_no_compiler_is_installed);
    tcase_add_test(tcase, reads_ptx_signatures);
    tcase_add_test(tcase, reads_every_prefix_of_ptx_safely);
    tcase_add_test(tcase, keeps_to_the_limits);
    return suite;
}
