/*
 * Each heap has three tiers of slabs, and a request is served only by the tier of its size, so a
 * small block never keeps a large slab from going back. The first two tiers split and coalesce
 * their slabs. In the last a slab holds one block, and once free serves a request of similar size.
 */
#include "client/lib/pool/pool.h"

#include <assert.h>
#include <stdlib.h>

#include "client/lib/pool/pool_bins.h"
#include "client/lib/pool/pool_cache.h"
#include "client/lib/pool/pool_index.h"
#include "proto/base/map.h"
#include "proto/limits.h"

#define MIB (1ULL << 20)
#define SLAB_ALIGNMENT (64ULL << 10)
#define CHUNK_SPANS 128

static_assert(POOL_MIN_ALIGNMENT == SPAN_UNIT_BYTES, "a block is a whole span");

enum tier {
    TIER_SMALL,
    TIER_MEDIUM,
    TIER_HUGE,
    TIER_COUNT,
};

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

struct pool_heap {
    struct pool_stats stats;
    uint64_t tier_bytes[TIER_COUNT];
    struct pool_bins *bins[TIER_COUNT]; /* each is made with its tier's first slab */
    struct pool_cache cache;            /* of the small tier; it has no span of an empty slab */
};

/* One slab of the pool, with the records of its spans. */
struct pool_arena {
    struct pool_slab slab;
    struct pool_index index;
    struct pool_heap *heap;
    struct pool_bins *bins;
    enum tier tier;
    struct pool_span *first;
    size_t live_blocks;
    size_t retired_blocks;
    bool has_abandoned_span;
    bool stale; /* it has had no live block since pool_mark_spare_slabs */
};

/* Span records are allocated many at a time. */
struct pool_span_chunk {
    struct pool_span spans[CHUNK_SPANS];
    struct pool_span_chunk *next;
};

struct pool {
    struct map arenas; /* by address */
    struct list retired;
    struct list sealed;
    struct lifetime_clock clock;
    struct pool_span *unused_spans; /* records to reuse, chained by `above` */
    size_t unused_span_count;
    uint64_t spare_slab_bytes;
    bool has_shared_block; /* or once had; other programs are spared a lookup at each free */
    struct pool_span_chunk *chunks;
    struct pool_heap heaps[POOL_HEAPS];
};

/* ---- Span records ---- */

static void span_record_recycle(struct pool *pool, struct pool_span *span)
{
    span->above = pool->unused_spans;
    pool->unused_spans = span;
    pool->unused_span_count++;
}

static struct pool_span *span_record_take(struct pool *pool)
{
    struct pool_span *span = pool->unused_spans;
    pool->unused_spans = span->above;
    pool->unused_span_count--;
    return span;
}

/*
 * Makes sure of the three records that one allocation may need: a new slab's span, and a free piece
 * on either side of the block.
 */
static bool span_records_reserve(struct pool *pool)
{
    if (pool->unused_span_count >= 3)
        return true;
    struct pool_span_chunk *chunk = malloc(sizeof *chunk);
    if (!chunk)
        return false;
    chunk->next = pool->chunks;
    pool->chunks = chunk;
    for (size_t i = CHUNK_SPANS; i > 0; i--)
        span_record_recycle(pool, &chunk->spans[i - 1]);
    return true;
}

static void free_chunks(struct pool *pool)
{
    while (pool->chunks) {
        struct pool_span_chunk *chunk = pool->chunks;
        pool->chunks = chunk->next;
        free(chunk);
    }
    pool->unused_spans = NULL;
    pool->unused_span_count = 0;
}

static uint64_t requested_bytes(const struct pool_span *span)
{
    return span->size - span->padding;
}

static bool is_whole_slab(const struct pool_span *span)
{
    return !span->below && !span->above;
}

/* ---- Splitting and coalescing ---- */

/* Leaves `size` bytes in the span, and returns the rest as a free span that is in no bin. */
static struct pool_span *span_split(struct pool *pool, struct pool_span *span, uint64_t size)
{
    struct pool_span *rest = span_record_take(pool);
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
    span_record_recycle(pool, above);
}

