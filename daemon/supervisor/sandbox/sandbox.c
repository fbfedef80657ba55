#include "daemon/supervisor/sandbox/sandbox.h"

#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "daemon/supervisor/sandbox/files.h"
#include "daemon/supervisor/sandbox/filter.h"
#include "daemon/supervisor/sandbox/init.h"
#include "daemon/supervisor/sandbox/view.h"
#include "daemon/tools/tool_search.h"
#include "proto/base/prefix.h"
#include "proto/base/util.h"

#define TMP_BYTES (1ULL << 30)
#define TEST_SOCKET_FD 3

struct sandbox {
    struct sandbox_hidden_paths hidden;
    char bwrap[PATH_MAX];
    char executable[PATH_MAX];
    bool user_namespace;
    struct blob filter;
    struct view software;
};

static bool has_bwrap(void *path, const char *folder, int length)
{
    return folder[0] == '/' && snprintf(path, PATH_MAX, "%.*s/bwrap", length, folder) < PATH_MAX &&
           access(path, X_OK) == 0;
}

static bool find_bwrap(char path[PATH_MAX], struct failure *failure)
{
    if (prefix_path(PACKED_BWRAP, path, failure) && access(path, X_OK) == 0)
        return true;
    const char *list = getenv("PATH");
    return tool_search_list(list ? list : "/usr/bin", has_bwrap, path) ||
           fail(failure, UNSUPPORTED, "bwrap is not on the PATH: install the package bubblewrap");
}

/* Hides the daemon's own files, which a child would see if they lay in a folder of software. */
static void hide_own_files(struct view *view, const struct sandbox_hidden_paths *hidden)
{
    char caches[PATH_MAX];
    snprintf(caches, sizeof caches, "%s/cache", hidden->state_dir);
    view_add(view, VIEW_HIDDEN, hidden->state_dir);
    view_add(view, VIEW_HIDDEN, caches);
    view_add(view, VIEW_HIDDEN, hidden->socket);
    view_add(view, VIEW_HIDDEN, hidden->container_socket);
    view_add(view, VIEW_HIDDEN, hidden->config);
}

static bool write_files(const struct confinement *confinement, const char *program,
                        struct sandbox_command *command, struct failure *failure)
{
    struct view view = {0};
    view_add_view(&view, &confinement->sandbox->software);
    sandbox_files_add_machine(&view, confinement->driver);
    hide_own_files(&view, &confinement->sandbox->hidden);

    /* Relative paths keep their meaning. */
    char folder[PATH_MAX];
    bool has_folder = getcwd(folder, sizeof folder) && view_add(&view, VIEW_FOLDER, folder);
    command_add(command, "--chdir", has_folder ? folder : "/", NULL);

    /* A cache that is missing is left out, and the child does without. */
    if (confinement->cache_dir)
        view_add(&view, VIEW_WRITE, confinement->cache_dir);
    bool ok =
        view_add(&view, VIEW_READ, program) || fail_errno(failure, "cannot start %s", program);
    view_write(&view, command);
    view_fini(&view);
    return ok;
}

static void write_namespaces(const struct sandbox *sandbox, struct sandbox_command *command)
{
    if (sandbox->user_namespace)
        command_add(command, "--unshare-user", NULL);
    command_add(command, "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts",
                "--unshare-cgroup-try", "--new-session", "--as-pid-1", "--cap-drop", "ALL", NULL);
    command_add(command, "--proc", "/proc", NULL);
    if (geteuid() == 0)
        sandbox_files_cover_proc(command);
    command_add(command, "--size", NULL);
    command_add_number(command, TMP_BYTES);
    command_add(command, "--tmpfs", "/tmp", "--setenv", "TMPDIR", "/tmp", NULL);
    /* There is no user database to ask, and a wrapper of clang such as ccache needs a home. */
    command_add(command, "--setenv", "HOME", "/tmp", NULL);
    command_add(command, "--symlink", "../tmp", "/dev/shm", NULL);
    command_add(command, "--symlink", "/proc/self/fd", "/dev/fd", NULL);
}

