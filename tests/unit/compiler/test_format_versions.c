/* A kernel's PTX has versions for common image formats only if it reads often. */
#include "tests/unit/compiler/fixture.h"

#include <stdio.h>
#include <string.h>

/* Of the common formats only R UNORM8 has pixels of one byte, so this counts its reads. */
static int byte_loads(const char *pragma, int reads)
{
    static char source[512];
    snprintf(source, sizeof source,
             "kernel void k(image2d_t image, image2d_t unused, global float *out) {\n"
             "    float sum = 0;\n"
             "    _Pragma(\"%s\") for (int i = 0; i < %d; i++)\n"
             "        sum += read_imagef(image, (int2)(get_global_id(0), i)).x;\n"
             "    *out = sum;\n"
             "}",
             pragma, reads);
    struct fixture fixture;
    struct failure failure;
    fixture_init_text(&fixture, source);
    fixture.build.device.kind = DEVICE_NVIDIA;
    assert_succeeds(fixture_open(&fixture, &failure));
    assert_succeeds(fixture_make_ptx(&fixture, &failure));
    const char *ptx = (const char *)fixture.module.ptx.data;
    ck_assert_ptr_null(strstr(ptx, ".local"));
    int count = 0;
    for (; (ptx = strstr(ptx, "ld.global.u8")); ptx++)
        count++;
    fixture_fini(&fixture);
    return count;
}

START_TEST(several_reads_get_versions)
{
    int once = byte_loads("unroll", 1);
    ck_assert_int_eq(byte_loads("unroll", 3), once + 2);
    ck_assert_int_ge(byte_loads("unroll", 5), once + 4 + 5);
    ck_assert_int_gt(byte_loads("nounroll", 3), once);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("format_versions");
    if (have_compiler("format versions"))
        tcase_add_test(test_case(suite, "format_versions"), several_reads_get_versions);
    return suite;
}
