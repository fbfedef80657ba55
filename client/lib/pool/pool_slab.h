/* The slabs that a pool is given, and what it counts for each heap of them. */
#pragma once

#include <stdint.h>

#define POOL_HEAPS 4

struct pool_slab {
    uint64_t address; /* a multiple of 64 KiB */
    uint64_t size;
    unsigned heap;
};

struct pool_stats {
    uint64_t slab_bytes;
    uint64_t slab_count;
    uint64_t used_bytes; /* as requested, of live blocks */
    uint64_t peak_used_bytes;
    uint64_t block_count;
    uint64_t retired_bytes;
    uint64_t empty_slab_bytes;
};
