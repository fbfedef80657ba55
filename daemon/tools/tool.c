#include "daemon/tools/tool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "daemon/code/buffer.h"
#include "proto/base/prefix.h"
#include "proto/base/util.h"
#include "proto/limits.h"

#define READ_BYTES (64U << 10)

struct tool_lookup {
    struct tool tool;
    char *path;
};

/* One of a tool's two output pipes. */
struct capture {
    int read_fd;
    struct blob *blob;
    size_t capacity;
    size_t limit;
    bool overflowed;
};

/* A folder_fn that makes the path absolute, because the tool may run in another folder. */
static bool find_in_folder(void *data, const char *folder, int length)
{
    const struct tool_lookup *search = data;
    char base[PATH_MAX] = "";
    bool relative = folder[0] != '/';
    if (relative && !getcwd(base, sizeof base))
        return false;
    int size = snprintf(search->path, PATH_MAX, "%s%s%.*s/%s", base, relative ? "/" : "", length,
                        folder, search->tool.name);
    struct stat info;
    return size < PATH_MAX && stat(search->path, &info) == 0 && S_ISREG(info.st_mode) &&
           access(search->path, search->tool.access) == 0;
}

bool tool_find(const char *name, char path[PATH_MAX], struct failure *failure)
{
    char prefix[PATH_MAX];
    struct tool_lookup search = {.tool = tool_describe(name)};
    search.path = path;
    if (tool_search(&search.tool, prefix_find(prefix) ? prefix : NULL, find_in_folder, &search))
        return true;
    return fail(failure, UNSUPPORTED, "%s is not installed%s: Debian's package %s has it", name,
                getenv("XPUD_TOOL_PATH") ? " in XPUD_TOOL_PATH" : "", search.tool.package);
}

/* Puts a tool's input in a memfd. Writing to a pipe instead could block, or raise SIGPIPE. */
static int input_open(const struct blob *input, struct failure *failure)
{
    int fd = memfd_new("tool-input", failure);
    if (fd < 0 || !input)
        return fd;
    if (!file_write_fd(fd, input->data, input->size, failure)) {
        close_fd(&fd);
    } else if (lseek(fd, 0, SEEK_SET) < 0) {
        fail_errno(failure, "cannot rewind a memfd");
        close_fd(&fd);
    }
    return fd;
}

static bool pipe_open(int ends[2], struct failure *failure)
{
    return pipe2(ends, O_CLOEXEC) == 0 || fail_errno(failure, "cannot create a pipe");
}

static void pipe_close(int ends[2])
{
    close_fd(&ends[0]);
    close_fd(&ends[1]);
}

/* Reads from the pipe once. Bytes over the limit are dropped, so that the tool never blocks. */
static bool capture_read(struct capture *capture, struct failure *failure)
{
    struct blob *blob = capture->blob;
    if (capture->capacity - blob->size <= READ_BYTES) {
        size_t capacity = MIN(2 * blob->size, capture->limit) + READ_BYTES + 1;
        uint8_t *data = realloc(blob->data, capacity);
        if (!data)
            return fail_no_memory(failure);
        blob->data = data;
        capture->capacity = capacity;
    }
    ssize_t got = read(capture->read_fd, blob->data + blob->size, READ_BYTES);
    size_t size = blob->size + (size_t)MAX(got, 0);
    capture->overflowed |= size > capture->limit;
    blob->size = MIN(size, capture->limit);
    blob->data[blob->size] = '\0';
    if (got == 0)
        close_fd(&capture->read_fd);
    return got >= 0 || errno == EINTR || fail_errno(failure, "cannot read a tool's output");
}

