/* Finds a daemon's socket, and says what to do when there is none. */
#pragma once

#include <limits.h>

#include "proto/base/failure.h"

/* Returns a connected socket and its path, or -1. `wanted` is as for xpud_connect. */
int discover_daemon(const char *wanted, char path[PATH_MAX], struct failure *failure);
