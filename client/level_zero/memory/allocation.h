/* The record of each block that the program has allocated, or opened by an IPC handle. */
#pragma once

#include "client/level_zero/context/context.h"

struct allocation {
    char *base;
    size_t size;
    ze_memory_type_t type;
    uint64_t id;
    bool has_device; /* false for host memory, and for shared memory that named no device */
};

/*
 * Copies out the record of the context's allocation that `pointer`, which may be any address, lies
 * in. Returns false if there is none. It takes logarithmic time, and never asks the daemon.
 */
bool allocation_find(ze_context_handle_t context, const void *pointer, struct allocation *found);
