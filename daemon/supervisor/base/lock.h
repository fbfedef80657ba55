/* A lock file that keeps a second daemon out. The kernel lets go of it when its holder dies. */
#pragma once

#include "proto/base/failure.h"

/*
 * Takes the lock, and returns its descriptor or -1. `kind` and `name` say what the lock guards, for
 * the error message.
 */
int lock_take(const char *path, const char *kind, const char *name, struct failure *failure);
