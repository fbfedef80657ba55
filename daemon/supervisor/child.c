#include "daemon/supervisor/child.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/prefix.h"
#include "proto/util.h"

#define MAX_ARGS 16
#define MAX_FDS 3
#define TIDY_UP_MS 1000

/* A GPU driver can take seconds to let go of a process that has much memory. */
#define DYING_MS 10000

struct child {
    uv_process_t process;
    uv_timer_t deadline;
    int open_handles;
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

static void child_close(struct child *child)
{
    uv_close((uv_handle_t *)&child->process, on_handle_closed);
    uv_close((uv_handle_t *)&child->deadline, on_handle_closed);
}

static void on_exit_status(uv_process_t *process, int64_t status, int signal_number)
{
    struct child *child = process->data;
    struct child_exit exit = {.success = status == 0 && !signal_number,
                              .timed_out = child->timed_out,
                              .signal = signal_number};
    const char *name = sigabbrev_np(signal_number);
    if (signal_number)
        snprintf(exit.text, sizeof exit.text, "was killed by SIG%s (%s)", name ? name : "RT",
                 strsignal(signal_number));
    else
        snprintf(exit.text, sizeof exit.text, "exited with status %" PRId64, status);
    child_close(child);
    if (child->exited)
        child->exited(child->owner, &exit);
}

static void on_deadline(uv_timer_t *timer)
{
    struct child *child = timer->data;
    child->timed_out = true;
    child_kill(child);
}

static int start_process(uv_loop_t *loop, struct child *child, char *path,
                         const struct child_spec *spec)
{
    char *args[MAX_ARGS + 2] = {path};
    for (size_t i = 0; i < MAX_ARGS && spec->args[i]; i++)
        args[i + 1] = (char *)spec->args[i];

    /* What a driver or a kernel prints belongs in the log. */
    uv_stdio_container_t stdio[3 + MAX_FDS] = {
        {.flags = UV_IGNORE},
        {.flags = UV_INHERIT_FD, .data.fd = STDERR_FILENO},
        {.flags = UV_INHERIT_FD, .data.fd = STDERR_FILENO},
    };
    for (size_t i = 0; i < spec->fd_count; i++)
        stdio[3 + i] = (uv_stdio_container_t){.flags = UV_INHERIT_FD, .data.fd = spec->fds[i]};

    /* Detached, so that Ctrl-C reaches only the supervisor, which then drains its workers. */
    uv_process_options_t options = {
        .exit_cb = on_exit_status,
        .file = path,
        .args = args,
        .flags = UV_PROCESS_DETACHED,
        .stdio_count = 3 + (int)spec->fd_count,
        .stdio = stdio,
    };
    return uv_spawn(loop, &child->process, &options);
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
    *child = (struct child){.open_handles = 2, .exited = spec->exited, .owner = spec->owner};
    uv_timer_init(loop, &child->deadline);
    int error = start_process(loop, child, path, spec);
    child->process.data = child->deadline.data = child;
    if (error) {
        fail(failure, SYSTEM, "cannot start %s: %s", path, uv_strerror(error));
        child_close(child);
        return NULL;
    }
    if (spec->timeout_ms)
        uv_timer_start(&child->deadline, on_deadline, spec->timeout_ms, 0);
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

int child_pid(const struct child *child)
{
    return child->process.pid;
}

static void on_undying(uv_timer_t *timer)
{
    struct child *child = timer->data;
    const struct child_exit exit = {.timed_out = child->timed_out,
                                    .signal = SIGKILL,
                                    .text = "was killed, and is stuck in the kernel"};
    void (*exited)(void *, const struct child_exit *) = child->exited;
    child->exited = NULL;
    uv_unref((uv_handle_t *)&child->process);
    if (exited)
        exited(child->owner, &exit);
}

void child_kill(struct child *child)
{
    kill(-child->process.pid, SIGKILL);
    if (!child->killed && !uv_is_closing((uv_handle_t *)&child->deadline))
        uv_timer_start(&child->deadline, on_undying, DYING_MS, 0);
    child->killed = true;
}

void child_terminate(struct child *child)
{
    kill(child->process.pid, SIGTERM);
    uv_timer_start(&child->deadline, on_deadline, TIDY_UP_MS, 0);
}

void child_abandon(struct child *child)
{
    if (!child)
        return;
    child->exited = NULL;
    child_terminate(child);
}
