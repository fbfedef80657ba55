/* The memory that one of the driver's threads lends to the work-groups that it runs. */
#pragma once

#include <stdbool.h>

#include "daemon/cpu_code/kernel_code.h"
#include "daemon/cpu_driver/group/print.h"
#include "proto/limits.h"

/* A kernel's parameters, with that of its module's state. */
#define LAUNCH_MAX_ARGUMENTS (LIMIT_ARGS + 1)

/* About a core's own cache. It is fixed, because the cores of one processor may differ. */
#define GROUP_LOCAL_BYTES (1U << 20)

struct group_memory {
    struct group_context context;
    void *arguments[LAUNCH_MAX_ARGUMENTS];    /* for the context */
    void *local_blocks[LAUNCH_MAX_ARGUMENTS]; /* the values of those that are local memory */
    const char *values;                       /* the launch's copies of the other arguments */
    size_t value_bytes;
    const char *stack_top; /* above the frames of the running kernel */

    struct item_memory *items;
    struct print_buffer printed;
};

/* Sets the context's pointers. NULL when out of memory. It lasts as long as the process. */
struct group_memory *group_memory_new(void);
