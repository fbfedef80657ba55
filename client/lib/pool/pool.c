/*
 * Chooses where a block goes, and finds blocks.
 *
 * Each heap has three tiers of slabs, and a request is served only by the tier of its size, so a
 * small block never keeps a large slab from going back. The first two tiers split and coalesce
 * their slabs. In the last a slab holds one block, and once free serves a request of similar size.
 */
#include "client/lib/pool/pool.h"

#include <assert.h>
#include <stdlib.h>

#include "client/lib/pool/pool_arena.h"
#include "client/lib/pool/pool_split.h"
#include "proto/limits.h"

#define MIB (1ULL << 20)
#define SLAB_ALIGNMENT (64ULL << 10)

static_assert(POOL_MIN_ALIGNMENT == SPAN_UNIT_BYTES, "a block is a whole span");

/*
 * `page_shift` sizes the pages of a slab's index, so that few spans start in one page and a block
 * covers few words of the bitmap.
 */
static const struct {
    uint64_t most_block_bytes;
    uint64_t most_slab_bytes;
    unsigned page_shift;
} tiers[TIER_COUNT] = {
    [TIER_SMALL] = {1 * MIB, 32 * MIB, 12},
    [TIER_MEDIUM] = {16 * MIB, 64 * MIB, 18},
    [TIER_HUGE] = {UINT64_MAX, UINT64_MAX, 63},
};

/* ---- Placing a block ---- */

/* The bytes that the request needs of a slab, with the worst case of padding for alignment. */
static uint64_t request_footprint(const struct pool_request *request)
{
    return pool_cache_round(request->size) + MAX(request->alignment, SLAB_ALIGNMENT) -
           SLAB_ALIGNMENT;
}

static enum tier tier_of(const struct pool_request *request)
{
    enum tier tier = TIER_SMALL;
    while (request_footprint(request) > tiers[tier].most_block_bytes)
        tier++;
    return tier;
}

static struct pool_span *find_free_span(const struct pool_heap *heap,
                                        const struct pool_request *request)
{
    enum tier tier = tier_of(request);
    if (!heap->bins[tier])
        return NULL;
    uint64_t most_bytes = tiers[tier].most_slab_bytes;
    if (tier == TIER_HUGE)
        most_bytes = request_footprint(request) + request_footprint(request) / 2;
    return pool_bins_find(heap->bins[tier], pool_cache_round(request->size), request->alignment,
                          most_bytes);
}

static void heap_free_cached_spans(struct pool *pool, struct pool_heap *heap)
{
    for (size_t i = 0; i < CACHE_CLASSES; i++) {
        struct list *spans = &heap->cache.classes[i];
        while (!list_is_empty(spans))
            pool_span_make_free(pool, CONTAINER_OF(list_shift(spans), struct pool_span, link));
    }
}

/* Makes a span that is in no list the block for a request, and returns its address. */
static uint64_t span_make_live(struct pool *pool, struct pool_span *span,
                               const struct pool_request *request)
{
    span->state = SPAN_LIVE;
    span->lifetime.made_tick = lifetime_clock_advance(&pool->clock);
    span->padding = (uint32_t)(span->size - request->size);

    struct pool_arena *arena = span->arena;
    if (arena->live_blocks++ == 0) {
        pool->spare_slab_bytes -= arena->slab.size;
        arena->stale = false;
    }
    struct pool_stats *stats = &arena->heap->stats;
    stats->block_count++;
    stats->used_bytes += request->size;
    stats->peak_used_bytes = MAX(stats->peak_used_bytes, stats->used_bytes);
    return span->address;
}

static uint64_t span_allocate_block(struct pool *pool, struct pool_span *span,
                                    const struct pool_request *request)
{
    span = pool_span_carve(pool, span, pool_cache_round(request->size), request->alignment);
    return span_make_live(pool, span, request);
}

/* ---- The interface ---- */

struct pool *pool_new(void)
{
    struct pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    list_init(&pool->retired);
    list_init(&pool->sealed);
    for (size_t heap = 0; heap < POOL_HEAPS; heap++)
        pool_cache_init(&pool->heaps[heap].cache);
    return pool;
}

