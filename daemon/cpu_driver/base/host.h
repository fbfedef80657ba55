/* The figures of the machine that the device reports as its own. zeInit reads them once. */
#pragma once

#include <stdint.h>

struct host_figures {
    unsigned threads;
    uint64_t memory_bytes;
    uint64_t max_allocation_bytes;
    uint64_t cache_bytes; /* of the last level; 0 if unknown */
};

extern struct host_figures host;

/* Follows knobs_read. */
void host_read(void);
