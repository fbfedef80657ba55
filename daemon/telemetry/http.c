/*
 * libmicrohttpd speaks the protocol; the loop watches its epoll descriptor and keeps its timer.
 * Connections are accepted here, so that slow peers cannot keep a new one out, and so that running
 * out of descriptors does not make the loop spin.
 *
 * A connection goes to libmicrohttpd only once its user is known. Users are looked up on the thread
 * pool, one connection at a time, so that no number of scrapers can occupy the pool.
 */
#include "daemon/telemetry/http.h"

#include <errno.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/telemetry/listener.h"
#include "proto/base/list.h"

#define ACCEPT_PAUSE_MS 250
#define PLAIN_TEXT "text/plain; charset=utf-8"
#define METRICS_TEXT "text/plain; version=0.0.4; charset=utf-8"

struct http_peer {
    struct list link; /* in no list once its socket has been shut down */
    int fd;
    union endpoint address;
    struct scraper scraper;
    enum scraper_lookup lookup;
};

struct http_server {
    struct http_handlers handlers;
    char address[LISTENER_ADDRESS_BYTES];
    int listen_fd;
    struct MHD_Daemon *daemon;
    bool is_public;
    struct list peers;           /* being served; the one with the latest request is last */
    struct list waiting;         /* peers whose user is still to be looked up */
    struct http_peer *arriving;  /* the peer that is being handed to libmicrohttpd */
    struct http_peer *looked_up; /* the peer that the thread pool is looking up */
    uv_work_t lookup;
    bool is_closed;
    uv_poll_t listen_poll;
    uv_poll_t daemon_poll;
    uv_timer_t pause_timer;
    uv_timer_t daemon_timer;
    unsigned refs; /* one for each open libuv handle, and one while a lookup runs */
};

struct http_page {
    unsigned status;
    const char *type;
};

static struct http_page write_page(struct http_server *server, const struct scraper *scraper,
                                   const char *method, const char *path, FILE *out)
{
    bool metrics = strcmp(path, "/metrics") == 0;
    if (!metrics && strcmp(path, "/healthz") != 0) {
        fputs("not found: xpud serves /metrics and /healthz\n", out);
        return (struct http_page){MHD_HTTP_NOT_FOUND, PLAIN_TEXT};
    }
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
        fputs("only GET and HEAD are allowed\n", out);
        return (struct http_page){MHD_HTTP_METHOD_NOT_ALLOWED, PLAIN_TEXT};
    }
    if (metrics) {
        server->handlers.write_metrics(out, scraper, server->handlers.data);
        return (struct http_page){MHD_HTTP_OK, METRICS_TEXT};
    }
    bool healthy = server->handlers.write_health(out, scraper, server->handlers.data);
    return (struct http_page){healthy ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE, PLAIN_TEXT};
}

static enum MHD_Result send_page(struct http_server *server, struct MHD_Connection *connection,
                                 const struct scraper *scraper, const char *method,
                                 const char *path)
{
    char *body = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&body, &size);
    if (!out)
        return MHD_NO;
    struct http_page page = write_page(server, scraper, method, path, out);
    bool whole = !ferror(out);
    struct MHD_Response *response = NULL;
    if (fclose(out) == 0 && whole && body)
        response = MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE);
    if (!response) {
        free(body);
        return MHD_NO;
    }

    bool queued = MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, page.type) &&
                  MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD") &&
                  MHD_queue_response(connection, page.status, response);
    MHD_destroy_response(response);
    return queued ? MHD_YES : MHD_NO;
}

static enum MHD_Result on_request(void *data, struct MHD_Connection *connection, const char *path,
                                  const char *method, UNUSED const char *version,
                                  UNUSED const char *upload, size_t *upload_size, void **request)
{
    struct http_server *server = data;
    /* A response that is queued before the whole request is read would end the connection. */
    if (!*request || *upload_size) {
        *request = server;
        *upload_size = 0;
        return MHD_YES;
    }
    struct http_peer *peer =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (!peer || list_is_empty(&peer->link))
        return MHD_NO;
    list_remove(&peer->link);
    list_append(&server->peers, &peer->link);
    return send_page(server, connection, &peer->scraper, method, path);
}

