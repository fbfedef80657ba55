/* The benchmark's own xpud, which never outlives it. */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "proto/failure.h"

/* Zeroed, it is not running. */
struct daemon {
    pid_t pid;
    char log[PATH_MAX];
};

/* Returns once it listens. Its state and its log go in `folder`. Call it before any thread starts.
 */
bool daemon_start(struct daemon *daemon, const char *socket, const char *folder,
                  struct failure *failure);
void daemon_stop(struct daemon *daemon);

/* Copies the log to standard error, to explain a failure. */
void daemon_show_log(const struct daemon *daemon);
