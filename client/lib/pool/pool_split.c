#include "client/lib/pool/pool_split.h"

#include <stdlib.h>

#define CHUNK_SPANS 128

/* Span records are allocated many at a time. */
struct pool_span_chunk {
    struct pool_span spans[CHUNK_SPANS];
    struct pool_span_chunk *next;
};

/* ---- Span records ---- */

void pool_span_recycle(struct pool *pool, struct pool_span *span)
{
    span->above = pool->unused_spans;
    pool->unused_spans = span;
    pool->unused_span_count++;
}

struct pool_span *pool_span_take(struct pool *pool)
{
    struct pool_span *span = pool->unused_spans;
    pool->unused_spans = span->above;
    pool->unused_span_count--;
    return span;
}

bool pool_span_reserve(struct pool *pool)
{
    if (pool->unused_span_count >= 3)
        return true;
    struct pool_span_chunk *chunk = malloc(sizeof *chunk);
    if (!chunk)
        return false;
    chunk->next = pool->chunks;
    pool->chunks = chunk;
    for (size_t i = CHUNK_SPANS; i > 0; i--)
        pool_span_recycle(pool, &chunk->spans[i - 1]);
    return true;
}

void pool_span_free_records(struct pool *pool)
{
    while (pool->chunks) {
        struct pool_span_chunk *chunk = pool->chunks;
        pool->chunks = chunk->next;
        free(chunk);
    }
    pool->unused_spans = NULL;
    pool->unused_span_count = 0;
}

/* ---- Splitting and coalescing ---- */

static bool is_whole_slab(const struct pool_span *span)
{
    return !span->below && !span->above;
}

/* Leaves `size` bytes in the span, and returns the rest as a free span that is in no bin. */
static struct pool_span *span_split(struct pool *pool, struct pool_span *span, uint64_t size)
{
    struct pool_span *rest = pool_span_take(pool);
    *rest = (struct pool_span){.address = span->address + size,
                               .size = span->size - size,
                               .below = span,
                               .above = span->above,
                               .arena = span->arena};
    list_init(&rest->link);
    if (rest->above)
        rest->above->below = rest;
    span->above = rest;
    span->size = size;
    pool_index_add(&span->arena->index, rest);
    return rest;
}

static void span_merge_with_above(struct pool *pool, struct pool_span *span)
{
    struct pool_span *above = span->above;
    pool_index_remove(&span->arena->index, above);
    span->size += above->size;
    span->above = above->above;
    if (span->above)
        span->above->below = span;
    pool_span_recycle(pool, above);
}

void pool_span_add_to_bins(struct pool_span *span)
{
    struct pool_arena *arena = span->arena;
    if (is_whole_slab(span))
        arena->heap->stats.empty_slab_bytes += span->size;
    else if (arena->tier == TIER_HUGE)
        return;
    pool_bins_insert(arena->bins, span);
}

void pool_span_remove_from_bins(struct pool_span *span)
{
    if (is_whole_slab(span))
        span->arena->heap->stats.empty_slab_bytes -= span->size;
    pool_bins_remove(span->arena->bins, span);
}

struct pool_span *pool_span_carve(struct pool *pool, struct pool_span *span, uint64_t size,
                                  uint64_t alignment)
{
    uint64_t address = round_up(span->address, alignment);
    pool_span_remove_from_bins(span);
    if (address > span->address) {
        span = span_split(pool, span, address - span->address);
        pool_span_add_to_bins(span->below);
    }
    if (span->size > size)
        pool_span_add_to_bins(span_split(pool, span, size));
    return span;
}

struct pool_span *pool_span_make_free(struct pool *pool, struct pool_span *span)
{
    span->state = SPAN_FREE;
    if (span->above && span->above->state == SPAN_FREE) {
        pool_span_remove_from_bins(span->above);
        span_merge_with_above(pool, span);
    }
    if (span->below && span->below->state == SPAN_FREE) {
        span = span->below;
        pool_span_remove_from_bins(span);
        span_merge_with_above(pool, span);
    }
    pool_span_add_to_bins(span);
    return span;
}
