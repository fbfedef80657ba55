#include "daemon/supervisor/clients/acceptor.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "daemon/log/log.h"
#include "daemon/supervisor/base/lock.h"

#define ACCEPTS_PER_TURN 64
#define OUT_OF_DESCRIPTORS_PAUSE_MS 100

/* Who may connect is decided by access.c, which can tell the others why not. */
#define SOCKET_MODE 0666

struct acceptor {
    struct client_table *clients;
    struct list link;
    enum socket_kind socket_kind;
    struct sockaddr_un address;
    int lock;
    int fd;
    bool bound;
    bool starved;
    uv_poll_t poll;
    uv_timer_t pause;
    int open_handles;
};

static void acceptor_start(struct acceptor *acceptor);

static void resume(uv_timer_t *timer)
{
    acceptor_start(timer->data);
}

/* The connection stays in the backlog and the socket readable, so polling on would spin. */
static void pause_accepting(struct acceptor *acceptor)
{
    if (!acceptor->starved)
        log_warning("new clients must wait: %s", strerror(errno));
    acceptor->starved = true;
    uv_poll_stop(&acceptor->poll);
    uv_timer_start(&acceptor->pause, resume, OUT_OF_DESCRIPTORS_PAUSE_MS, 0);
}

static void on_readable(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
    struct acceptor *acceptor = poll->data;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(acceptor->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0) {
            if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
                pause_accepting(acceptor);
            return;
        }
        acceptor->starved = false;
        client_accept(acceptor->clients, fd, acceptor->socket_kind);
    }
}

static void acceptor_start(struct acceptor *acceptor)
{
    uv_poll_start(&acceptor->poll, UV_READABLE, on_readable);
}

void acceptor_start_all(struct acceptor_set *set)
{
    list_for_each (acceptor, &set->all, struct acceptor, link)
        acceptor_start(acceptor);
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

static bool claim_path(struct acceptor *acceptor, struct failure *failure)
{
    const char *path = acceptor->address.sun_path;
    char scratch[PATH_MAX];
    snprintf(scratch, sizeof scratch, "%s", path);
    const char *folder = dirname(scratch);
    bool is_new = access(folder, F_OK) < 0;
    if (!file_make_folders(folder, failure))
        return false;
    /* Root's daemon is the machine's; a user's stays private unless its owner opens the folder. */
    if (is_new && geteuid() == 0 && chmod(folder, 0755) < 0)
        return fail_errno(failure, "cannot open %s to other users", folder);
    /* A container could take a lock in its folder, and so keep the next daemon from starting. */
    if (acceptor->socket_kind == SOCKET_KIND_HOST) {
        snprintf(scratch, sizeof scratch, "%s.lock", path);
        acceptor->lock = lock_take(scratch, "the socket", path, failure);
        if (acceptor->lock < 0)
            return false;
    }
    return remove_stale_socket(&acceptor->address, failure);
}

static bool bind_socket(struct acceptor *acceptor, struct failure *failure)
{
    const char *path = acceptor->address.sun_path;
    acceptor->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    acceptor->bound = acceptor->fd >= 0 && bind(acceptor->fd, (struct sockaddr *)&acceptor->address,
                                                sizeof acceptor->address) == 0;
    if (!acceptor->bound || chmod(path, SOCKET_MODE) < 0 || listen(acceptor->fd, SOMAXCONN) < 0)
        return fail_errno(failure, "cannot listen on %s", path);
    return true;
}

static bool make_socket(struct acceptor *acceptor, const char *path, struct failure *failure)
{
    return wire_address(path, &acceptor->address, failure) && claim_path(acceptor, failure) &&
           bind_socket(acceptor, failure);
}

static bool watch_socket(struct acceptor *acceptor, const char *path, struct failure *failure)
{
    uv_loop_t *loop = &acceptor->clients->services->loop;
    int error = uv_poll_init(loop, &acceptor->poll, acceptor->fd);
    if (error)
        return fail(failure, SYSTEM, "cannot watch %s: %s", path, uv_strerror(error));
    uv_timer_init(loop, &acceptor->pause);
    acceptor->poll.data = acceptor->pause.data = acceptor;
    acceptor->open_handles = 2;
    return true;
}

static void on_handle_closed(uv_handle_t *handle)
{
    struct acceptor *acceptor = handle->data;
    if (--acceptor->open_handles == 0)
        free(acceptor);
}

static void acceptor_close(struct acceptor *acceptor)
{
    if (acceptor->open_handles) {
        uv_close((uv_handle_t *)&acceptor->poll, on_handle_closed);
        uv_close((uv_handle_t *)&acceptor->pause, on_handle_closed);
    }
    if (acceptor->bound)
        unlink(acceptor->address.sun_path);
    close_fd(&acceptor->fd);
    close_fd(&acceptor->lock);
    if (!acceptor->open_handles)
        free(acceptor);
}

void acceptor_set_init(struct acceptor_set *set, struct client_table *clients)
{
    set->clients = clients;
    list_init(&set->all);
}

bool acceptor_open(struct acceptor_set *set, const char *path, int passed_fd,
                   enum socket_kind socket_kind, struct failure *failure)
{
    struct acceptor *acceptor = malloc(sizeof *acceptor);
    if (!acceptor)
        return fail_no_memory(failure);
    *acceptor = (struct acceptor){
        .clients = set->clients, .socket_kind = socket_kind, .lock = -1, .fd = passed_fd};
    if ((passed_fd < 0 && !make_socket(acceptor, path, failure)) ||
        !watch_socket(acceptor, path, failure)) {
        acceptor_close(acceptor);
        return false;
    }
    list_append(&set->all, &acceptor->link);
    return true;
}

void acceptor_close_all(struct acceptor_set *set)
{
    while (!list_is_empty(&set->all))
        acceptor_close(CONTAINER_OF(list_shift(&set->all), struct acceptor, link));
}
