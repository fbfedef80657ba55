/* When xpud-compile answers from its cache, and which changes make it miss. */
#include "tests/unit/compiler/compiler_run.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/compiler/forms/bundle.h"
#include "daemon/tools/compile.h"
#include "daemon/tools/tool.h"
#include "proto/base/util.h"

START_TEST(compiles_once_for_a_device)
{
    struct compiler_run run = {0};
    struct path cache = test_scratch_path("cache");
    fixture_init_text(&fixture, "#warning careful\n" EMPTY_KERNEL);
    assert_succeeds(run_compiler(&run, ON_CPU("1", cache.text)));
    assert_one_kernel(&run, "k", false);

    glob_t files;
    ck_assert_int_eq(glob(test_scratch_path("cache/modules/*").text, 0, NULL, &files), 0);
    ck_assert_int_eq(truncate(files.gl_pathv[0], 100), 0);
    globfree(&files);
    assert_succeeds(run_compiler(&run, ON_CPU("1", cache.text)));
    assert_one_kernel(&run, "k", false);

    assert_succeeds(run_compiler(&run, ON_CPU("1", cache.text)));
    assert_one_kernel(&run, "k", true);
    assert_contains(run.result->log, "warning: careful");
    assert_succeeds(run_compiler(&run, ON_CPU("2", cache.text)));
    assert_one_kernel(&run, "k", false);
    ck_assert_int_eq(count_files(test_scratch_path("cache/modules").text), 2);

    /* Another source with the same bitcode shares its device code. */
    fixture_add_option(&fixture, "-DUNUSED");
    assert_succeeds(run_compiler(&run, ON_CPU("1", cache.text)));
    assert_one_kernel(&run, "k", false);
    ck_assert_int_eq(count_files(test_scratch_path("cache/spirv").text), 2);
    ck_assert_int_eq(count_files(test_scratch_path("cache/modules").text), 2);
    run_fini(&run);
}
END_TEST

static struct blob assemble_empty_kernel(const char *name)
{
    char text[512];
    snprintf(text, sizeof text,
             "%sOpEntryPoint Kernel %%k \"%s\"\n%%void = OpTypeVoid\n"
             "%%type = OpTypeFunction %%void\n%%k = OpFunction %%void None %%type\n"
             "%%start = OpLabel\nOpReturn\nOpFunctionEnd\n",
             SPIRV_HEADER, name);
    return assemble_spirv(text);
}

static void install_copy(const char *name, const char *original)
{
    struct blob file;
    assert_succeeds(file_read(original, 1 << 30, &file, &failure));
    write_program(name, file.data, file.size);
    blob_fini(&file);
}

#if LLVM_VERSION < 18
#define TRANSLATOR_LIBRARY "libLLVMSPIRVLib.so." QUOTED_VALUE(LLVM_VERSION)
#else
#define TRANSLATOR_LIBRARY "libLLVMSPIRVLib.so." QUOTED_VALUE(LLVM_VERSION) ".1"
#endif

/* Gives the translator a copy of its own library, which Debian has in a package of its own. */
static void install_translator_library(const char *translator)
{
    struct tool_result listing;
    const struct tool_call call = {.argv = (const char *[]){translator, NULL},
                                   .envp = (const char *[]){"LD_TRACE_LOADED_OBJECTS=1", NULL}};
    assert_succeeds(tool_run(&call, &listing, &failure));
    char *path = strstr((char *)listing.output.data, TRANSLATOR_LIBRARY " => ");
    ck_assert(path && (path = strchr(path, '/')));
    path[strcspn(path, " ")] = '\0';
    install_copy("libraries/" TRANSLATOR_LIBRARY, path);
    setenv("LD_LIBRARY_PATH", test_scratch_path("libraries").text, 1);
    tool_result_fini(&listing);
}

static void install_wrapper(const char *tool)
{
    char path[PATH_MAX];
    char script[2 * PATH_MAX];
    assert_succeeds(tool_find(tool, path, &failure));
    int size = snprintf(script, sizeof script, "#!/bin/sh\nexec '%s' \"$@\"\n", path);
    snprintf(path, sizeof path, "tools/%s", tool);
    write_program(path, script, (size_t)size);
}

