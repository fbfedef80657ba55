/*
 * Finds the span that holds an address, within one slab. The index divides the slab into pages and
 * stores the lowest span that starts in each. A bitmap skips the pages in which no span starts.
 */
#pragma once

#include "client/lib/pool/pool_span.h"

struct pool_index {
    uint64_t base;
    unsigned page_shift;
    struct pool_span **lowest;
    uint64_t *occupied;
};

bool pool_index_init(struct pool_index *index, uint64_t slab_address, uint64_t slab_size,
                     unsigned page_shift);
void pool_index_fini(struct pool_index *index);

void pool_index_add(struct pool_index *index, struct pool_span *span);

/*
 * Removes a span from the index. Call this before unlinking the span from its neighbours. A slab's
 * first span is never removed.
 */
void pool_index_remove(struct pool_index *index, const struct pool_span *span);

/* Returns the span that holds `address`, which must be in the slab. */
struct pool_span *pool_index_find(const struct pool_index *index, uint64_t address);
