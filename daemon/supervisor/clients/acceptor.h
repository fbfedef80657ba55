/* The sockets that clients connect to. Each gives its clients a standing. */
#pragma once

#include "daemon/supervisor/clients/access.h"

/*
 * Adds one to the server. It uses `passed_fd` if that is not -1, or else makes a socket, which
 * replaces a stale socket but nothing else. Connections wait until acceptor_start_all.
 */
bool acceptor_open(struct server *server, const char *path, int passed_fd, enum standing standing,
                   struct failure *failure);
void acceptor_start_all(struct server *server);

/* Removes the sockets that it made. At one that was passed, clients wait for the next daemon. */
void acceptor_close_all(struct server *server);
