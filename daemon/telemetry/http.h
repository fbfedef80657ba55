/* Serves GET and HEAD of /metrics and /healthz from a libuv loop. */
#pragma once

#include <stdio.h>
#include <uv.h>

#include "daemon/telemetry/scraper.h"
#include "proto/base/failure.h"

/* A connection past this limit evicts the one that has gone longest without a request. */
#define HTTP_MAX_CONNECTIONS 32
#define HTTP_IDLE_TIMEOUT_S 10

struct http_server;

/*
 * The server's callbacks. They run on the loop, `out` is in memory, and none may close the server.
 */
struct http_handlers {
    void (*write_metrics)(FILE *out, const struct scraper *scraper, void *data);
    /* Returns true for the status 200, and false for 503. */
    bool (*write_health)(FILE *out, const struct scraper *scraper, void *data);
    void *data;
    /* Says what to look up about a user before the user's connection is served. */
    enum scraper_lookup (*choose_lookup)(uid_t uid, void *data);
};

/*
 * `address` is HOST:PORT, where HOST is IPv4, [IPv6] or localhost, and port 0 picks a free one.
 * The code is EXISTS if the port is in use, and INVALID_ARGUMENT for a bad address. The handlers
 * are copied.
 */
struct http_server *http_server_open(uv_loop_t *loop, const char *address,
                                     const struct http_handlers *handlers, struct failure *failure);

/* The address that the server listens on, in numeric form and with the port that was picked. */
const char *http_server_address(const struct http_server *server);

/*
 * Stops the server, after which no handler runs. The loop must run once more to finish freeing it.
 * Accepts NULL.
 */
void http_server_close(struct http_server *server);
