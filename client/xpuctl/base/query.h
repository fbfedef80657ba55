/* What the commands that only ask the daemon something have in common. */
#pragma once

#include "client/link/link.h"
#include "client/xpuctl/base/options.h"
#include "client/xpuctl/output/report.h"

/* The reply, whose body is of that case, is for message_free. NULL on failure. */
Xpud__Reply *query_ask(struct link *link, const Xpud__Request *request,
                       Xpud__Reply__BodyCase expect, struct failure *failure);

/* The reply, which has a status, is for message_free. */
Xpud__Reply *query_get_status(struct link *link, struct failure *failure);

typedef bool query_status_fn(Xpud__Status *status, const char *socket_path, bool json,
                             struct failure *failure);

/* Asks for the daemon's status, and has `print` show it. */
enum exit_status query_status(const struct cli_options *options, query_status_fn *print);
