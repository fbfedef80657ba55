/* A pool's slabs: adding them, finding the one that holds an address, and giving up the empty. */
#pragma once

#include "client/lib/pool/pool_state.h"

/*
 * Adds a slab as one free span, whose record pool_span_reserve has made sure of. Its index has
 * pages of 2^page_shift bytes. Returns NULL if malloc fails.
 */
struct pool_arena *pool_arena_add(struct pool *pool, const struct pool_slab *slab, enum tier tier,
                                  unsigned page_shift);

/* Makes a slab whose last block has been released whole again, or else takes it out of use. */
void pool_arena_note_empty(struct pool *pool, struct pool_arena *arena);

/* These are inline because every free calls them. */

static inline bool pool_arena_is_empty(const struct pool_arena *arena)
{
    return arena->live_blocks == 0 && arena->retired_blocks == 0;
}

static inline struct pool_arena *pool_arena_find(const struct pool *pool, uint64_t address)
{
    struct pool_arena *arena = map_find_at_or_below(&pool->arenas, address);
    return arena && address - arena->slab.address < arena->slab.size ? arena : NULL;
}

static inline struct pool_span *pool_arena_find_live_span(const struct pool *pool, uint64_t address)
{
    struct pool_arena *arena = pool_arena_find(pool, address);
    struct pool_span *span = arena ? pool_index_find(&arena->index, address) : NULL;
    return span && span->state == SPAN_LIVE ? span : NULL;
}