/* Makes a free span available, unless it is the unused end of a slab of the huge tier. */
static void span_add_to_bins(struct pool_span *span)
{
    struct pool_arena *arena = span->arena;
    if (is_whole_slab(span))
        arena->heap->stats.empty_slab_bytes += span->size;
    else if (arena->tier == TIER_HUGE)
        return;
    pool_bins_insert(arena->bins, span);
}

static void span_remove_from_bins(struct pool_span *span)
{
    if (is_whole_slab(span))
        span->arena->heap->stats.empty_slab_bytes -= span->size;
    pool_bins_remove(span->arena->bins, span);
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
    uint64_t size = pool_cache_round(request->size);
    uint64_t address = round_up(span->address, request->alignment);
    span_remove_from_bins(span);
    if (address > span->address) {
        span = span_split(pool, span, address - span->address);
        span_add_to_bins(span->below);
    }
    if (span->size > size)
        span_add_to_bins(span_split(pool, span, size));
    return span_make_live(pool, span, request);
}

/* Returns the free span that this one is now a part of. */
static struct pool_span *span_make_free(struct pool *pool, struct pool_span *span)
{
    span->state = SPAN_FREE;
    if (span->above && span->above->state == SPAN_FREE) {
        span_remove_from_bins(span->above);
        span_merge_with_above(pool, span);
    }
    if (span->below && span->below->state == SPAN_FREE) {
        span = span->below;
        span_remove_from_bins(span);
        span_merge_with_above(pool, span);
    }
    span_add_to_bins(span);
    return span;
}

static void heap_free_cached_spans(struct pool *pool, struct pool_heap *heap)
{
    for (size_t i = 0; i < CACHE_CLASSES; i++) {
        struct list *spans = &heap->cache.classes[i];
        while (!list_is_empty(spans))
            span_make_free(pool, CONTAINER_OF(list_shift(spans), struct pool_span, link));
    }
}

static void arena_free_cached_spans(struct pool *pool, struct pool_arena *arena)
{
    for (struct pool_span *span = arena->first; span; span = span->above) {
        if (span->state == SPAN_CACHED) {
            list_remove(&span->link);
            span = span_make_free(pool, span);
        }
    }
}

static bool arena_is_empty(const struct pool_arena *arena)
{
    return arena->live_blocks == 0 && arena->retired_blocks == 0;
}

/* Takes an empty slab out of use, so that it is returned and its abandoned spans with it. */
static void arena_abandon(struct pool_arena *arena)
{
    for (struct pool_span *span = arena->first; span; span = span->above) {
        if (span->state == SPAN_FREE)
            span_remove_from_bins(span);
        span->state = SPAN_ABANDONED;
    }
    arena->heap->stats.empty_slab_bytes += arena->slab.size;
}

static void span_release(struct pool *pool, struct pool_span *span)
{
    struct pool_arena *arena = span->arena;
    arena->heap->stats.retired_bytes -= requested_bytes(span);
    arena->retired_blocks--;
    if (span->is_shared) {
        span->state = SPAN_ABANDONED;
        arena->has_abandoned_span = true;
    } else if (arena->tier != TIER_SMALL || !pool_cache_put(&arena->heap->cache, span)) {
        span_make_free(pool, span);
    }
    if (!arena_is_empty(arena))
        return;
    arena_free_cached_spans(pool, arena);
    if (arena->has_abandoned_span)
        arena_abandon(arena);
}

/* ---- Slabs ---- */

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