static bool collect_output(const char *name, struct capture *output, struct capture *log,
                           struct failure *failure)
{
    while (output->read_fd >= 0 || log->read_fd >= 0) {
        struct pollfd ready[] = {{output->read_fd, POLLIN, 0}, {log->read_fd, POLLIN, 0}};
        if (poll(ready, LENGTH(ready), -1) < 0 && errno != EINTR)
            return fail_errno(failure, "cannot wait for %s", name);
        if ((ready[0].revents && !capture_read(output, failure)) ||
            (ready[1].revents && !capture_read(log, failure)))
            return false;
        if (output->overflowed)
            return fail(failure, LIMIT, "%s wrote more than the limit of %zu bytes", name,
                        output->limit);
    }
    return true;
}

/* Sets up the tool's descriptors and working folder. Returns 0 or an errno value. */
static int add_file_actions(posix_spawn_file_actions_t *actions, const int fds[3],
                            const char *folder)
{
    int error = 0;
    for (int target = 0; target < 3 && !error; target++)
        error = posix_spawn_file_actions_adddup2(actions, fds[target], target);
    /* Vendor drivers open descriptors without close-on-exec. */
    if (!error)
        error = posix_spawn_file_actions_addclosefrom_np(actions, 3);
    if (!error && folder)
        error = posix_spawn_file_actions_addchdir_np(actions, folder);
    return error;
}

