/* Finds a daemon's socket, and says what to do when there is none. */
#pragma once

#include <limits.h>

#include "proto/base/failure.h"

/*
 * Returns a socket that is connected to a daemon and fills `path`, or returns -1. `wanted` is the
 * socket_path of xpud_connect, and may be NULL.
 */
int discover_daemon(const char *wanted, char path[PATH_MAX], struct failure *failure);
