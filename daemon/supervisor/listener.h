/* The socket that clients connect to. */
#pragma once

#include "daemon/supervisor/server.h"

/* Replaces a stale socket, but nothing else. Connections wait until listener_start. */
struct listener *listener_open(struct server *server, const char *path, struct failure *failure);
void listener_start(struct listener *listener);

/* Removes the socket. */
void listener_close(struct listener *listener);
