/*
 * Environment variables that size the device, or make it behave like a particular GPU, for tests of
 * whatever runs above the driver. docs/development.md lists them. zeInit reads them once.
 */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "proto/base/failure.h"

/* How zeMemAllocHost can be told to use the caller's own mapping. */
enum host_import {
    HOST_IMPORT_EXTENSION,
    HOST_IMPORT_FLAG,
    HOST_IMPORT_NONE,
};

struct knobs {
    uint64_t timestamp_bits;
    uint64_t timer_hz;
    uint64_t tick_offset;
    uint64_t discrete;
    uint64_t places_memory; /* if discrete: see daemon/backend/placement_extension.h */
    uint64_t memory_bytes;  /* 0: as much as the host can spare */
    uint64_t threads;       /* 0: one for each processor */
    uint64_t max_fill_pattern;
    uint64_t lose_device_after;
    enum host_import host_import;
    bool sysman;
    char sensor_root[PATH_MAX]; /* the folder that holds proc and sys; empty for the real ones */
};

extern struct knobs knobs;

/* Fails, naming the variable, on a value that makes no sense. */
bool knobs_read(struct failure *failure);
