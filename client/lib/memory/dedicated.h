/*
 * Blocks that have a slab to themselves, outside the pool, because other processes may hold it too:
 * publishable blocks and opened named buffers. The context's lock is held in each of these.
 */
#pragma once

#include "client/lib/context/context.h"

/* False when out of memory. */
bool buffer_add(xpud_context *context, const struct pool_slab *slab, uint64_t size);

bool buffer_find_block(const xpud_context *context, uint64_t address, struct pool_block *block);

/* Whether the address is in the slab of such a block, live or freed. */
bool buffer_covers(const xpud_context *context, uint64_t address);

/* False unless such a block starts at the address. */
bool buffer_retire(xpud_context *context, uint64_t address);

/* For a context that is closing. */
void buffer_unmap_all(xpud_context *context);
