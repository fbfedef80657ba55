/*
 * The part of the daemon's environment that its children get: what drivers and tools need, and what
 * the operator adds. A kernel on the CPU device can read all of its worker's.
 */
#pragma once

#include "daemon/config/config.h"

/* From now on `[daemon] environment` is read from `*config`, whatever that is then. Or NULL. */
void environment_follow(struct config *const *config);

/* An array for free, which ends with NULL. Its strings are those of `environ`. */
char **environment_for_child(struct failure *failure);
