/*
 * The part of the daemon's environment that its children get: what drivers and tools need, and what
 * the operator adds. A kernel on the CPU device can read all of its worker's.
 */
#pragma once

#include "daemon/config/config.h"

/*
 * Takes out of the daemon's own environment the libraries that `xpuctl exec` names for clients. A
 * worker that loaded xpud's driver would be a client of a daemon, perhaps its own. Call it before
 * any thread starts.
 */
bool environment_drop_client_libraries(struct failure *failure);

/* Makes later calls read `[daemon] environment` from the current `*config`. Accepts NULL. */
void environment_follow(struct config *const *config);

/* Returns a NULL-terminated array, which the caller frees. Its strings are those of `environ`. */
char **environment_for_child(struct failure *failure);
