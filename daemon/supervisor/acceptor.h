/* The socket that clients connect to. */
#pragma once

#include "daemon/supervisor/server.h"

/* Replaces a stale socket, but nothing else. Connections wait until acceptor_start. */
struct acceptor *acceptor_open(struct server *server, const char *path, struct failure *failure);
void acceptor_start(struct acceptor *acceptor);

/* Removes the socket. */
void acceptor_close(struct acceptor *acceptor);