void pool_free(struct pool *pool)
{
    if (!pool)
        return;
    struct pool_slab slab;
    while (pool_take_any_slab(pool, &slab))
        continue;
    pool_span_free_records(pool);
    map_fini(&pool->arenas);
    for (size_t heap = 0; heap < POOL_HEAPS; heap++) {
        for (size_t tier = 0; tier < TIER_COUNT; tier++)
            free(pool->heaps[heap].bins[tier]);
    }
    free(pool);
}

enum pool_result pool_allocate(struct pool *pool, const struct pool_request *request,
                               uint64_t *address)
{
    struct pool_heap *heap = &pool->heaps[request->heap];
    struct pool_span *span = NULL;
    if (request->alignment == POOL_MIN_ALIGNMENT &&
        (span = pool_cache_take(&heap->cache, request->size))) {
        *address = span_make_live(pool, span, request);
        return POOL_OK;
    }
    span = find_free_span(heap, request);
    if (!span && tier_of(request) == TIER_SMALL) {
        heap_free_cached_spans(pool, heap);
        span = find_free_span(heap, request);
    }
    if (!span)
        return POOL_NEEDS_SLAB;
    if (!pool_span_reserve(pool))
        return POOL_NO_MEMORY;
    *address = span_allocate_block(pool, span, request);
    return POOL_OK;
}

void pool_plan_slab(const struct pool *pool, const struct pool_request *request,
                    uint64_t *preferred_bytes, uint64_t *least_bytes)
{
    enum tier tier = tier_of(request);
    *least_bytes = round_up(request_footprint(request), SLAB_UNIT_BYTES);
    *preferred_bytes = *least_bytes;
    if (tier == TIER_HUGE)
        return;
    /* Each slab doubles what the tier holds, so slabs become small again after trimming. */
    uint64_t held = round_up(pool->heaps[request->heap].tier_bytes[tier], SLAB_UNIT_BYTES);
    *preferred_bytes = MIN(held + *least_bytes, tiers[tier].most_slab_bytes);
}

bool pool_allocate_from_new_slab(struct pool *pool, const struct pool_request *request,
                                 const struct pool_slab *slab, uint64_t *address)
{
    uint64_t skipped = round_up(slab->address, request->alignment) - slab->address;
    if (skipped + pool_cache_round(request->size) > slab->size || !pool_span_reserve(pool))
        return false;
    enum tier tier = tier_of(request);
    while (slab->size > tiers[tier].most_slab_bytes)
        tier++;
    struct pool_arena *arena = pool_arena_add(pool, slab, tier, tiers[tier].page_shift);
    if (!arena)
        return false;
    *address = span_allocate_block(pool, arena->first, request);
    return true;
}

bool pool_find_block(const struct pool *pool, uint64_t address, struct pool_block *block)
{
    const struct pool_span *span = pool_arena_find_live_span(pool, address);
    if (!span || address - span->address >= pool_span_requested_bytes(span))
        return false;
    *block =
        (struct pool_block){span->address, pool_span_requested_bytes(span), span->arena->slab.heap};
    return true;
}

bool pool_share_block(struct pool *pool, uint64_t address, struct pool_slab *slab)
{
    struct pool_span *span = pool_arena_find_live_span(pool, address);
    if (!span || span->address != address)
        return false;
    span->is_shared = true;
    pool->has_shared_block = true;
    *slab = span->arena->slab;
    return true;
}

bool pool_block_is_shared(const struct pool *pool, uint64_t address, struct pool_slab *slab)
{
    const struct pool_span *span =
        pool->has_shared_block ? pool_arena_find_live_span(pool, address) : NULL;
    if (!span || span->address != address || !span->is_shared)
        return false;
    *slab = span->arena->slab;
    return true;
}

bool pool_covers(const struct pool *pool, uint64_t address)
{
    return pool_arena_find(pool, address) != NULL;
}

void pool_get_stats(const struct pool *pool, unsigned heap, struct pool_stats *stats)
{
    *stats = pool->heaps[heap].stats;
}
