/*
 * A span is a piece of a slab: a block, or the free room between blocks. A slab's spans cover it
 * without gaps, and no two free spans are adjacent.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "client/lib/pool/lifetime.h"
#include "proto/base/list.h"

/* Every span's address and size are multiples of this. */
#define SPAN_UNIT_BYTES 256

enum span_state {
    SPAN_FREE,
    SPAN_LIVE,
    SPAN_RETIRED,
    SPAN_CACHED,    /* it is unused, but kept whole; see pool_cache.h */
    SPAN_ABANDONED, /* it is never used again, and goes with its slab */
};

struct pool_span {
    uint64_t address;
    uint64_t size;
    struct pool_span *below; /* the adjacent spans of the slab, or NULL at its ends */
    struct pool_span *above;
    struct pool_arena *arena;
    struct list link;         /* in a bin, the cache, the `retired` or `sealed` list, or none */
    struct lifetime lifetime; /* of a live or retired span */
    enum span_state state : 8;
    bool is_shared; /* see pool_share_block */
    uint16_t bin;
    uint32_t padding; /* the span's size less the size that was requested */
};

static inline uint64_t pool_span_requested_bytes(const struct pool_span *span)
{
    return span->size - span->padding;
}
