/* The memory that one of the driver's threads lends to the work-groups that it runs. */
#pragma once

#include <stdbool.h>

#include "daemon/cpu_code/kernel_code.h"
#include "daemon/cpu_driver/group/print.h"
#include "proto/limits.h"

/* A kernel's parameters, with that of its module's state. */
#define LAUNCH_MAX_ARGUMENTS (LIMIT_ARGS + 1)

struct group_memory {
    struct group_context context;
    void *arguments[LAUNCH_MAX_ARGUMENTS];    /* for the context */
    void *local_blocks[LAUNCH_MAX_ARGUMENTS]; /* the values of those that are local memory */
    const char *values;                       /* the launch's copies of the other arguments */
    size_t value_bytes;
    const char *stack_top; /* above the frames of the running kernel */

    size_t local_bytes;
    struct item_memory *items;
    struct print_buffer printed;
};

/*
 * Sets the context's pointers. The local memory has room to align each argument's block as well.
 * NULL when out of memory. It lasts as long as the process.
 */
struct group_memory *group_memory_new(size_t local_bytes);
