/*
 * Finds a free span of a given size quickly. Free spans are listed in bins by size class, eight
 * classes for each power of two, and a bitmap shows which bins are not empty.
 */
#pragma once

#include "client/lib/pool/pool_span.h"

#define POOL_BINS 256

/* A struct that is all zeros has empty bins. */
struct pool_bins {
    uint64_t occupied[POOL_BINS / 64];
    struct list lists[POOL_BINS]; /* each is valid only while its bit is set */
};

void pool_bins_insert(struct pool_bins *bins, struct pool_span *span);

/* Takes the span out of its bin, if it is in one. */
void pool_bins_remove(struct pool_bins *bins, struct pool_span *span);

/*
 * Finds a span of at most `most_bytes` that has room for the aligned block, trying the smallest
 * size class first. NULL if there is none.
 */
struct pool_span *pool_bins_find(struct pool_bins *bins, uint64_t size, uint64_t alignment,
                                 uint64_t most_bytes);
