#include "daemon/supervisor/process/child.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "daemon/supervisor/process/capabilities.h"
#include "daemon/supervisor/process/environment.h"
#include "daemon/supervisor/sandbox/command.h"
#include "daemon/supervisor/sandbox/init.h"
#include "proto/base/prefix.h"
#include "proto/base/util.h"

#define MAX_FDS 4
#define SANDBOX_FDS 2
#define TIDY_UP_MS 1000

/* A GPU driver can take seconds to let go of a process that has much memory. */
#define DYING_MS 10000

struct child {
    uv_process_t process; /* the program, or bubblewrap around it */
    uv_timer_t deadline;
    uv_poll_t reports;
    struct child_output *outputs[2]; /* standard output and error */
    int init_socket; /* to the first process of its sandbox, while that lives; otherwise -1 */
    int open_handles;
    int pid;
    int status; /* a wait status */
    bool status_reported;
    bool confined;
    bool running; /* libuv has not yet reported the end of `process` */
    bool timed_out;
    bool killed;
    void (*exited)(void *owner, const struct child_exit *exit);
    void *owner;
};

static void on_handle_closed(uv_handle_t *handle)
{
    struct child *child = handle->data;
    if (--child->open_handles == 0)
        free(child);
}

static void close_init_socket(struct child *child)
{
    if (child->init_socket >= 0)
        uv_close((uv_handle_t *)&child->reports, on_handle_closed);
    close_fd(&child->init_socket);
}

static void close_outputs(struct child *child)
{
    for (size_t i = 0; i < LENGTH(child->outputs); i++) {
        child_output_close(child->outputs[i]);
        child->outputs[i] = NULL;
    }
}

static void child_close(struct child *child)
{
    close_outputs(child);
    close_init_socket(child);
    if (child->process.data)
        uv_close((uv_handle_t *)&child->process, on_handle_closed);
    uv_close((uv_handle_t *)&child->deadline, on_handle_closed);
}

/* Either bubblewrap or the first process may have been killed, so it takes the end of both. */
static void finish_if_gone(struct child *child)
{
    if (child->running || child->init_socket >= 0)
        return;
    struct child_exit exit = {.success = child->status == 0,
                              .timed_out = child->timed_out,
                              .signal = WIFSIGNALED(child->status) ? WTERMSIG(child->status) : 0};
    const char *name = sigabbrev_np(exit.signal);
    if (exit.signal)
        snprintf(exit.text, sizeof exit.text, "was killed by SIG%s (%s)", name ? name : "RT",
                 strsignal(exit.signal));
    else
        snprintf(exit.text, sizeof exit.text, "exited with status %d", WEXITSTATUS(child->status));
    child_close(child);
    if (child->exited)
        child->exited(child->owner, &exit);
}

static void on_exit_status(uv_process_t *process, int64_t status, int signal_number)
{
    struct child *child = process->data;
    child->running = false;
    if (!child->status_reported)
        child->status = W_EXITCODE((int)status, signal_number);
    /* If bubblewrap is killed as it starts, the process that it has forked waits for it forever. */
    if (signal_number && child->init_socket >= 0 && !child->status_reported)
        kill(-process->pid, SIGKILL);
    if (child->init_socket >= 0)
        child_kill(child);
    finish_if_gone(child);
}

/* Reads one report from the sandbox's first process. Returns what recvmsg does. */
static ssize_t receive_report(struct child *child)
{
    int report;
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(struct ucred))];
    } control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&report, sizeof report},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t size = recvmsg(child->init_socket, &message, MSG_DONTWAIT);
    if (size != sizeof report)
        return size;
    if (report == SANDBOX_STARTED) {
        struct ucred sender;
        memcpy(&sender, CMSG_DATA(&control.header), sizeof sender);
        child->pid = sender.pid;
    }
    /* If no second report comes, the program died with its namespace. */
    child->status = report == SANDBOX_STARTED ? W_EXITCODE(0, SIGKILL) : report;
    child->status_reported = true;
    return size;
}

