/* Serves GET and HEAD of /metrics and /healthz from a libuv loop. */
#pragma once

#include <stdio.h>
#include <uv.h>

#include "daemon/telemetry/scraper.h"
#include "proto/base/failure.h"

/* One more than this closes the connection that has gone longest without a request. */
#define HTTP_MAX_CONNECTIONS 32
#define HTTP_IDLE_TIMEOUT_S 10

struct http_server;

/* They run on the loop and write to memory. They must not close the server. */
struct http_handlers {
    void (*write_metrics)(FILE *out, const struct scraper *scraper, void *data);
    /* True is 200, false is 503. */
    bool (*write_health)(FILE *out, const struct scraper *scraper, void *data);
    void *data;
    /* What must be known of a user before its connection is served. */
    enum scraper_lookup (*choose_lookup)(uid_t uid, void *data);
};

/*
 * `address` is HOST:PORT, where HOST is IPv4, [IPv6] or localhost, and port 0 picks a free one.
 * The code is EXISTS if the port is in use, and INVALID_ARGUMENT for a bad address. The handlers
 * are copied.
 */
struct http_server *http_server_open(uv_loop_t *loop, const char *address,
                                     const struct http_handlers *handlers, struct failure *failure);

/* In numbers, with the port that was picked. */
const char *http_server_address(const struct http_server *server);

/* Accepts NULL. No handler runs after it. The loop must run once more to finish freeing it. */
void http_server_close(struct http_server *server);
