/*
 * From any address in one slab to the span that holds it. The slab is cut into pages, each of
 * which names the lowest span that starts in it; a bitmap leads past those in which none does.
 */
#pragma once

#include "client/lib/pool/pool_span.h"

struct pool_index {
    uint64_t base;
    unsigned page_shift;
    struct span **lowest;
    uint64_t *occupied;
};

bool pool_index_init(struct pool_index *index, const struct pool_slab *slab, unsigned page_shift);
void pool_index_fini(struct pool_index *index);

void pool_index_add(struct pool_index *index, struct span *span);

/* While the span still knows its neighbours. A slab's first span is never removed. */
void pool_index_remove(struct pool_index *index, const struct span *span);

/* The address must be in the slab. */
struct span *pool_index_find(const struct pool_index *index, uint64_t address);
