/*
 * The supervisor: one libuv loop that knows who the clients are and what they hold. It loads no
 * driver and no compiler, and after start-up it never waits for a device, a child or the disk.
 * Everything in this folder and below runs on the loop's thread, unless it says otherwise.
 *
 * The server is the top layer: it joins the others, starts them and stops them, and only main.c
 * includes it. model/model.h shows the objects, and docs/architecture.md lists the layers.
 */
#pragma once

#include "daemon/supervisor/options.h"

/* Serves until SIGTERM or SIGINT. Returns false if the daemon could not start. */
bool server_run(const struct options *options, struct failure *failure);
