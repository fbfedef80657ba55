/*
 * Slabs leased from the daemon, and their mappings here. Device memory is mapped too, with no
 * access, so that nothing else in the process can have its addresses and a stray read faults.
 */
#pragma once

#include "client/lib/context.h"

/* The pool's heaps. */
enum heap {
    HEAP_SHARED_READ_ONLY = 0,
    HEAP_HOST = XPUD_MEMORY_HOST,
    HEAP_DEVICE = XPUD_MEMORY_DEVICE,
    HEAP_SHARED = XPUD_MEMORY_SHARED,
};

xpud_memory_kind heap_kind(unsigned heap);

/* These ask the daemon, and do not touch the pool. */
bool lease_slab(xpud_context *context, unsigned heap, uint64_t size, struct pool_slab *slab,
                struct failure *failure);
void lease_return(xpud_context *context, const struct pool_slab *slab);

void lease_unmap(const struct pool_slab *slab);