static struct pool_arena *add_arena(struct pool *pool, const struct pool_slab *slab, enum tier tier)
{
    struct pool_heap *heap = &pool->heaps[slab->heap];
    if (!heap->bins[tier] && !(heap->bins[tier] = calloc(1, sizeof(struct pool_bins))))
        return NULL;
    struct pool_arena *arena = calloc(1, sizeof *arena);
    if (!arena)
        return NULL;
    if (!pool_index_init(&arena->index, slab->address, slab->size, tiers[tier].page_shift) ||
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

    arena->first = span_record_take(pool);
    *arena->first =
        (struct pool_span){.address = slab->address, .size = slab->size, .arena = arena};
    pool_index_add(&arena->index, arena->first);
    span_add_to_bins(arena->first);
    return arena;
}

static void remove_arena(struct pool *pool, struct pool_arena *arena, struct pool_slab *slab)
{
    struct pool_stats *stats = &arena->heap->stats;
    for (struct pool_span *span = arena->first, *above; span; span = above) {
        above = span->above;
        if (span->state == SPAN_FREE) {
            span_remove_from_bins(span);
        } else if (span->state == SPAN_CACHED) {
            list_remove(&span->link);
        } else if (span->state == SPAN_RETIRED) {
            stats->retired_bytes -= requested_bytes(span);
            list_remove(&span->link);
        } else if (span->state == SPAN_LIVE) {
            stats->used_bytes -= requested_bytes(span);
            stats->block_count--;
        }
        span_record_recycle(pool, span);
    }
    *slab = arena->slab;
    if (arena->has_abandoned_span && arena_is_empty(arena))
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
        free_chunks(pool);
}

static struct pool_arena *find_arena(const struct pool *pool, uint64_t address)
{
    struct pool_arena *arena = map_find_at_or_below(&pool->arenas, address);
    return arena && address - arena->slab.address < arena->slab.size ? arena : NULL;
}

static struct pool_span *find_live_span(const struct pool *pool, uint64_t address)
{
    struct pool_arena *arena = find_arena(pool, address);
    struct pool_span *span = arena ? pool_index_find(&arena->index, address) : NULL;
    return span && span->state == SPAN_LIVE ? span : NULL;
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
    free_chunks(pool);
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
    if (!span_records_reserve(pool))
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
    if (skipped + pool_cache_round(request->size) > slab->size || !span_records_reserve(pool))
        return false;
    enum tier tier = tier_of(request);
    while (slab->size > tiers[tier].most_slab_bytes)
        tier++;
    struct pool_arena *arena = add_arena(pool, slab, tier);
    if (!arena)
        return false;
    *address = span_allocate_block(pool, arena->first, request);
    return true;
}

bool pool_find_block(const struct pool *pool, uint64_t address, struct pool_block *block)
{
    const struct pool_span *span = find_live_span(pool, address);
    if (!span || address - span->address >= requested_bytes(span))
        return false;
    *block = (struct pool_block){span->address, requested_bytes(span), span->arena->slab.heap};
    return true;
}

bool pool_share_block(struct pool *pool, uint64_t address, struct pool_slab *slab)
{
    struct pool_span *span = find_live_span(pool, address);
    if (!span || span->address != address)
        return false;
    span->is_shared = true;
    pool->has_shared_block = true;
    *slab = span->arena->slab;
    return true;
}

bool pool_block_is_shared(const struct pool *pool, uint64_t address, struct pool_slab *slab)
{
    const struct pool_span *span = pool->has_shared_block ? find_live_span(pool, address) : NULL;
    if (!span || span->address != address || !span->is_shared)
        return false;
    *slab = span->arena->slab;
    return true;
}

bool pool_covers(const struct pool *pool, uint64_t address)
{
    return find_arena(pool, address) != NULL;
}

/* Returns the span of the live block that starts at `address`, now retired; or else NULL. */
static struct pool_span *retire_span_at(struct pool *pool, uint64_t address)
{
    struct pool_span *span = find_live_span(pool, address);
    if (!span || span->address != address)
        return NULL;
    span->state = SPAN_RETIRED;
    span->arena->retired_blocks++;
    if (--span->arena->live_blocks == 0)
        pool->spare_slab_bytes += span->arena->slab.size;

    struct pool_stats *stats = &span->arena->heap->stats;
    stats->block_count--;
    stats->used_bytes -= requested_bytes(span);
    stats->retired_bytes += requested_bytes(span);
    return span;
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

static bool take_empty_slab(struct pool *pool, bool only_stale, struct pool_slab *slab)
{
    struct pool_arena *largest = NULL;
    for (size_t i = 0; i < pool->arenas.count; i++) {
        struct pool_arena *arena = pool->arenas.entries[i].value;
        if (arena_is_empty(arena) && (arena->stale || !only_stale) &&
            (!largest || arena->slab.size > largest->slab.size))
            largest = arena;
    }
    if (!largest)
        return false;
    remove_arena(pool, largest, slab);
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
    remove_arena(pool, pool->arenas.entries[pool->arenas.count - 1].value, slab);
    return true;
}

void pool_get_stats(const struct pool *pool, unsigned heap, struct pool_stats *stats)
{
    *stats = pool->heaps[heap].stats;
}
