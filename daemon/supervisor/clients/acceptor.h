/* The sockets that clients connect to: one for the host, and one for containers. */
#pragma once

#include "daemon/supervisor/clients/access.h"
#include "daemon/supervisor/clients/client.h"

struct acceptor_set {
    struct client_table *clients; /* gets the connections that are accepted */
    struct list all;
};

void acceptor_set_init(struct acceptor_set *set, struct client_table *clients);

/*
 * Adds a listening socket to the set: `passed_fd` unless that is -1, or else a new socket at
 * `path`, where it replaces a stale socket but no other file. Connections wait until
 * acceptor_start_all.
 */
bool acceptor_open(struct acceptor_set *set, const char *path, int passed_fd,
                   enum socket_kind socket_kind, struct failure *failure);
void acceptor_start_all(struct acceptor_set *set);

/*
 * Closes all sockets, and removes those that the daemon made. At a socket that systemd passed,
 * clients wait for the next daemon.
 */
void acceptor_close_all(struct acceptor_set *set);