/* A file for each child, because bubblewrap moves the offset. */
static int open_filter(const struct blob *filter, struct failure *failure)
{
    int fd = memfd_new("xpud-filter", failure);
    if (fd >= 0 && pwrite(fd, filter->data, filter->size, 0) != (ssize_t)filter->size) {
        failure_set_errno(failure, "cannot write the seccomp filter");
        close_fd(&fd);
    }
    return fd;
}

int sandbox_prepare(const struct confinement *confinement, const char *program, int socket_fd,
                    struct sandbox_command *command, struct failure *failure)
{
    const struct sandbox *sandbox = confinement->sandbox;
    command_add(command, sandbox->bwrap, NULL);
    write_namespaces(sandbox, command);
    if (!write_files(confinement, program, command, failure))
        return -1;
    command_add(command, "--remount-ro", "/", "--seccomp", NULL);
    command_add_number(command, (unsigned)socket_fd + 1);
    sandbox_init_write(command, sandbox->executable, socket_fd);
    if (command->incomplete) {
        fail_no_memory(failure);
        return -1;
    }
    return open_filter(&sandbox->filter, failure);
}

static bool run_self_test(char **args, int filter, int output, struct failure *failure)
{
    pid_t pid;
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0)
        return fail_no_memory(failure);
    int error = posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    if (!error)
        error = posix_spawn_file_actions_adddup2(&actions, filter, TEST_SOCKET_FD + 1);
    if (!error)
        error = posix_spawn(&pid, args[0], &actions, NULL, args, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        return fail(failure, SYSTEM, "cannot start %s: %s", args[0], strerror(error));

    int status;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return fail_errno(failure, "cannot wait for %s", args[0]);
    if (status == 0)
        return true;
    char said[512] = "";
    if (pread(output, said, sizeof said - 1, 0) <= 0)
        snprintf(said, sizeof said, "it gave no reason");
    return fail(failure, UNSUPPORTED,
                "bubblewrap does not work here (%.*s): it must be version 0.8 or later, and be "
                "allowed to make namespaces and to mount /proc",
                (int)strcspn(said, "\n"), said);
}

static bool try_out(const struct sandbox *sandbox, struct failure *failure)
{
    const struct confinement confinement = {.sandbox = sandbox};
    struct sandbox_command command = {0};
    int filter =
        sandbox_prepare(&confinement, sandbox->executable, TEST_SOCKET_FD, &command, failure);
    int output = filter < 0 ? -1 : memfd_new("xpud-sandbox-test", failure);
    bool ok = output >= 0 && run_self_test(command.args, filter, output, failure);
    close_fd(&output);
    close_fd(&filter);
    command_fini(&command);
    return ok;
}

static bool set_up(struct sandbox *sandbox, struct failure *failure)
{
    if (!find_bwrap(sandbox->bwrap, failure) || !sandbox_filter_build(&sandbox->filter, failure))
        return false;
    if (!realpath("/proc/self/exe", sandbox->executable))
        return fail_errno(failure, "cannot find this program's file");
    view_add(&sandbox->software, VIEW_READ, sandbox->executable);
    sandbox_files_add_software(&sandbox->software);

    /* From a user namespace root could not reach a build in someone's home, so it goes without. */
    if (geteuid() == 0 && try_out(sandbox, failure))
        return true;
    sandbox->user_namespace = true;
    return try_out(sandbox, failure);
}

struct sandbox *sandbox_new(const struct sandbox_hidden_paths *hidden, struct failure *failure)
{
    struct sandbox *sandbox = calloc(1, sizeof *sandbox);
    if (!sandbox) {
        fail_no_memory(failure);
        return NULL;
    }
    sandbox->hidden = *hidden;
    if (set_up(sandbox, failure))
        return sandbox;
    sandbox_free(sandbox);
    return NULL;
}

void sandbox_free(struct sandbox *sandbox)
{
    if (!sandbox)
        return;
    view_fini(&sandbox->software);
    blob_fini(&sandbox->filter);
    free(sandbox);
}