static void peer_free(struct http_peer *peer)
{
    scraper_fini(&peer->scraper);
    free(peer);
}

/* Closes and frees a peer that has not been handed to libmicrohttpd. */
static void peer_close(struct http_peer *peer)
{
    close(peer->fd);
    peer_free(peer);
}

static void on_connection(void *data, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode event)
{
    struct http_server *server = data;
    struct http_peer *peer = *context;
    if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
        if (peer) {
            list_remove(&peer->link);
            peer_free(peer);
        }
        return;
    }

    /* A connection that is not the arriving one gets no peer, and on_request then closes it. */
    int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    if (!server->arriving || server->arriving->fd != fd)
        return;
    *context = peer = server->arriving;
    server->arriving = NULL;
    list_append(&server->peers, &peer->link);
    /*
     * Evict the peer that has been idle longest. libmicrohttpd sees the stream end, and closes it.
     */
    if (list_length(&server->peers) > HTTP_MAX_CONNECTIONS)
        shutdown(CONTAINER_OF(list_shift(&server->peers), struct http_peer, link)->fd, SHUT_RDWR);
}

static void on_daemon_timer(uv_timer_t *timer);

static void run_daemon(struct http_server *server)
{
    MHD_run(server->daemon);
    /* Wait at least 1 ms: a timer of 0 that restarts itself would keep libuv from polling. */
    MHD_UNSIGNED_LONG_LONG timeout_ms;
    if (MHD_get_timeout(server->daemon, &timeout_ms) == MHD_YES)
        uv_timer_start(&server->daemon_timer, on_daemon_timer, MAX(timeout_ms, 1), 0);
    else
        uv_timer_stop(&server->daemon_timer);
}

static void on_daemon_timer(uv_timer_t *timer)
{
    run_daemon(timer->data);
}

static void on_daemon_ready(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
    run_daemon(poll->data);
}

static void start_serving(struct http_server *server, struct http_peer *peer)
{
    socklen_t size =
        peer->address.any.sa_family == AF_INET ? sizeof peer->address.v4 : sizeof peer->address.v6;
    server->arriving = peer;
    /* libmicrohttpd takes over the descriptor, even if this fails. */
    MHD_add_connection(server->daemon, peer->fd, &peer->address.any, size);
    run_daemon(server);
    if (server->arriving)
        peer_free(server->arriving);
    server->arriving = NULL;
}

static void server_unref(struct http_server *server)
{
    if (--server->refs == 0)
        free(server);
}

/* Looks up a peer's user. Runs on the thread pool. */
static void look_up_user(uv_work_t *work)
{
    struct http_server *server = work->data;
    scraper_look_up(&server->looked_up->scraper, server->looked_up->lookup);
}

static void on_looked_up(uv_work_t *work, int status);

static void look_up_next(struct http_server *server)
{
    if (server->looked_up || list_is_empty(&server->waiting))
        return;
    server->looked_up = CONTAINER_OF(list_shift(&server->waiting), struct http_peer, link);
    server->lookup.data = server;
    server->refs++;
    uv_queue_work(server->listen_poll.loop, &server->lookup, look_up_user, on_looked_up);
}

static void on_looked_up(uv_work_t *work, UNUSED int status)
{
    struct http_server *server = work->data;
    struct http_peer *peer = server->looked_up;
    server->looked_up = NULL;
    if (server->is_closed)
        peer_close(peer);
    else
        start_serving(server, peer);
    look_up_next(server);
    server_unref(server);
}

/* Serves a new connection, or queues it until its user has been looked up. Takes over `fd`. */
static void admit_connection(struct http_server *server, int fd, const union endpoint *address)
{
    struct http_peer *peer = malloc(sizeof *peer);
    if (!peer) {
        close(fd);
        return;
    }
    *peer = (struct http_peer){.fd = fd, .address = *address, .scraper.kind = SCRAPER_PUBLIC};
    if (!server->is_public)
        scraper_init(&peer->scraper, fd);
    if (peer->scraper.kind == SCRAPER_USER)
        peer->lookup = server->handlers.choose_lookup(peer->scraper.uid, server->handlers.data);
    if (peer->lookup == LOOK_UP_NOTHING) {
        start_serving(server, peer);
        return;
    }
    list_append(&server->waiting, &peer->link);
    if (list_length(&server->waiting) > HTTP_MAX_CONNECTIONS)
        peer_close(CONTAINER_OF(list_shift(&server->waiting), struct http_peer, link));
    look_up_next(server);
}

