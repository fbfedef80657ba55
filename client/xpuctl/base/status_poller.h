/*
 * Asks for the daemon's status on a thread, so that a daemon that is stopped holds up neither the
 * keyboard nor a deadline. It keeps its connection, and after a failure makes a new one.
 */
#pragma once

#include <limits.h>

#include "proto/base/failure.h"

struct status_poller;

struct polled_status {
    Xpud__Reply *reply; /* holds the status; free it with message_free */
    char socket_path[PATH_MAX];
};

/* Creates a poller. `socket_path` is as for xpud_connect, and must last as long as the program. */
struct status_poller *status_poller_new(const char *socket_path, struct failure *failure);

/*
 * Frees a poller, unless its thread still waits for the daemon: then it stays until xpuctl exits.
 */
void status_poller_free(struct status_poller *poller);

/*
 * Starts a request for the status; only one may be open at a time. status_poller_fd becomes
 * readable when the request has ended.
 */
bool status_poller_ask(struct status_poller *poller, struct failure *failure);
int status_poller_fd(const struct status_poller *poller);

/* Waits for the open request to end, and hands over its result. */
bool status_poller_take(struct status_poller *poller, struct polled_status *polled,
                        struct failure *failure);
