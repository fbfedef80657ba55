#include "tests/harness/xpuctl.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/base/util.h"

void read_end_of(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    off_t start = lseek(fd, 0, SEEK_END) - (off_t)(size - 1);
    ssize_t length = pread(fd, text, size - 1, MAX(start, 0));
    ck_assert_msg(length >= 0, "cannot read %s", path);
    text[length] = '\0';
    close(fd);
}

/* Where the latest xpuctl writes. */
static struct path output;
static struct path errors;

pid_t xpuctl_start(const struct daemon *daemon, const char *const *words)
{
    struct path program = test_build_path("bin/xpuctl");
    output = test_write_text("xpuctl.output", "");
    errors = test_write_text("xpuctl.errors", "");
    const char *args[32] = {program.text};
    for (size_t count = 1; *words && count < LENGTH(args) - 1; words++)
        args[count++] = *words;

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.text, O_WRONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, errors.text, O_WRONLY, 0);
    setenv("XPUD_SOCKET", daemon->socket.text, 1);
    pid_t pid;
    ck_assert_int_eq(posix_spawn(&pid, args[0], &actions, NULL, (char **)args, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    return pid;
}

const struct xpuctl_result *xpuctl_finish(pid_t pid)
{
    static struct xpuctl_result result;
    int status;
    ck_assert_int_eq(waitpid(pid, &status, 0), pid);
    result.status = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    read_end_of(output.text, result.output, sizeof result.output);
    read_end_of(errors.text, result.errors, sizeof result.errors);
    ck_assert_msg(!strstr(result.errors, "Sanitizer") && !strstr(result.errors, "runtime error:"),
                  "%.1500s", result.errors);
    return &result;
}

const struct xpuctl_result *xpuctl_run(const struct daemon *daemon, const char *const *words)
{
    const struct xpuctl_result *result = xpuctl_finish(xpuctl_start(daemon, words));
    ck_assert_int_ge(result->status, 0);
    return result;
}
