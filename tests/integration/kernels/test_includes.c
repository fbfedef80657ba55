/* The headers that libxpud finds are the ones that clang's preprocessor asks for. */
#include "tests/harness/session.h"

#include <stdio.h>

static const char source[] = "#define STRING(x) #x\n"
                             "#define QUOTE(x) STRING(x)\n"
                             "#define JOIN(a, b) a##b\n"
                             "#define PASTE(a, b) JOIN(a, b)\n"
                             "#include QUOTE(FOLDER/common.h)\n"
                             "#include QUOTE(FOLDER/PASTE(mode_, MODE).h)\n"
                             "#include <layer.h>\n"
                             "#if __has_include(QUOTE(FOLDER/optional.h))\n"
                             "#define OPTIONAL 1\n"
                             "#else\n"
                             "#define OPTIONAL 0\n"
                             "#endif\n"
                             "#ifdef NEVER\n"
                             "#include QUOTE(FOLDER/absent.h)\n"
                             "#endif\n"
                             "kernel void k(global int *out) {\n"
                             "    *out = 1000 * OPTIONAL + HUNDREDS + TENS + ONES;\n"
                             "}\n";

static xpud_status load(xpud_module **module)
{
    return xpud_module_load_file(the.context, "k.cl", "-D FOLDER=kernels -I first -I second",
                                 module);
}

static void assert_computes(int expected, bool cached)
{
    xpud_module *module;
    const xpud_kernel *kernel;
    int *out = session_alloc(&the, XPUD_MEMORY_SHARED, sizeof *out);
    assert_ok(load(&module));
    ck_assert(!cached || xpud_module_get_info(module)->cached);
    assert_ok(xpud_module_find_kernel(module, "k", &kernel));
    assert_ok(xpud_launch(the.queue, kernel, RANGE(1), ARGS(xpud_arg_pointer(out)), NULL));
    assert_ok(xpud_queue_wait(the.queue, XPUD_FOREVER));
    ck_assert_int_eq(*out, expected);
    xpud_module_unload(module);
}

START_TEST(names_from_macros_are_found_and_a_new_header_is_noticed)
{
    xpud_module *module;
    test_write_text("k.cl", source);
    test_write_text("kernels/common.h", "#define MODE 2\n");
    test_write_text("kernels/mode_1.h", "#define HUNDREDS 100\n");
    test_write_text("first/layer.h", "#include_next <layer.h>\n#define TENS 30\n");
    test_write_text("second/layer.h", "#define ONES 4\n");
    ck_assert_int_eq(chdir(test_scratch_path(".").text), 0);
    assert_status(load(&module), XPUD_ERROR_BUILD_FAILED, "'kernels/mode_2.h' file not found");

    test_write_text("kernels/mode_2.h", "#define HUNDREDS 200\n");
    assert_computes(234, false);
    assert_computes(234, true);
    test_write_text("kernels/optional.h", "");
    assert_computes(1234, false);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("includes");
    if (!test_has_compiler()) {
        test_skip("includes", "no OpenCL C compiler is installed");
        return suite;
    }
    tcase_add_test(session_case(suite, "includes"),
                   names_from_macros_are_found_and_a_new_header_is_noticed);
    return suite;
}
