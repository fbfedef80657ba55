/* The sockets that clients connect to. Each gives its clients a standing. */
#pragma once

#include "daemon/supervisor/clients/access.h"
#include "daemon/supervisor/clients/client.h"

struct acceptor_set {
    struct client_table *clients; /* gets the connections that are accepted */
    struct list all;
};

void acceptor_set_init(struct acceptor_set *set, struct client_table *clients);

/*
 * Adds one to the set. It uses `passed_fd` if that is not -1, or else makes a socket, which
 * replaces a stale socket but nothing else. Connections wait until acceptor_start_all.
 */
bool acceptor_open(struct acceptor_set *set, const char *path, int passed_fd,
                   enum standing standing, struct failure *failure);
void acceptor_start_all(struct acceptor_set *set);

/* Removes the sockets that it made. At one that was passed, clients wait for the next daemon. */
void acceptor_close_all(struct acceptor_set *set);