static void on_reports(uv_poll_t *poll, int status, UNUSED int events)
{
    struct child *child = poll->data;
    ssize_t size;

    /* A request that was never read shows as a reset, ahead of the reports that still wait. */
    do
        size = receive_report(child);
    while (size > 0 || (size < 0 && errno == ECONNRESET));
    if (size < 0 && errno == EAGAIN && status == 0)
        return;
    close_init_socket(child);
    finish_if_gone(child);
}

static void on_deadline(uv_timer_t *timer)
{
    struct child *child = timer->data;
    child->timed_out = true;
    child_kill(child);
}

/* Opens the socket to the sandbox's first process, and returns that process's end or -1. */
static int open_init_socket(uv_loop_t *loop, struct child *child, struct failure *failure)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0) {
        failure_set_errno(failure, "cannot make a socket for the sandbox");
        return -1;
    }
    if (setsockopt(sockets[0], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) != 0 ||
        uv_poll_init(loop, &child->reports, sockets[0]) != 0) {
        failure_set_errno(failure, "cannot watch the sandbox's socket");
        close(sockets[0]);
        close(sockets[1]);
        return -1;
    }
    child->init_socket = sockets[0];
    child->reports.data = child;
    child->open_handles++;
    uv_poll_start(&child->reports, UV_READABLE, on_reports);
    return sockets[1];
}

static bool spawn_process(uv_loop_t *loop, struct child *child, const struct child_spec *spec,
                          uv_process_options_t *options, struct failure *failure)
{
    options->env = environment_for_child(failure);
    if (!options->env)
        return false;
    if (spec->needs_perfmon)
        capabilities_lend_perfmon();
    int error = uv_spawn(loop, &child->process, options);
    capabilities_withhold();
    free(options->env);
    child->process.data = child;
    child->open_handles++;
    child->running = !error;
    return !error ||
           fail(failure, SYSTEM, "cannot start %s: %s", options->file, uv_strerror(error));
}

static bool start_process(uv_loop_t *loop, struct child *child, const struct child_spec *spec,
                          char **args, const int *fds, size_t fd_count, struct failure *failure)
{
    uv_stdio_container_t stdio[3 + MAX_FDS + SANDBOX_FDS] = {
        {.flags = UV_IGNORE},
        {.flags = UV_INHERIT_FD, .data.fd = -1},
        {.flags = UV_INHERIT_FD, .data.fd = -1},
    };
    for (size_t i = 0; i < fd_count; i++)
        stdio[3 + i] = (uv_stdio_container_t){.flags = UV_INHERIT_FD, .data.fd = fds[i]};
    bool ok = true;
    for (int stream = STDOUT_FILENO; ok && stream <= STDERR_FILENO; stream++) {
        child->outputs[stream - 1] = child_output_open(loop, spec->program, &spec->output, stream,
                                                       &stdio[stream].data.fd, failure);
        ok = child->outputs[stream - 1] != NULL;
    }

    /* Detached, so that Ctrl-C reaches only the supervisor, which then drains its workers. */
    uv_process_options_t options = {
        .exit_cb = on_exit_status,
        .file = args[0],
        .args = args,
        .flags = UV_PROCESS_DETACHED,
        .stdio_count = 3 + (int)fd_count,
        .stdio = stdio,
    };
    ok = ok && spawn_process(loop, child, spec, &options, failure);
    close_fd(&stdio[STDOUT_FILENO].data.fd);
    close_fd(&stdio[STDERR_FILENO].data.fd);
    return ok;
}

static bool add_program(struct sandbox_command *command, const char *path,
                        const struct child_spec *spec, struct failure *failure)
{
    command_add(command, path, NULL);
    for (const char *const *arg = spec->args; *arg; arg++)
        command_add(command, *arg, NULL);
    return !command->incomplete || fail_no_memory(failure);
}

static bool start_plain(uv_loop_t *loop, struct child *child, const char *path,
                        const struct child_spec *spec, struct failure *failure)
{
    struct sandbox_command command = {0};
    bool ok = add_program(&command, path, spec, failure) &&
              start_process(loop, child, spec, command.args, spec->fds, spec->fd_count, failure);
    command_fini(&command);
    child->pid = child->process.pid;
    return ok;
}

