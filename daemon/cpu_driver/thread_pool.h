/*
 * The threads that run the device's commands, and the memory that each lends to the work-groups
 * that it runs. They start with the driver and last as long as the process.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "proto/base/failure.h"

struct thread_pool_size {
    unsigned threads;
    size_t local_bytes; /* the most that a launch may ask for */
    uint32_t print_bytes;
};

/* A kernel's parameters and local variables together. */
#define LAUNCH_MAX_ARGUMENTS 4096

/* One thread's own. */
struct thread_memory {
    char *local; /* `local_bytes`, and room to align each argument's block */
    char *print_buffer;
    void *arguments[LAUNCH_MAX_ARGUMENTS];    /* for the work_group_fn */
    void *local_blocks[LAUNCH_MAX_ARGUMENTS]; /* the values of those that are local memory */
};

/* Fixed once thread_pool_start has been called. */
extern struct thread_pool_size thread_pool;

/* Once a process. Each thread calls `run` with its struct thread_memory. */
bool thread_pool_start(struct thread_pool_size size, void *(*run)(void *memory),
                       struct failure *failure);
