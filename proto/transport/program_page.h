/*
 * The page that a CUDA program shares with the daemon, for each device that it uses. The program
 * makes it and adds to its counts, and the daemon takes them out, leaving zero. So the counts of a
 * killed program are exact, and those made while no daemon ran wait for the next.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "proto/limits.h"

/* The entry that stands for every kernel that has no name, or no room for an entry of its own. */
#define PROGRAM_OTHER_KERNELS 0

/* In the message TimedKernels: a grid's three sizes in groups, and then a group's. */
#define PROGRAM_SHAPE_VALUES 6

/* In `suspension`: the program is to move its memory to the host. */
#define PROGRAM_SUSPEND 1U

struct program_page {
    /* The daemon writes these, and never reads them. */
    _Atomic uint32_t is_dismissed;  /* it was kicked, and may neither launch nor allocate */
    _Atomic uint64_t suspension;    /* an order: the program acts once on each new value */
    _Atomic uint64_t time_until_ns; /* it times each kernel until then, by the Unix clock */

    _Atomic uint64_t busy_ns;
    _Atomic uint64_t graph_launches;
    _Atomic uint32_t kernel_count; /* raised after the name is written */
    _Atomic uint32_t last_kernel;
    _Atomic uint64_t launches[LIMIT_PROGRAM_KERNELS];
    char names[LIMIT_PROGRAM_KERNELS][LIMIT_READABLE_NAME_BYTES + 1];
};
