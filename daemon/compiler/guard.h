/*
 * Runs work in a child process, and keeps it and all that it starts to a time and a memory limit.
 *
 * Memory is the private resident memory of those processes together, read from /proc. Resource
 * limits would count what CUDA and the sanitizers only reserve, hold for each process apart, and
 * show as a crash that cannot be told from any other.
 */
#pragma once

#include <stdint.h>

#include "proto/base/failure.h"

struct guard_limits {
    uint64_t time_ns;
    uint64_t memory_bytes;
    bool (*has_begun)(void); /* time counts only once this returns true; NULL is at once */
};

/*
 * True if `work` returned true. Otherwise the failure says which limit it hit, or how it died. No
 * process that it started is left. For a process with one thread and no other child; it leaves
 * SIGTERM, SIGINT and SIGHUP blocked, so that the caller can tidy up.
 */
bool guard_run(const struct guard_limits *limits, bool (*work)(void *data), void *data,
               struct failure *failure);
