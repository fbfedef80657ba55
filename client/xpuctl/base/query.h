/* Helpers for the commands that only send the daemon a request and print its reply. */
#pragma once

#include "client/link/link.h"
#include "client/xpuctl/base/options.h"
#include "client/xpuctl/output/report.h"

/*
 * Sends a request, and returns its reply, whose body is `expect`, or NULL on failure. Free the
 * reply with message_free.
 */
Xpud__Reply *query_ask(struct link *link, const Xpud__Request *request,
                       Xpud__Reply__BodyCase expect, struct failure *failure);

/* As query_ask, on a connection of its own to the daemon that the options name. */
Xpud__Reply *query_ask_once(const struct cli_options *options, const Xpud__Request *request,
                            Xpud__Reply__BodyCase expect, struct failure *failure);

/* Returns a reply that holds the daemon's status, or NULL. Free it with message_free. */
Xpud__Reply *query_get_status(struct link *link, struct failure *failure);

typedef bool query_status_fn(Xpud__Status *status, const char *socket_path, bool json,
                             struct failure *failure);

/* Asks for the daemon's status, and has `print` show it. */
enum exit_status query_status(const struct cli_options *options, query_status_fn *print);
