/* OpenCL's printf, as the shared passes turn it into C's. */
#include "tests/unit/codegen/program.h"

#include "proto/base/util.h"

#define ONE_TO_SIXTEEN "1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16"

static const struct {
    const char *arguments;
    const char *text;
} prints[] = {
    {"\"\"", ""},
    {"\"100%% plain\\n\"", "100% plain\n"},
    {"\"%.10f %f %g\", 1.0 / 3, 123456789.0, 1e300", "0.3333333333 123456789.000000 1e+300"},
    {"\"%d %ld %c %f %lx %u\", -1, -5000000000, 'a', 0.5f, -1L, -1",
     "-1 -5000000000 a 0.500000 ffffffffffffffff 4294967295"},
    {"\"%hhd %hhx %hd %hu\", 200, -1, 40000, -1", "-56 ff -25536 65535"},
    {"\"[%-5d|%+.2e|%#06x|%5.2s]\", 7, 1234.5, 255, \"word\"", "[7    |+1.23e+03|0x00ff|   wo]"},
    {"\"%d %d\", get_global_size(0), 2", "1 2"},
    {"\"%F|%5F|%+.1F\", *out - INFINITY, (float)INFINITY, 2.0", "-INF|  INF|+2.0"},
    {"\"%.0v16hlF\", (float16)((float8)1, 2, INFINITY, (float2)3, (float4)4)",
     "1,1,1,1,1,1,1,1,2,INF,3,3,4,4,4,4"},
    {"\"%f\", (half)1.5", "1.500000"},
    {"\"%p\", (global void *)0x1234", "0x1234"},
    {"\"%s %s\", names[*out], names[*out + 1] + 1", "zero ne"},
    /* Vectors. */
    {"\"%2.2v4hlf\", (float4)(1, 2, 3, 4.25)", "1.00,2.00,3.00,4.25"},
    {"\"%#v4hhx %v2hhd\", (uchar4)(0xfa, 0xfb, 0xfc, 0xfd), (char2)(-1, 2)",
     "0xfa,0xfb,0xfc,0xfd -1,2"},
    {"\"%v3hu %v3ld %v2hld\", (ushort3)(1, 2, 65535), (long3)(1, -2, 1L << 40), (int2)(-3, 4)",
     "1,2,65535 1,-2,1099511627776 -3,4"},
    {"\"%v2lg %v3hg\", (double2)(1e300, 0.1), (half3)(1, 2, 0.5)", "1e+300,0.1 1,2,0.5"},
    {"\"%v16hld %v16hld %v16hld end\", row, row, row",
     ONE_TO_SIXTEEN " " ONE_TO_SIXTEEN " " ONE_TO_SIXTEEN " end"},
    /* A format that is chosen while the kernel runs. */
    {"*out ? \"%d %f\" : \"%x %g\", 255, 0.5f", "ff 0.5"},
    /* Mistakes show in the text, and read no memory. */
    {"\"%s %d %n %v4hld %d %\", 5, 1.5, out, (int2)0", "%s %d %n %v4hld %d %"},
    {"\"%d\", 1, 2, 3", "1"},
};

/* With state, the strings are in the state too. */
START_TEST(prints_each_type)
{
    struct buffer source = {0};
    buffer_printf(&source,
                  "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n%s"
                  "constant char *constant names[] = {\"zero\", \"one\"};"
                  "constant int16 row = (int16)(" ONE_TO_SIXTEEN ");",
                  _i ? "global int state;" : "");
    for (size_t i = 0; i < LENGTH(prints); i++)
        buffer_printf(&source, "kernel void k%zu(global int *out) { *out = 10 + printf(%s); }\n", i,
                      prints[i].arguments);
    struct program program;
    program_open_source(&program, buffer_span(&source).start);
    for (size_t i = 0; i < LENGTH(prints); i++) {
        int out = 0;
        const char *text = program_run(&program, program.module->kernels[i]->name, &out);
        ck_assert_str_eq(text, prints[i].text);
        ck_assert_int_eq(out, 10);
    }
    program_fini(&program);
    buffer_fini(&source);
}
END_TEST

START_TEST(a_vector_needs_a_format_that_is_known_after_inlining)
{
    struct failure failure;
    struct program program;
    struct lowered_module lowered;
    program_open_source(&program,
                        "void show(constant char *format) { printf(format, (int2)(1, 2)); }"
                        "kernel void known(global int *out) { show(\"<%v2hld>\"); }"
                        "kernel void unknown(constant char *format) { show(format); }");
    const char *text = program_run(&program, "known", NULL);
    ck_assert_str_eq(text, "<1,2>");
    assert_fails(program_lower(&program, "unknown", &lowered, &failure), BUILD_FAILED,
                 "kernel unknown: printf's format must be a literal string");
    lowered_module_fini(&lowered);
    program_fini(&program);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("printf");
    if (!program_have_tools("printf"))
        return suite;
    TCase *formats = test_case(suite, "formats");
    tcase_add_loop_test(formats, prints_each_type, 0, 2);
    tcase_add_test(formats, a_vector_needs_a_format_that_is_known_after_inlining);
    return suite;
}
