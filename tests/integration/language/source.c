#include "tests/integration/language/source.h"

#include <stdlib.h>

#define OPENCL_2 "-cl-std=CL2.0"

static xpud_module *module;
static char *written;
static size_t written_size;

static void unload(void)
{
    xpud_module_unload(module);
    module = NULL;
}

Suite *source_suite(const char *name, TCase **tcase)
{
    Suite *suite = suite_create(name);
    *tcase = NULL;
    if (test_has_compiler()) {
        *tcase = session_case(suite, name);
        tcase_add_checked_fixture(*tcase, NULL, unload);
    } else {
        test_skip(name, "no OpenCL C compiler is installed");
    }
    return suite;
}

void source_load_file(const char *name)
{
    char relative[PATH_MAX];
    snprintf(relative, sizeof relative, "tests/integration/language/%s", name);
    unload();
    assert_ok(
        xpud_module_load_file(the.context, test_build_path(relative).text, OPENCL_2, &module));
}

void source_load_bytes(const void *data, size_t size, const char *options)
{
    unload();
    assert_ok(xpud_module_load(the.context, "test.cl", data, size, options, &module));
}

void source_load(const char *text, const char *options)
{
    source_load_bytes(text, strlen(text), options);
}

FILE *source_begin(void)
{
    FILE *text = open_memstream(&written, &written_size);
    ck_assert_ptr_nonnull(text);
    fputs("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n", text);
    return text;
}

void source_finish(FILE *text)
{
    ck_assert_int_eq(fclose(text), 0);
    source_load(written, OPENCL_2);
    free(written);
}

xpud_module *source_module(void)
{
    return module;
}

const xpud_kernel *source_kernel(const char *name)
{
    const xpud_kernel *kernel;
    assert_ok(xpud_module_find_kernel(module, name, &kernel));
    return kernel;
}

void source_run(const char *kernel, const xpud_range *range, void *data, size_t size)
{
    void *copy = builtin_upload(data, size);
    assert_ok(
        xpud_launch(the.queue, source_kernel(kernel), range, ARGS(xpud_arg_pointer(copy)), NULL));
    builtin_download(data, copy, size);
}
