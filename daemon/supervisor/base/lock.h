/* A lock file that keeps a second daemon out. The kernel lets go of it when its holder dies. */
#pragma once

#include "proto/base/failure.h"

/* Returns the descriptor to hold, or -1. `kind` and `name` say what it guards, for the message. */
int lock_take(const char *path, const char *kind, const char *name, struct failure *failure);
