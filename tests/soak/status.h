/* The daemon's own account of its clients, workers and memory. */
#pragma once

#include <sys/types.h>

#include "proto/base/failure.h"

#define MAX_WORKERS 256

/* Sums over all workers. */
struct status {
    size_t clients;
    uint64_t contexts;
    uint64_t leased_bytes;
    uint64_t pooled_bytes;
    uint64_t restarts;
    pid_t worker_pids[MAX_WORKERS]; /* of those that have a process */
    uint32_t worker_count;
};

bool status_read(const char *socket_path, struct status *status, struct failure *failure);

/* Kicks the client of that process. */
bool status_kick(const char *socket_path, pid_t pid, struct failure *failure);
