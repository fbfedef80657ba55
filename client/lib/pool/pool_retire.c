/* The two steps of freeing a block: retiring it, and releasing it for reuse. */
#include "client/lib/pool/pool.h"
#include "client/lib/pool/pool_arena.h"
#include "client/lib/pool/pool_split.h"

/* Returns the span of the live block that starts at `address`, now retired; or else NULL. */
static struct pool_span *retire_span_at(struct pool *pool, uint64_t address)
{
    struct pool_span *span = pool_arena_find_live_span(pool, address);
    if (!span || span->address != address)
        return NULL;
    span->state = SPAN_RETIRED;
    span->arena->retired_blocks++;
    if (--span->arena->live_blocks == 0)
        pool->spare_slab_bytes += span->arena->slab.size;

    struct pool_stats *stats = &span->arena->heap->stats;
    stats->block_count--;
    stats->used_bytes -= pool_span_requested_bytes(span);
    stats->retired_bytes += pool_span_requested_bytes(span);
    return span;
}

static void span_release(struct pool *pool, struct pool_span *span)
{
    struct pool_arena *arena = span->arena;
    arena->heap->stats.retired_bytes -= pool_span_requested_bytes(span);
    arena->retired_blocks--;
    if (span->is_shared) {
        span->state = SPAN_ABANDONED;
        arena->has_abandoned_span = true;
    } else if (arena->tier != TIER_SMALL || !pool_cache_put(&arena->heap->cache, span)) {
        pool_span_make_free(pool, span);
    }
    if (pool_arena_is_empty(arena))
        pool_arena_note_empty(pool, arena);
}

bool pool_retire(struct pool *pool, uint64_t address)
{
    struct pool_span *span = retire_span_at(pool, address);
    if (!span)
        return false;
    span->lifetime.freed_tick = lifetime_clock_advance(&pool->clock);
    list_append(&pool->retired, &span->link);
    return true;
}

bool pool_release_now(struct pool *pool, uint64_t address)
{
    struct pool_span *span = retire_span_at(pool, address);
    if (span)
        span_release(pool, span);
    return span != NULL;
}

void pool_seal_batch(struct pool *pool)
{
    list_move_all(&pool->sealed, &pool->retired);
}

struct lifetime_clock *pool_clock(struct pool *pool)
{
    return &pool->clock;
}

bool pool_release_unused(struct pool *pool, lifetime_test_fn *is_unused, void *data)
{
    bool released = false;
    list_for_each (span, &pool->sealed, struct pool_span, link) {
        if (!is_unused(&span->lifetime, data))
            continue;
        list_remove(&span->link);
        span_release(pool, span);
        released = true;
    }
    return released;
}

void pool_release_batch(struct pool *pool)
{
    while (!list_is_empty(&pool->sealed))
        span_release(pool, CONTAINER_OF(list_shift(&pool->sealed), struct pool_span, link));
}
