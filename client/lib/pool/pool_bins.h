/* Free spans by size class, eight classes to a power of two, with a bitmap of those in use. */
#pragma once

#include "client/lib/pool/pool_span.h"

#define POOL_BINS 256

/* Zeroed bins are empty. */
struct pool_bins {
    uint64_t occupied[POOL_BINS / 64];
    struct list lists[POOL_BINS]; /* each is valid only while its bit is set */
};

void pool_bins_insert(struct pool_bins *bins, struct span *span);

/* Harmless for a span that is in no list. */
void pool_bins_remove(struct pool_bins *bins, struct span *span);

/* A span of at most `most_bytes` with room for the aligned block, from the least class found. */
struct span *pool_bins_find(struct pool_bins *bins, uint64_t size, uint64_t alignment,
                            uint64_t most_bytes);
