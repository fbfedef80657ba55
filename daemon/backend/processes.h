/* The processes that use one device at one moment, as its driver lists them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/limits.h"

struct driver_process {
    uint32_t pid; /* in a PID namespace of the driver's choosing */
    bool has_memory;
    bool has_utilization;
    uint64_t memory_bytes;
    double utilization; /* 0 to 1, since the last reading */
};

struct driver_processes {
    size_t count;
    struct driver_process all[LIMIT_DEVICE_PROCESSES];
};
