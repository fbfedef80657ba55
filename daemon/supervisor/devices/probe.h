/* Finds the devices at start-up, with one monitor process for each driver. */
#pragma once

#include "daemon/supervisor/server.h"

/* Calls `done` once server->devices and server->missing_drivers are complete. */
bool probe_start_all(struct server *server, void (*done)(struct server *server),
                     struct failure *failure);

void probe_cancel_all(struct server *server);
