/* xpud-compile as the supervisor runs it: its descriptors, its limits, its jobs and its cache. */
#include "tests/unit/compiler/fixture.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "daemon/compiler/forms/bundle.h"
#include "daemon/compiler/forms/format.h"
#include "daemon/compiler/frontend/opencl.h"
#include "daemon/compiler/frontend/overlay.h"
#include "daemon/compiler/guard.h"
#include "daemon/tools/compile.h"
#include "daemon/tools/tool.h"
#include "proto/base/util.h"

#define ARGS(...) ((const char *[]){"xpud-compile", __VA_ARGS__, NULL})
#define ON_CPU(version, ...)                                                    \
    ARGS("--driver", "cpu", "--device", "00112233-4455-6677-8899-aabbccddeeff", \
         "--device-version", version, "--cache-dir", __VA_ARGS__)

/* 16^7 tokens, which clang keeps in memory. */
#define MACRO_BOMB                                   \
    "#define X(a) a a a a a a a a a a a a a a a a\n" \
    "kernel void k(global int *p) { X(X(X(X(X(X(X(++*p;))))))) }\n"

struct compiler_run {
    struct path program;
    const ProtobufCMessage *input; /* NULL is the fixture's source */
    pid_t pid;
    int fds[3];
    int job_socket; /* the compiler's end, or 0 */
    int status;
    Xpud__CompileResult *result;
    struct blob output;
};

static struct fixture fixture;
static struct failure failure;

static void start(struct compiler_run *run, const char *const *argv)
{
    if (!run->program.text[0])
        run->program = test_build_path(COMPILE_PROGRAM);
    setenv("TMPDIR", test_scratch_path("tmp/").text, 1);
    const ProtobufCMessage *input = run->input ? run->input : &fixture.source.base;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < 3; i++) {
        int fd =
            i == 0 ? memfd_from_message("source", input, &failure) : memfd_new("answer", &failure);
        run->fds[i] = fcntl(fd, F_DUPFD_CLOEXEC, COMPILE_FD_OUTPUT + 1);
        close(fd);
        posix_spawn_file_actions_adddup2(&actions, run->fds[i], COMPILE_FD_SOURCE + i);
    }
    if (run->job_socket)
        posix_spawn_file_actions_adddup2(&actions, run->job_socket, COMPILE_FD_JOB);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    ck_assert_int_eq(posix_spawn(&run->pid, run->program.text, &actions, &attributes,
                                 (char *const *)argv, environ),
                     0);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
}

/* Returns the result's outcome, after checking that no process or temporary file is left. */
static bool finish(struct compiler_run *run)
{
    ck_assert_int_eq(waitpid(run->pid, &run->status, 0), run->pid);
    ck_assert(kill(-run->pid, 0) < 0 && errno == ESRCH);
    ck_assert_int_eq(count_files(test_scratch_path("tmp/").text), 0);
    message_free(run->result);
    blob_fini(&run->output);
    run->result =
        file_read_message(run->fds[1], &xpud__compile_result__descriptor, 1 << 20, &failure);
    assert_succeeds(run->result && file_read_fd(run->fds[2], 1 << 26, &run->output, &failure));
    for (int i = 0; i < 3; i++)
        close_fd(&run->fds[i]);
    if (!run->result->failure)
        return run->status == 0;
    ck_assert_int_eq(run->status, 0);
    ck_assert_uint_eq(run->output.size, 0);
    failure_from_message(&failure, run->result->failure);
    return false;
}

static bool compile(struct compiler_run *run, const char *const *argv)
{
    start(run, argv);
    return finish(run);
}

static void run_fini(struct compiler_run *run)
{
    message_free(run->result);
    blob_fini(&run->output);
    fixture_fini(&fixture);
}

/* A clang that leaves a process and a file about, says so on a pipe, and never ends. */
static struct path install_stuck_clang(void)
{
    struct path pipe = test_scratch_path("started");
    ck_assert_int_eq(mkfifo(pipe.text, 0600), 0);
    char script[PATH_MAX + 128];
    int size =
        snprintf(script, sizeof script,
                 "#!/bin/sh\n: >\"$TMPDIR/litter\"\nsleep 100 &\necho >'%s'\nwait\n", pipe.text);
    write_program("stuck/" TOOL_CLANG, script, (size_t)size);
    setenv("XPUD_TOOL_PATH", test_scratch_path("stuck/").text, 1);
    return pipe;
}

