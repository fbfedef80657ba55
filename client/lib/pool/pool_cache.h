/*
 * Keeps the spans of freed small blocks whole, for the next request of the same size class. That
 * spares splitting and coalescing, which are most of what the pool costs. So that any span of a
 * class fits, a small block's span is rounded up to the largest size of its class.
 */
#pragma once

#include "client/lib/pool/pool_span.h"

/* Each power of two has 2^CACHE_CLASS_BITS classes, so rounding adds less than an eighth. */
#define CACHE_CLASS_BITS 3

/* Larger blocks would waste more, and crowd each other out of the slabs. */
#define CACHE_MOST_BYTES (256U << 10)
#define CACHE_CLASSES 64

struct pool_cache {
    struct list classes[CACHE_CLASSES]; /* of spans, the last freed first */
};

static inline void pool_cache_init(struct pool_cache *cache)
{
    for (size_t i = 0; i < CACHE_CLASSES; i++)
        list_init(&cache->classes[i]);
}

/* The sizes of the classes near `size` are 2^shift units apart. */
static inline unsigned pool_cache_shift(uint64_t size)
{
    uint64_t units = (size - 1) / SPAN_UNIT_BYTES;
    return 63 - (unsigned)__builtin_clzll(units | 1U << CACHE_CLASS_BITS) - CACHE_CLASS_BITS;
}

/* The size of the span for a block of any size. */
static inline uint64_t pool_cache_round(uint64_t size)
{
    return round_up(size,
                    SPAN_UNIT_BYTES << (size <= CACHE_MOST_BYTES ? pool_cache_shift(size) : 0));
}

/* `size` is at most CACHE_MOST_BYTES. */
static inline struct list *pool_cache_class(struct pool_cache *cache, uint64_t size)
{
    unsigned shift = pool_cache_shift(size);
    return &cache->classes[(shift << CACHE_CLASS_BITS) + ((size - 1) / SPAN_UNIT_BYTES >> shift)];
}

/* Returns false if the span is too large to keep. */
static inline bool pool_cache_put(struct pool_cache *cache, struct pool_span *span)
{
    if (span->size > CACHE_MOST_BYTES)
        return false;
    span->state = SPAN_CACHED;
    list_append(pool_cache_class(cache, span->size)->next, &span->link);
    return true;
}

/* Removes and returns a span for a block of `size`, or returns NULL. */
static inline struct pool_span *pool_cache_take(struct pool_cache *cache, uint64_t size)
{
    struct list *spans = size <= CACHE_MOST_BYTES ? pool_cache_class(cache, size) : NULL;
    return spans && !list_is_empty(spans) ? CONTAINER_OF(list_shift(spans), struct pool_span, link)
                                          : NULL;
}
