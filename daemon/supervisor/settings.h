/* Reads the configuration and applies it, at start-up and again on SIGHUP. */
#pragma once

#include "daemon/config/config.h"
#include "daemon/supervisor/server.h"

/* A default file that does not exist gives the defaults. It may block. */
struct config *settings_read(const struct options *options, struct failure *failure);

/*
 * Gives the open store its retention, and sets up the sandbox. Fails only if the configuration
 * requires a sandbox and there can be none.
 */
bool settings_apply_at_start(struct server *server, struct failure *failure);

/* How `reload_problem` of the server begins. */
#define RELOAD_FAILED "the reload failed, so the old configuration is still in use"

/* In the background. A bad file changes nothing, and is a problem until a reload succeeds. */
void settings_reload(struct server *server);