/* Starts the tool with no signal blocked or ignored. Returns 0 or an errno value. */
static int spawn_with_default_signals(const char *path, const struct tool_call *call,
                                      const posix_spawn_file_actions_t *actions, pid_t *pid)
{
    posix_spawnattr_t attributes;
    int error = posix_spawnattr_init(&attributes);
    if (error)
        return error;
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    error = posix_spawn(pid, path, actions, &attributes, (char *const *)call->argv,
                        call->envp ? (char *const *)call->envp : environ);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static bool spawn_tool(const char *path, const struct tool_call *call, const int fds[3], pid_t *pid,
                       struct failure *failure)
{
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (!error) {
        error = add_file_actions(&actions, fds, call->folder);
        if (!error)
            error = spawn_with_default_signals(path, call, &actions, pid);
        posix_spawn_file_actions_destroy(&actions);
    }
    errno = error;
    return !error || fail_errno(failure, "cannot run %s", path);
}

static bool wait_for_exit(pid_t pid, int *status)
{
    while (waitpid(pid, status, 0) < 0) {
        if (errno != EINTR)
            return false;
    }
    return true;
}

/* The first line of a log, and the next if the first ends in a colon. */
static size_t first_message_size(const char *log)
{
    size_t size = strcspn(log, "\n");
    bool goes_on = size > 0 && log[size - 1] == ':' && log[size] && log[size + 1];
    return goes_on ? size + 1 + strcspn(log + size + 1, "\n") : size;
}

static bool check_exit_status(const char *name, int status, struct tool_result *result,
                              struct failure *failure)
{
    if (WIFEXITED(status) && WEXITSTATUS(status) == 0)
        return true;
    const char *log = result->log.data ? (const char *)result->log.data : "";
    bool only_a_crash_notice = strstr(log, "PLEASE submit a bug report") == log;
    int length = only_a_crash_notice ? 0 : (int)MIN(first_message_size(log), 500);
    const char *colon = length ? ": " : "";
    if (WIFEXITED(status))
        return fail(failure, BUILD_FAILED, "%s exited with status %d%s%.*s", name,
                    WEXITSTATUS(status), colon, length, log);
    result->signal = WTERMSIG(status);
    const char *description = sigdescr_np(result->signal);
    return fail(failure, BUILD_FAILED, "%s was killed by signal %d (%s)%s%.*s", name,
                result->signal, description ? description : "unknown", colon, length, log);
}

static bool wait_for_tool(const char *name, pid_t pid, struct capture *output, struct capture *log,
                          struct tool_result *result, struct failure *failure)
{
    int status;
    if (!collect_output(name, output, log, failure)) {
        kill(pid, SIGKILL);
        wait_for_exit(pid, &status);
        return false;
    }
    if (!wait_for_exit(pid, &status))
        return fail_errno(failure, "cannot wait for %s", name);
    return check_exit_status(name, status, result, failure);
}

static bool start_process(const struct tool_call *call, int input, struct tool_process *process,
                          struct failure *failure)
{
    char path[PATH_MAX];
    if (call->argv[0][0] == '/')
        snprintf(path, sizeof path, "%s", call->argv[0]);
    else if (!tool_find(call->argv[0], path, failure))
        return false;

    int output[2] = {-1, -1};
    int log[2] = {-1, -1};
    pid_t pid = 0;
    bool ok = pipe_open(output, failure) && pipe_open(log, failure) &&
              spawn_tool(path, call, (int[]){input, output[1], log[1]}, &pid, failure);
    if (ok)
        *process = (struct tool_process){pid, take_fd(&output[0]), take_fd(&log[0])};
    pipe_close(output);
    pipe_close(log);
    return ok;
}

void tool_start_waiting(const char *name, const char *folder, struct waiting_tool *tool)
{
    const char *const argv[] = {name, "@/proc/self/fd/0", NULL};
    const struct tool_call call = {.argv = argv, .folder = folder};
    struct failure ignored;
    *tool = (struct waiting_tool){.arguments = {-1, -1}};
    snprintf(tool->folder, sizeof tool->folder, "%s", folder);
    if (!pipe_open(tool->arguments, &ignored) ||
        !start_process(&call, tool->arguments[0], &tool->process, &ignored))
        pipe_close(tool->arguments);
}

/* Adds a word to a response file, as LLVM calls a file of arguments. */
static void add_quoted(struct buffer *file, const char *word)
{
    buffer_add_text(file, "\"");
    for (; *word; word++) {
        if (*word == '"' || *word == '\\')
            buffer_add_text(file, "\\");
        buffer_add(file, span_of(word, 1));
    }
    buffer_add_text(file, "\"\n");
}

/* Gives the call to its waiting tool, if that suits it and the arguments fit in the pipe. */
static bool resume_waiting(const struct tool_call *call, struct tool_process *process)
{
    struct waiting_tool *tool = call->waiting;
    if (!tool || !tool->process.pid || call->input || call->envp || !call->folder ||
        strcmp(call->folder, tool->folder) != 0)
        return false;
    struct buffer file = {0};
    for (const char *const *word = call->argv + 1; *word; word++)
        add_quoted(&file, *word);
    struct span text = buffer_span(&file);
    bool sent = !file.failed && (ssize_t)text.size <= fcntl(tool->arguments[1], F_GETPIPE_SZ) &&
                write(tool->arguments[1], text.start, text.size) == (ssize_t)text.size;
    buffer_fini(&file);
    if (!sent)
        return false;
    pipe_close(tool->arguments);
    *process = tool->process;
    tool->process.pid = 0;
    return true;
}

static bool start_with_input(const struct tool_call *call, struct tool_process *process,
                             struct failure *failure)
{
    int input = input_open(call->input, failure);
    bool ok = input >= 0 && start_process(call, input, process, failure);
    close_fd(&input);
    return ok;
}

bool tool_run(const struct tool_call *call, struct tool_result *result, struct failure *failure)
{
    *result = (struct tool_result){0};
    struct tool_process process;
    if (!resume_waiting(call, &process) && !start_with_input(call, &process, failure))
        return false;
    struct capture output = {process.output_fd, &result->output, .limit = LIMIT_COMPILED_BYTES};
    struct capture log = {process.log_fd, &result->log, .limit = LIMIT_BUILD_LOG_BYTES};
    bool ok = wait_for_tool(call->argv[0], process.pid, &output, &log, result, failure);
    close_fd(&output.read_fd);
    close_fd(&log.read_fd);
    return ok;
}

void tool_result_fini(struct tool_result *result)
{
    blob_fini(&result->output);
    blob_fini(&result->log);
}