START_TEST(makes_a_bundle)
{
    struct compiler_run run = {0};
    fixture_init_text(&fixture, "#warning careful\n" EMPTY_KERNEL);
    assert_succeeds(compile(&run, ARGS("--bundle")));
    assert_contains(run.result->log, "k.cl:1:2: warning: careful");
    ck_assert(span_starts(span_of(run.output.data, run.output.size), BUNDLE_MAGIC));
    fixture.main.content.len -= 2;
    assert_fails(compile(&run, ARGS("--bundle")), BUILD_FAILED, "k.cl:2:");
    assert_contains(run.result->log, "expected '}'");
    run_fini(&run);
}
END_TEST

START_TEST(refuses_a_message_with_no_source)
{
    struct compiler_run run = {0};
    fixture_init_text(&fixture, "");
    fixture.source.main = NULL;
    assert_fails(compile(&run, ARGS("--bundle")), BAD_MODULE, "empty");
    run_fini(&run);
}
END_TEST

START_TEST(exits_with_2_on_wrong_usage)
{
    struct compiler_run run = {0};
    fixture_init_text(&fixture, EMPTY_KERNEL);
    ck_assert_ptr_nonnull(freopen("/dev/null", "w", stderr));
    ck_assert(!compile(&run, ARGS("--driver", "cpu")));
    ck_assert_int_eq(WEXITSTATUS(run.status), 2);
    run_fini(&run);
}
END_TEST

START_TEST(stops_at_the_time_limit)
{
    struct compiler_run run = {0};
    fixture_init_text(&fixture, EMPTY_KERNEL);
    install_stuck_clang();
    assert_fails(compile(&run, ARGS("--bundle", "--time-limit", "0.2")), LIMIT,
                 "time limit of 200");
    run_fini(&run);
}
END_TEST

START_TEST(stops_at_the_memory_limit)
{
    struct compiler_run run = {0};
    fixture_init_text(&fixture, MACRO_BOMB);
    assert_fails(compile(&run, ARGS("--bundle", "--memory-limit", "100M", "--time-limit", "60")),
                 LIMIT, "memory limit of 100");
    run_fini(&run);
}
END_TEST

START_TEST(tidies_up_when_told_to_stop)
{
    struct compiler_run run = {0};
    struct blob notice;
    fixture_init_text(&fixture, EMPTY_KERNEL);
    struct path pipe = install_stuck_clang();
    start(&run, ARGS("--bundle"));
    assert_succeeds(file_read(pipe.text, 16, &notice, &failure));
    kill(run.pid, SIGTERM);
    assert_fails(finish(&run), CANCELLED, "told to stop");
    blob_fini(&notice);
    run_fini(&run);
}
END_TEST

/* Returns the socket for send_job. */
static int start_spare(struct compiler_run *run, const char *const *argv)
{
    int sockets[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets), 0);
    run->job_socket = fcntl(sockets[1], F_DUPFD_CLOEXEC, COMPILE_FD_JOB + 1);
    close(sockets[1]);
    start(run, argv);
    close(run->job_socket);
    return sockets[0];
}

static void send_job(int socket, const char *argument)
{
    ck_assert_int_gt(send(socket, argument, strlen(argument) + 1, 0), 0);
    close(socket);
}

START_TEST(a_spare_gives_what_any_compiler_gives)
{
    /* A header above the source needs another folder than the one in which clang waits. */
    const char *header = _i ? "../h.h" : "h.h";
    struct compiler_run plain = {0};
    struct compiler_run spare = {0};
    char source[128];
    snprintf(source, sizeof source, "#include \"%s\"\n#warning careful\n" EMPTY_KERNEL, header);
    fixture_init_text(&fixture, source);
    fixture_add_header(&fixture, header, "");
    assert_succeeds(compile(&plain, ARGS("--bundle")));
    send_job(start_spare(&spare, ARGS("--spare")), "--bundle");
    assert_succeeds(finish(&spare));
    ck_assert_str_eq(spare.result->log, plain.result->log);
    ck_assert_uint_eq(spare.output.size, plain.output.size);
    ck_assert_mem_eq(spare.output.data, plain.output.data, plain.output.size);
    message_free(plain.result);
    blob_fini(&plain.output);
    run_fini(&spare);
}
END_TEST

