/*
 * The control socket to the daemon: finding it, saying hello, and requests with their replies.
 * Any number of threads may have a request open at once.
 */
#pragma once

#include "proto/base/failure.h"

struct link;

/*
 * Connects to a daemon as xpud_connect does; `socket_path` may be NULL. A NO_DAEMON failure says
 * what was tried and what to do.
 */
struct link *link_open(const char *socket_path, struct failure *failure);
void link_close(struct link *link);

const char *link_socket_path(const struct link *link);

/* Fails if this process inherited the link by fork(). */
bool link_check_owner(const struct link *link, struct failure *failure);

/*
 * Also fails if the daemon has gone, or has ended the connection, and then gives the daemon's
 * reason. Leaves `failure` alone otherwise. Makes a system call.
 */
bool link_check_connected(struct link *link, struct failure *failure);

/* Fails only if the daemon has ended the connection with a reason, as for a kick. */
bool link_check_not_dropped(struct link *link, struct failure *failure);

struct link_call {
    Xpud__Request request;
    const int *send_fd; /* or NULL */
    Xpud__Reply__BodyCase expect;
    Xpud__Reply *reply;  /* set on success, and also for a refusal */
    int reply_fd;        /* or -1 */
    int second_reply_fd; /* or -1 */
};

/* Sends `call->request` and waits. A refusal is a failure. Always follow with link_call_fini. */
bool link_call(struct link *link, struct link_call *call, struct failure *failure);
void link_call_fini(struct link_call *call);

/* Does link_open and link_call in one round trip. Always follow with link_call_fini. */
struct link *link_open_and_call(const char *socket_path, struct link_call *call,
                                struct failure *failure);

/* Does link_call and link_call_fini, for a request whose reply has no body. */
bool link_tell(struct link *link, const Xpud__Request *request, struct failure *failure);
