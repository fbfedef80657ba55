#include "client/lib/pool/pool_arena.h"

#include <stdlib.h>

#include "client/lib/pool/pool.h"
#include "client/lib/pool/pool_split.h"

struct pool_arena *pool_arena_add(struct pool *pool, const struct pool_slab *slab, enum tier tier,
                                  unsigned page_shift)
{
    struct pool_heap *heap = &pool->heaps[slab->heap];
    if (!heap->bins[tier] && !(heap->bins[tier] = calloc(1, sizeof(struct pool_bins))))
        return NULL;
    struct pool_arena *arena = calloc(1, sizeof *arena);
    if (!arena)
        return NULL;
    if (!pool_index_init(&arena->index, slab->address, slab->size, page_shift) ||
        !map_insert(&pool->arenas, slab->address, arena)) {
        pool_index_fini(&arena->index);
        free(arena);
        return NULL;
    }
    arena->slab = *slab;
    arena->tier = tier;
    arena->heap = heap;
    arena->bins = heap->bins[tier];
    arena->heap->tier_bytes[tier] += slab->size;
    arena->heap->stats.slab_bytes += slab->size;
    arena->heap->stats.slab_count++;
    pool->spare_slab_bytes += slab->size;

    arena->first = pool_span_take(pool);
    *arena->first =
        (struct pool_span){.address = slab->address, .size = slab->size, .arena = arena};
    pool_index_add(&arena->index, arena->first);
    pool_span_add_to_bins(arena->first);
    return arena;
}

/* ---- Becoming empty ---- */

static void arena_free_cached_spans(struct pool *pool, struct pool_arena *arena)
{
    for (struct pool_span *span = arena->first; span; span = span->above) {
        if (span->state == SPAN_CACHED) {
            list_remove(&span->link);
            span = pool_span_make_free(pool, span);
        }
    }
}

/* Takes an empty slab out of use, so that it is returned and its abandoned spans with it. */
static void arena_abandon(struct pool_arena *arena)
{
    for (struct pool_span *span = arena->first; span; span = span->above) {
        if (span->state == SPAN_FREE)
            pool_span_remove_from_bins(span);
        span->state = SPAN_ABANDONED;
    }
    arena->heap->stats.empty_slab_bytes += arena->slab.size;
}

void pool_arena_note_empty(struct pool *pool, struct pool_arena *arena)
{
    arena_free_cached_spans(pool, arena);
    if (arena->has_abandoned_span)
        arena_abandon(arena);
}

/* ---- Removing ---- */

static void arena_remove(struct pool *pool, struct pool_arena *arena, struct pool_slab *slab)
{
    struct pool_stats *stats = &arena->heap->stats;
    for (struct pool_span *span = arena->first, *above; span; span = above) {
        above = span->above;
        if (span->state == SPAN_FREE) {
            pool_span_remove_from_bins(span);
        } else if (span->state == SPAN_CACHED) {
            list_remove(&span->link);
        } else if (span->state == SPAN_RETIRED) {
            stats->retired_bytes -= pool_span_requested_bytes(span);
            list_remove(&span->link);
        } else if (span->state == SPAN_LIVE) {
            stats->used_bytes -= pool_span_requested_bytes(span);
            stats->block_count--;
        }
        pool_span_recycle(pool, span);
    }
    *slab = arena->slab;
    if (arena->has_abandoned_span && pool_arena_is_empty(arena))
        stats->empty_slab_bytes -= slab->size;
    arena->heap->tier_bytes[arena->tier] -= slab->size;
    stats->slab_bytes -= slab->size;
    stats->slab_count--;
    if (arena->live_blocks == 0)
        pool->spare_slab_bytes -= slab->size;
    map_remove(&pool->arenas, slab->address);
    pool_index_fini(&arena->index);
    free(arena);
    if (pool->arenas.count == 0)
        pool_span_free_records(pool);
}

static bool take_empty_slab(struct pool *pool, bool only_stale, struct pool_slab *slab)
{
    struct pool_arena *largest = NULL;
    for (size_t i = 0; i < pool->arenas.count; i++) {
        struct pool_arena *arena = pool->arenas.entries[i].value;
        if (pool_arena_is_empty(arena) && (arena->stale || !only_stale) &&
            (!largest || arena->slab.size > largest->slab.size))
            largest = arena;
    }
    if (!largest)
        return false;
    arena_remove(pool, largest, slab);
    return true;
}

bool pool_take_empty_slab(struct pool *pool, struct pool_slab *slab)
{
    return take_empty_slab(pool, false, slab);
}

bool pool_take_stale_slab(struct pool *pool, struct pool_slab *slab)
{
    return take_empty_slab(pool, true, slab);
}

uint64_t pool_spare_bytes(const struct pool *pool)
{
    return pool->spare_slab_bytes;
}

void pool_mark_spare_slabs(struct pool *pool)
{
    for (size_t i = 0; i < pool->arenas.count; i++) {
        struct pool_arena *arena = pool->arenas.entries[i].value;
        arena->stale = arena->live_blocks == 0;
    }
}

bool pool_take_any_slab(struct pool *pool, struct pool_slab *slab)
{
    if (pool->arenas.count == 0)
        return false;
    arena_remove(pool, pool->arenas.entries[pool->arenas.count - 1].value, slab);
    return true;
}