/* Copies the plug-in and the library of built-in functions to the bare program's prefix. */
static void install_code_generator(void)
{
    glob_t files;
    install_copy("prefix/" CODEGEN_PLUGIN, test_build_path(CODEGEN_PLUGIN).text);
    ck_assert_int_eq(glob(test_build_path("share/xpud/library/*.bc").text, 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        char name[PATH_MAX];
        snprintf(name, sizeof name, "prefix/share/xpud/library%s", strrchr(files.gl_pathv[i], '/'));
        install_copy(name, files.gl_pathv[i]);
    }
    globfree(&files);
}

static const char *const upgradable[] = {
    "prefix/" COMPILE_PROGRAM, "prefix/" CODEGEN_PLUGIN,        "prefix/share/xpud/library/cpu.bc",
    "tools/" TOOL_CLANG,       "tools/" TOOL_TRANSLATOR,        "tools/" TOOL_LINKER,
    "tools/" TOOL_LIBCLC,      "libraries/" TRANSLATOR_LIBRARY,
};

START_TEST(an_upgrade_of_any_tool_makes_the_cache_miss)
{
    struct compiler_run run = {.program = install_bare_program()};
    struct path cache = test_scratch_path("cache");
    char translator[PATH_MAX];
    assert_succeeds(tool_find(TOOL_TRANSLATOR, translator, &failure));
    install_translator_library(translator);
    install_code_generator();
    install_wrapper(TOOL_CLANG);
    install_wrapper(TOOL_TRANSLATOR);
    install_wrapper(TOOL_LINKER);
    test_write_text("tools/" TOOL_LIBCLC, "");
    setenv("XPUD_TOOL_PATH", test_scratch_path("tools").text, 1);

    fixture_init_text(&fixture, "");
    struct blob spirv = assemble_empty_kernel("k");
    fixture.main.content = (ProtobufCBinaryData){spirv.size, spirv.data};
    for (size_t i = 0; i <= LENGTH(upgradable); i++) {
        if (i > 0)
            set_age(test_scratch_path(upgradable[i - 1]).text, 1000);
        assert_succeeds(run_compiler(&run, ON_CPU("1", cache.text)));
        assert_one_kernel(&run, "k", false);
        assert_succeeds(run_compiler(&run, ON_CPU("1", cache.text)));
        assert_one_kernel(&run, "k", true);
    }
    blob_fini(&spirv);
    run_fini(&run);
}
END_TEST

START_TEST(an_upgrade_makes_the_front_end_run_again)
{
    struct compiler_run run = {.program = install_bare_program()};
    struct path cache = test_scratch_path("cache");
    fixture_init_text(&fixture, EMPTY_KERNEL);
    for (int round = 0; round < 4; round++) {
        if (round == 2)
            set_age(run.program.text, 1000);
        assert_succeeds(
            run_compiler(&run, ARGS("--binary", "--portable", "--cache-dir", cache.text)));
        ck_assert_int_eq(count_files(test_scratch_path("cache/spirv").text), round < 2 ? 1 : 2);
    }
    run_fini(&run);
}
END_TEST

static void install_builtin(const char *name)
{
    struct blob spirv = assemble_empty_kernel(name);
    struct blob bundle;
    assert_succeeds(bundle_pack(&(struct portable_module){.spirv = spirv}, &bundle, &failure));
    test_write_file("prefix/share/xpud/builtin.xpb", bundle.data, bundle.size);
    blob_fini(&bundle);
    blob_fini(&spirv);
}

START_TEST(builtin_follows_its_bundle_and_needs_no_clang)
{
    struct compiler_run run = {.program = install_bare_program()};
    struct path cache = test_scratch_path("cache");
    install_code_generator();
    struct path tools = folder_with_tools((const char *[]){TOOL_TRANSLATOR, TOOL_LINKER, NULL});
    setenv("XPUD_TOOL_PATH", tools.text, 1);
    fixture_init_text(&fixture, "");
    fixture.source.builtin = true;
    assert_fails(run_compiler(&run, ON_CPU("1", cache.text)), NOT_FOUND,
                 "built-in kernels are missing");

    const char *names[] = {"older", "newer"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        install_builtin(names[i]);
        assert_succeeds(run_compiler(&run, ON_CPU("1", cache.text)));
        assert_one_kernel(&run, names[i], false);
    }
    run_fini(&run);
}
END_TEST

START_TEST(needs_no_writable_cache)
{
    struct compiler_run run = {0};
    struct path file = test_write_file("file", "", 0);
    fixture_init_text(&fixture, EMPTY_KERNEL);
    assert_succeeds(run_compiler(&run, ON_CPU("1", file.text)));
    assert_one_kernel(&run, "k", false);
    run_fini(&run);
}
END_TEST

START_TEST(answers_from_the_cache_alone)
{
    struct compiler_run run = {0};
    fixture_init_text(&fixture, "#warning careful\n" EMPTY_KERNEL "kernel void other(void) {}");
    const char *cache = fixture.cache.text;
    assert_fails(run_compiler(&run, ON_CPU("1", cache, "--lazy", "--only-cached")), NOT_READY,
                 "not cached");
    assert_succeeds(run_compiler(&run, ON_CPU("1", cache, "--lazy")));
    assert_succeeds(run_compiler(&run, ON_CPU("1", cache, "--lazy", "--only-cached")));
    ck_assert(run.result->cached && run.result->lazy);
    assert_contains(run.result->log, "warning: careful");
    assert_fails(run_compiler(&run, ON_CPU("1", cache, "--only-cached")), NOT_READY, "not cached");
    assert_fails(run_compiler(&run, ON_CPU("1", cache, "--lazy", "--only-cached", "--no-double")),
                 NOT_READY, "not cached");
    run_fini(&run);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("program_cache");
    if (!have_compiler("the compiler's cache"))
        return suite;
    TCase *tcase = test_case(suite, "program_cache");
    tcase_add_test(tcase, compiles_once_for_a_device);
    tcase_add_test(tcase, an_upgrade_of_any_tool_makes_the_cache_miss);
    tcase_add_test(tcase, an_upgrade_makes_the_front_end_run_again);
    tcase_add_test(tcase, builtin_follows_its_bundle_and_needs_no_clang);
    tcase_add_test(tcase, needs_no_writable_cache);
    tcase_add_test(tcase, answers_from_the_cache_alone);
    return suite;
}
