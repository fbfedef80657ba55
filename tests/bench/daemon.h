/* The private xpud of the benchmark or the soak, which never outlives it. */
#pragma once

#include <sys/types.h>

#include "proto/base/failure.h"

/* Zeroed, it is not running. */
struct daemon {
    pid_t pid;
    char log[64];
};

/* Returns once it listens. Its state and its log go in the folder. */
bool daemon_start(struct daemon *daemon, const char *socket, const char *folder,
                  struct failure *failure);

/* False if it crashed, reported a failure or had to be killed. */
bool daemon_stop(struct daemon *daemon);

void daemon_show_log(const struct daemon *daemon);
