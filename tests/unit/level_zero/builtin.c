#include "tests/unit/level_zero/builtin.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "daemon/tools/compile.h"
#include "proto/base/file.h"
#include "proto/base/text.h"
#include "proto/base/util.h"
#include "tests/support/test.h"

enum {
    SOURCE,
    RESULT,
    OUTPUT,
    FILE_COUNT
};

/*
 * Moves a descriptor above the numbers that the compiler process expects, so that putting one in
 * its place cannot close another.
 */
static int move_up(int fd)
{
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, COMPILE_FD_OUTPUT + 1);
    ck_assert_int_ge(moved, 0);
    close(fd);
    return moved;
}

static void run_compiler(const char *driver, const Xpud__Device *device, const int fds[FILE_COUNT])
{
    struct path program = test_build_path(COMPILE_PROGRAM);
    struct path cache = test_scratch_path("cache");
    struct short_text uuid = text_uuid(device->uuid.data);
    char *argv[] = {program.text,
                    "--driver",
                    (char *)driver,
                    "--device",
                    uuid.text,
                    "--device-version",
                    device->properties->driver_version,
                    "--cache-dir",
                    cache.text,
                    NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fds[SOURCE], COMPILE_FD_SOURCE);
    posix_spawn_file_actions_adddup2(&actions, fds[RESULT], COMPILE_FD_RESULT);
    posix_spawn_file_actions_adddup2(&actions, fds[OUTPUT], COMPILE_FD_OUTPUT);
    pid_t child;
    int status;
    ck_assert_int_eq(posix_spawn(&child, program.text, &actions, NULL, argv, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

Xpud__CompiledModule *builtin_compile(const char *driver, const Xpud__Device *device)
{
    struct failure failure;
    Xpud__ModuleSource source = XPUD__MODULE_SOURCE__INIT;
    source.builtin = true;
    const int fds[FILE_COUNT] = {
        [SOURCE] = move_up(memfd_from_message("source", &source.base, &failure)),
        [RESULT] = move_up(memfd_new("result", &failure)),
        [OUTPUT] = move_up(memfd_new("output", &failure)),
    };
    run_compiler(driver, device, fds);

    Xpud__CompileResult *result = file_read_message(fds[RESULT], &xpud__compile_result__descriptor,
                                                    LIMIT_REPLY_BYTES, &failure);
    assert_succeeds(result);
    if (result->failure)
        ck_abort_msg("%.500s: %.1000s", result->failure->message, result->log);
    message_free(result);
    Xpud__CompiledModule *compiled = file_read_message(
        fds[OUTPUT], &xpud__compiled_module__descriptor, LIMIT_COMPILED_BYTES, &failure);
    assert_succeeds(compiled);
    for (size_t i = 0; i < FILE_COUNT; i++)
        close(fds[i]);
    return compiled;
}
