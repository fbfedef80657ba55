#include "daemon/supervisor/listener.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "daemon/common/log.h"
#include "daemon/supervisor/client.h"
#include "daemon/supervisor/lock.h"

#define ACCEPTS_PER_TURN 64
#define OUT_OF_DESCRIPTORS_PAUSE_MS 100

/* A kernel on the CPU device is native code with the daemon's rights, so others are kept out. */
#define SOCKET_MODE 0600

struct listener {
    struct server *server;
    struct sockaddr_un address;
    int lock;
    int fd;
    bool bound;
    bool starved;
    uv_poll_t poll;
    uv_timer_t pause;
    int open_handles;
};

static void resume(uv_timer_t *timer)
{
    listener_start(timer->data);
}

/* The connection stays in the backlog and the socket readable, so polling on would spin. */
static void pause_accepting(struct listener *listener)
{
    if (!listener->starved)
        log_warning("new clients must wait: %s", strerror(errno));
    listener->starved = true;
    uv_poll_stop(&listener->poll);
    uv_timer_start(&listener->pause, resume, OUT_OF_DESCRIPTORS_PAUSE_MS, 0);
}

static void on_readable(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
    struct listener *listener = poll->data;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0) {
            if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
                pause_accepting(listener);
            return;
        }
        listener->starved = false;
        client_accept(listener->server, fd);
    }
}

void listener_start(struct listener *listener)
{
    uv_poll_start(&listener->poll, UV_READABLE, on_readable);
}

static bool remove_stale_socket(const struct sockaddr_un *address, struct failure *failure)
{
    const char *path = address->sun_path;
    struct stat info;
    if (lstat(path, &info) < 0)
        return true;
    if (!S_ISSOCK(info.st_mode))
        return fail(failure, EXISTS, "%s exists and is not a socket", path);

    int fd = wire_connect(address, SOCK_NONBLOCK);
    bool stale = fd < 0 && errno == ECONNREFUSED;
    close_fd(&fd);
    if (!stale)
        return fail(failure, EXISTS, "another program is already using the socket %s", path);
    return unlink(path) == 0 || fail_errno(failure, "cannot remove the stale socket %s", path);
}

static bool claim_path(struct listener *listener, struct failure *failure)
{
    const char *path = listener->address.sun_path;
    char scratch[PATH_MAX];
    snprintf(scratch, sizeof scratch, "%s", path);
    if (!file_make_folders(dirname(scratch), failure))
        return false;
    snprintf(scratch, sizeof scratch, "%s.lock", path);
    listener->lock = lock_take(scratch, "the socket", path, failure);
    return listener->lock >= 0 && remove_stale_socket(&listener->address, failure);
}

static bool bind_socket(struct listener *listener, struct failure *failure)
{
    const char *path = listener->address.sun_path;
    listener->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    listener->bound = listener->fd >= 0 && bind(listener->fd, (struct sockaddr *)&listener->address,
                                                sizeof listener->address) == 0;
    if (!listener->bound || chmod(path, SOCKET_MODE) < 0 || listen(listener->fd, SOMAXCONN) < 0)
        return fail_errno(failure, "cannot listen on %s", path);

    uv_loop_t *loop = &listener->server->loop;
    int error = uv_poll_init(loop, &listener->poll, listener->fd);
    if (error)
        return fail(failure, SYSTEM, "cannot watch %s: %s", path, uv_strerror(error));
    uv_timer_init(loop, &listener->pause);
    listener->poll.data = listener->pause.data = listener;
    listener->open_handles = 2;
    return true;
}

struct listener *listener_open(struct server *server, const char *path, struct failure *failure)
{
    struct listener *listener = malloc(sizeof *listener);
    if (!listener) {
        fail_no_memory(failure);
        return NULL;
    }
    *listener = (struct listener){.server = server, .lock = -1, .fd = -1};
    if (wire_address(path, &listener->address, failure) && claim_path(listener, failure) &&
        bind_socket(listener, failure))
        return listener;
    listener_close(listener);
    return NULL;
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct listener *listener = handle->data;
    if (--listener->open_handles == 0)
        free(listener);
}

void listener_close(struct listener *listener)
{
    if (!listener)
        return;
    if (listener->open_handles) {
        uv_close((uv_handle_t *)&listener->poll, on_handle_closed);
        uv_close((uv_handle_t *)&listener->pause, on_handle_closed);
    }
    if (listener->bound)
        unlink(listener->address.sun_path);
    close_fd(&listener->fd);
    close_fd(&listener->lock);
    if (!listener->open_handles)
        free(listener);
}
