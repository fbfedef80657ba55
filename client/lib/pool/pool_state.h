/* The records of a pool, which its files share and its callers never see. */
#pragma once

#include "client/lib/pool/pool_bins.h"
#include "client/lib/pool/pool_cache.h"
#include "client/lib/pool/pool_index.h"
#include "client/lib/pool/pool_slab.h"
#include "proto/base/map.h"

enum tier {
    TIER_SMALL,
    TIER_MEDIUM,
    TIER_HUGE,
    TIER_COUNT,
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
