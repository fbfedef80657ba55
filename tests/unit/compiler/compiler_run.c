#include "tests/unit/compiler/compiler_run.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "daemon/tools/compile.h"
#include "daemon/tools/tool.h"
#include "proto/base/util.h"

struct fixture fixture;
struct failure failure;

void run_start(struct compiler_run *run, const char *const *argv)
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

bool run_finish(struct compiler_run *run)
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

bool run_compiler(struct compiler_run *run, const char *const *argv)
{
    run_start(run, argv);
    return run_finish(run);
}

void run_fini(struct compiler_run *run)
{
    message_free(run->result);
    blob_fini(&run->output);
    fixture_fini(&fixture);
}

struct path install_stuck_clang(void)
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

struct path install_bare_program(void)
{
    struct blob program;
    assert_succeeds(file_read(test_build_path(COMPILE_PROGRAM).text, 1 << 30, &program, &failure));
    struct path copy = write_program("prefix/" COMPILE_PROGRAM, program.data, program.size);
    blob_fini(&program);
    return copy;
}

void assert_one_kernel(const struct compiler_run *run, const char *name, bool cached)
{
    Xpud__CompiledModule *module =
        xpud__compiled_module__unpack(NULL, run->output.size, run->output.data);
    ck_assert(module && module->n_kernels == 1 && module->image.len > 0);
    ck_assert_str_eq(module->kernels[0]->name, name);
    ck_assert_int_eq(run->result->cached, cached);
    message_free(module);
}