static void on_pause_over(uv_timer_t *timer);

static void on_listener_ready(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
    struct http_server *server = poll->data;
    union endpoint from = {0};
    socklen_t size = sizeof from;
    int fd = accept4(server->listen_fd, &from.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) {
        admit_connection(server, fd, &from);
    } else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
        uv_poll_stop(poll);
        uv_timer_start(&server->pause_timer, on_pause_over, ACCEPT_PAUSE_MS, 0);
    }
}

static void on_pause_over(uv_timer_t *timer)
{
    struct http_server *server = timer->data;
    uv_poll_start(&server->listen_poll, UV_READABLE, on_listener_ready);
}

static bool start_daemon(struct http_server *server, struct failure *failure)
{
    /* libmicrohttpd's own limit is doubled, for evicted connections that it has not closed yet. */
    server->daemon = MHD_start_daemon(MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET, 0, NULL, NULL,
                                      on_request, server, MHD_OPTION_NOTIFY_CONNECTION,
                                      on_connection, server, MHD_OPTION_CONNECTION_LIMIT,
                                      2U * HTTP_MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
                                      (unsigned)HTTP_IDLE_TIMEOUT_S, MHD_OPTION_END);
    return server->daemon || fail_errno(failure, "cannot start the HTTP server");
}

static bool watch_descriptor(struct http_server *server, uv_loop_t *loop, uv_poll_t *poll, int fd,
                             uv_poll_cb ready, struct failure *failure)
{
    int error = uv_poll_init(loop, poll, fd);
    if (!error) {
        poll->data = server;
        server->refs++;
        error = uv_poll_start(poll, UV_READABLE, ready);
    }
    return !error || fail(failure, SYSTEM, "cannot watch the HTTP server: %s", uv_strerror(error));
}

static bool join_loop(struct http_server *server, uv_loop_t *loop, struct failure *failure)
{
    uv_timer_init(loop, &server->pause_timer);
    uv_timer_init(loop, &server->daemon_timer);
    server->pause_timer.data = server;
    server->daemon_timer.data = server;
    server->refs = 2;

    int epoll_fd = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    return watch_descriptor(server, loop, &server->daemon_poll, epoll_fd, on_daemon_ready,
                            failure) &&
           watch_descriptor(server, loop, &server->listen_poll, server->listen_fd,
                            on_listener_ready, failure);
}

struct http_server *http_server_open(uv_loop_t *loop, const char *address,
                                     const struct http_handlers *handlers, struct failure *failure)
{
    struct http_server *server = calloc(1, sizeof *server);
    if (!server) {
        (void)fail_no_memory(failure);
        return NULL;
    }
    server->handlers = *handlers;
    list_init(&server->peers);
    list_init(&server->waiting);
    server->listen_fd = listener_open(address, server->address, failure);
    if (server->listen_fd < 0 || !start_daemon(server, failure) ||
        !join_loop(server, loop, failure)) {
        http_server_close(server);
        return NULL;
    }
    server->is_public = !listener_is_on_loopback(server->listen_fd);
    return server;
}

const char *http_server_address(const struct http_server *server)
{
    return server->address;
}

static void on_handle_closed(uv_handle_t *handle)
{
    server_unref(handle->data);
}

void http_server_close(struct http_server *server)
{
    if (!server)
        return;
    uv_handle_t *handles[] = {
        (uv_handle_t *)&server->listen_poll,
        (uv_handle_t *)&server->daemon_poll,
        (uv_handle_t *)&server->pause_timer,
        (uv_handle_t *)&server->daemon_timer,
    };
    for (size_t i = 0; i < LENGTH(handles); i++) {
        if (handles[i]->data)
            uv_close(handles[i], on_handle_closed);
    }
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    close_fd(&server->listen_fd);
    while (!list_is_empty(&server->waiting))
        peer_close(CONTAINER_OF(list_shift(&server->waiting), struct http_peer, link));
    server->is_closed = true;
    if (server->refs == 0)
        free(server);
}