static bool start_confined(uv_loop_t *loop, struct child *child, const char *path,
                           const struct child_spec *spec, struct failure *failure)
{
    size_t count = spec->fd_count;
    int socket = open_init_socket(loop, child, failure);
    if (socket < 0)
        return false;
    struct sandbox_command command = {0};
    int filter = sandbox_prepare(&spec->confinement, path, 3 + (int)count, &command, failure);
    int fds[MAX_FDS + SANDBOX_FDS];
    for (size_t i = 0; i < count; i++)
        fds[i] = spec->fds[i];
    fds[count] = socket;
    fds[count + 1] = filter;
    bool ok = filter >= 0 && add_program(&command, path, spec, failure) &&
              start_process(loop, child, spec, command.args, fds, count + SANDBOX_FDS, failure);
    command_fini(&command);
    close_fd(&filter);
    close(socket);
    return ok;
}

struct child *child_spawn(uv_loop_t *loop, const struct child_spec *spec, struct failure *failure)
{
    char path[PATH_MAX];
    if (!prefix_path(spec->program, path, failure))
        return NULL;
    struct child *child = malloc(sizeof *child);
    if (!child) {
        fail_no_memory(failure);
        return NULL;
    }
    *child = (struct child){
        .confined = spec->confinement.sandbox != NULL, .init_socket = -1, .open_handles = 1};
    uv_timer_init(loop, &child->deadline);
    child->deadline.data = child;
    bool started = child->confined ? start_confined(loop, child, path, spec, failure)
                                   : start_plain(loop, child, path, spec, failure);
    if (!started) {
        child_close(child);
        return NULL;
    }
    child_hand_over(child, spec);
    return child;
}

struct child *child_spawn_connected(uv_loop_t *loop, const struct child_spec *spec,
                                    const struct channel_ops *ops, struct channel **channel,
                                    struct failure *failure)
{
    int sockets[2];
    if (!wire_socket_pair(sockets, failure))
        return NULL;
    struct child_spec connected = *spec;
    connected.fds = &sockets[1];
    connected.fd_count = 1;
    *channel = channel_new(loop, sockets[0], ops, spec->owner, failure);
    struct child *child = *channel ? child_spawn(loop, &connected, failure) : NULL;
    close(sockets[1]);
    if (!child) {
        channel_free(*channel);
        *channel = NULL;
    }
    return child;
}

void child_hand_over(struct child *child, const struct child_spec *spec)
{
    child->exited = spec->exited;
    child->owner = spec->owner;
    if (spec->timeout_ms)
        uv_timer_start(&child->deadline, on_deadline, spec->timeout_ms, 0);
}

int child_pid(const struct child *child)
{
    return child->pid;
}

static void on_undying(uv_timer_t *timer)
{
    struct child *child = timer->data;
    const struct child_exit exit = {.timed_out = child->timed_out,
                                    .signal = SIGKILL,
                                    .text = "was killed, and is stuck in the kernel"};
    void (*exited)(void *, const struct child_exit *) = child->exited;
    child->exited = NULL;
    close_outputs(child);
    uv_unref((uv_handle_t *)&child->process);
    if (child->init_socket >= 0)
        uv_unref((uv_handle_t *)&child->reports);
    if (child->running)
        kill(-child->process.pid, SIGKILL);
    if (exited)
        exited(child->owner, &exit);
}

void child_kill(struct child *child)
{
    /* bubblewrap is spared, because its exit is what shows that the sandbox is empty. */
    if (!child->confined)
        kill(-child->process.pid, SIGKILL);
    else if (child->init_socket >= 0)
        shutdown(child->init_socket, SHUT_WR);
    if (!child->killed && !uv_is_closing((uv_handle_t *)&child->deadline))
        uv_timer_start(&child->deadline, on_undying, DYING_MS, 0);
    child->killed = true;
}

void child_terminate(struct child *child)
{
    if (child->killed)
        return;
    if (!child->confined)
        kill(child->process.pid, SIGTERM);
    else if (child->init_socket >= 0)
        send(child->init_socket, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    uv_timer_start(&child->deadline, on_deadline, TIDY_UP_MS, 0);
}

void child_abandon(struct child *child)
{
    if (!child)
        return;
    child->exited = NULL;
    child_terminate(child);
}