START_TEST(a_waiting_clang_gets_its_arguments_unchanged)
{
    fixture_init_text(&fixture, "#pragma message(TEXT)\n" EMPTY_KERNEL);
    fixture_add_option(&fixture, "-DTEXT=\"a 'b' @c \\x41\\x42 \" \"$d\"");
    opencl_preload(&fixture.build);
    ck_assert_int_ne(fixture.build.clang.process.pid, 0);
    assert_succeeds(fixture_open(&fixture, &failure));
    ck_assert_int_eq(fixture.build.clang.process.pid, 0);
    assert_contains(build_log_text(&fixture.build), "warning: a 'b' @c AB $d");
    fixture_fini(&fixture);
}
END_TEST

START_TEST(a_spares_time_limit_starts_with_its_job)
{
    struct compiler_run run = {0};
    fixture_init_text(&fixture, EMPTY_KERNEL);
    install_stuck_clang();
    int socket = start_spare(&run, ARGS("--spare", "--time-limit", "0.05"));
    usleep(300 * 1000);
    ck_assert_int_eq(waitpid(run.pid, NULL, WNOHANG), 0);
    send_job(socket, "--bundle");
    assert_fails(finish(&run), LIMIT, "time limit of 50");
    run_fini(&run);
}
END_TEST

START_TEST(a_spare_with_no_job_leaves_nothing_behind)
{
    struct compiler_run run = {0};
    fixture_init_text(&fixture, EMPTY_KERNEL);
    close(start_spare(&run, ARGS("--spare")));
    assert_fails(finish(&run), BUILD_FAILED, "exited with status 1");
    run_fini(&run);
}
END_TEST

static bool exit_as_a_driver_does(UNUSED void *data)
{
    _exit(0);
}

static bool crash(UNUSED void *data)
{
    return raise(SIGKILL) == 0;
}

START_TEST(reports_work_that_dies)
{
    const struct guard_limits limits = {60 * NS_PER_S, COMPILE_MEMORY_LIMIT_BYTES, NULL};
    assert_fails(guard_run(&limits, exit_as_a_driver_does, NULL, &failure), BUILD_FAILED,
                 "exited with status 0");
    assert_fails(guard_run(&limits, crash, NULL, &failure), BUILD_FAILED, "killed by signal 9");
}
END_TEST

/* A copy of the program in a prefix of its own, which has no backend and no built-in kernels. */
static struct path install_bare_program(void)
{
    struct blob program;
    assert_succeeds(file_read(test_build_path(COMPILE_PROGRAM).text, 1 << 30, &program, &failure));
    struct path copy = write_program("prefix/" COMPILE_PROGRAM, program.data, program.size);
    blob_fini(&program);
    return copy;
}

static void assert_one_kernel(const struct compiler_run *run, const char *name, bool cached)
{
    Xpud__CompiledModule *module =
        xpud__compiled_module__unpack(NULL, run->output.size, run->output.data);
    ck_assert(module && module->n_kernels == 1 && module->image.len > 0);
    ck_assert_str_eq(module->kernels[0]->name, name);
    ck_assert_int_eq(run->result->cached, cached);
    message_free(module);
}

START_TEST(compiles_once_for_a_device)
{
    struct compiler_run run = {0};
    struct path cache = test_scratch_path("cache");
    fixture_init_text(&fixture, "#warning careful\n" EMPTY_KERNEL);
    assert_succeeds(compile(&run, ON_CPU("1", cache.text)));
    assert_one_kernel(&run, "k", false);

    glob_t files;
    ck_assert_int_eq(glob(test_scratch_path("cache/modules/*").text, 0, NULL, &files), 0);
    ck_assert_int_eq(truncate(files.gl_pathv[0], 100), 0);
    globfree(&files);
    assert_succeeds(compile(&run, ON_CPU("1", cache.text)));
    assert_one_kernel(&run, "k", false);

    assert_succeeds(compile(&run, ON_CPU("1", cache.text)));
    assert_one_kernel(&run, "k", true);
    assert_contains(run.result->log, "warning: careful");
    assert_succeeds(compile(&run, ON_CPU("2", cache.text)));
    assert_one_kernel(&run, "k", false);
    ck_assert_int_eq(count_files(test_scratch_path("cache/modules").text), 2);

    /* Another source with the same bitcode shares its device code. */
    fixture_add_option(&fixture, "-DUNUSED");
    assert_succeeds(compile(&run, ON_CPU("1", cache.text)));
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
        assert_succeeds(compile(&run, ON_CPU("1", cache.text)));
        assert_one_kernel(&run, "k", false);
        assert_succeeds(compile(&run, ON_CPU("1", cache.text)));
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
        assert_succeeds(compile(&run, ARGS("--binary", "--portable", "--cache-dir", cache.text)));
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
    assert_fails(compile(&run, ON_CPU("1", cache.text)), NOT_FOUND, "built-in kernels are missing");

    const char *names[] = {"older", "newer"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        install_builtin(names[i]);
        assert_succeeds(compile(&run, ON_CPU("1", cache.text)));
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
    assert_succeeds(compile(&run, ON_CPU("1", file.text)));
    assert_one_kernel(&run, "k", false);
    run_fini(&run);
}
END_TEST

START_TEST(says_that_the_code_generator_is_missing)
{
    struct compiler_run run = {.program = install_bare_program()};
    fixture_init_text(&fixture, EMPTY_KERNEL);
    assert_fails(compile(&run, ON_CPU("1", fixture.cache.text)), UNSUPPORTED, "package libllvm");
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
    assert_succeeds(compile(&run, ON_CPU("1", fixture.cache.text)));
    Xpud__CompiledModule *module = unpack_output(&run);
    ck_assert(module->n_kernels == 3 && module->image.len > 0);
    ck_assert(!module->kernels[0]->failure && !module->kernels[2]->failure);
    ck_assert_ptr_nonnull(module->kernels[1]->failure);
    assert_contains(module->kernels[1]->failure->message, "kernel lacking");
    assert_contains(module->kernels[1]->failure->message, "sub-groups of 4");
    assert_contains(run.result->log, "warning: kernel lacking");
    message_free(module);

    /* An image that exists is given to a lazy build too. */
    assert_succeeds(compile(&run, ON_CPU("1", fixture.cache.text, "--lazy")));
    ck_assert(run.result->cached && !run.result->lazy);
    run_fini(&run);
}
END_TEST

START_TEST(makes_kernels_one_by_one)
{
    struct compiler_run run = {0};
    init_three_kernels();
    const char *cache = fixture.cache.text;
    assert_succeeds(compile(&run, ON_CPU("1", cache, "--lazy")));
    Xpud__CompiledModule *module = unpack_output(&run);
    ck_assert(run.result->lazy && module->image.len == 0 && module->n_kernels == 3);
    ck_assert_uint_eq(run.result->state_bytes, 4);

    run.input = &module->base;
    assert_fails(compile(&run, ON_CPU("1", cache, "--kernel", "2", "--only-cached")), NOT_READY,
                 "not cached");
    assert_succeeds(compile(&run, ON_CPU("1", cache, "--kernel", "2")));
    assert_one_kernel(&run, "last", false);
    assert_succeeds(compile(&run, ON_CPU("1", cache, "--kernel", "2", "--only-cached")));
    assert_one_kernel(&run, "last", true);
    assert_succeeds(compile(&run, ON_CPU("1", cache, "--kernel", "0")));
    assert_one_kernel(&run, "first", false);
    assert_fails(compile(&run, ON_CPU("1", cache, "--kernel", "1")), BUILD_FAILED,
                 "kernel lacking");
    assert_fails(compile(&run, ON_CPU("1", cache, "--kernel", "3")), NOT_FOUND, "no kernel 3");
    message_free(module);
    run_fini(&run);
}
END_TEST

START_TEST(a_lazy_build_makes_an_only_kernel_at_once)
{
    struct compiler_run run = {0};
    fixture_init_text(&fixture, EMPTY_KERNEL);
    assert_succeeds(compile(&run, ON_CPU("1", fixture.cache.text, "--lazy")));
    assert_one_kernel(&run, "k", false);
    ck_assert(!run.result->lazy);
    run_fini(&run);
}
END_TEST

START_TEST(answers_from_the_cache_alone)
{
    struct compiler_run run = {0};
    fixture_init_text(&fixture, "#warning careful\n" EMPTY_KERNEL "kernel void other(void) {}");
    const char *cache = fixture.cache.text;
    assert_fails(compile(&run, ON_CPU("1", cache, "--lazy", "--only-cached")), NOT_READY,
                 "not cached");
    assert_succeeds(compile(&run, ON_CPU("1", cache, "--lazy")));
    assert_succeeds(compile(&run, ON_CPU("1", cache, "--lazy", "--only-cached")));
    ck_assert(run.result->cached && run.result->lazy);
    assert_contains(run.result->log, "warning: careful");
    assert_fails(compile(&run, ON_CPU("1", cache, "--only-cached")), NOT_READY, "not cached");
    assert_fails(compile(&run, ON_CPU("1", cache, "--lazy", "--only-cached", "--no-double")),
                 NOT_READY, "not cached");
    run_fini(&run);
}
END_TEST

START_TEST(the_portable_form_loads_again_and_gives_spirv)
{
    struct compiler_run run = {0};
    fixture_init_text(&fixture, EMPTY_KERNEL);
    assert_succeeds(compile(&run, ON_CPU("1", fixture.cache.text)));
    Xpud__CompiledModule *module = unpack_output(&run);
    ck_assert(!run.result->portable_is_spirv);
    ck_assert_uint_eq(run.output.size - run.result->portable_offset, module->portable.len);
    ck_assert_mem_eq(run.output.data + run.result->portable_offset, module->portable.data,
                     module->portable.len);
    fixture.main.content = module->portable;
    assert_succeeds(compile(&run, ON_CPU("1", fixture.cache.text)));
    assert_one_kernel(&run, "k", true);

    run.input = &module->base;
    assert_succeeds(compile(&run, ON_CPU("1", fixture.cache.text, "--binary", "--of-module")));
    ck_assert(format_is_spirv(span_of_blob(&run.output)));
    run.input = NULL;
    fixture.main.content = (ProtobufCBinaryData){run.output.size, run.output.data};
    assert_succeeds(compile(&run, ON_CPU("1", fixture.cache.text)));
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
    assert_fails(compile(&run, ON_CPU("1", cache.text)), UNSUPPORTED, "only on NVIDIA");
    run_fini(&run);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("program");
    TCase *tcase = test_case(suite, "program");
    tcase_add_test(tcase, refuses_a_message_with_no_source);
    tcase_add_test(tcase, exits_with_2_on_wrong_usage);
    tcase_add_test(tcase, reports_work_that_dies);
    if (!have_compiler("the compiler's limits and devices"))
        return suite;
    tcase_add_test(tcase, makes_a_bundle);
    tcase_add_test(tcase, stops_at_the_time_limit);
    tcase_add_test(tcase, stops_at_the_memory_limit);
    tcase_add_test(tcase, tidies_up_when_told_to_stop);
    tcase_add_test(tcase, compiles_once_for_a_device);
    tcase_add_test(tcase, an_upgrade_of_any_tool_makes_the_cache_miss);
    tcase_add_test(tcase, an_upgrade_makes_the_front_end_run_again);
    tcase_add_test(tcase, builtin_follows_its_bundle_and_needs_no_clang);
    tcase_add_test(tcase, needs_no_writable_cache);
    tcase_add_test(tcase, says_that_the_code_generator_is_missing);
    tcase_add_test(tcase, a_missing_feature_fails_only_its_kernel);
    tcase_add_test(tcase, makes_kernels_one_by_one);
    tcase_add_test(tcase, a_lazy_build_makes_an_only_kernel_at_once);
    tcase_add_test(tcase, answers_from_the_cache_alone);
    tcase_add_test(tcase, the_portable_form_loads_again_and_gives_spirv);
    tcase_add_test(tcase, refuses_ptx_on_another_device);
    TCase *spare = test_case(suite, "spare");
    tcase_add_loop_test(spare, a_spare_gives_what_any_compiler_gives, 0, 2);
    tcase_add_test(spare, a_spares_time_limit_starts_with_its_job);
    tcase_add_test(spare, a_spare_with_no_job_leaves_nothing_behind);
    if (overlay_clang_is_wrapper())
        test_skip("a waiting clang", TOOL_CLANG " is a wrapper");
    else
        tcase_add_test(spare, a_waiting_clang_gets_its_arguments_unchanged);
    return suite;
}
