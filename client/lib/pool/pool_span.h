/* The record that the pool's files share. */
#pragma once

#include "client/lib/pool/pool.h"
#include "proto/base/list.h"

enum span_state {
    SPAN_FREE,
    SPAN_LIVE,
    SPAN_RETIRED,
};

/* A piece of a slab. A slab's spans cover it without gaps, and no two free ones touch. */
struct span {
    uint64_t address; /* this and the size are multiples of POOL_MIN_ALIGNMENT */
    uint64_t size;
    struct span *below; /* its neighbours in the slab, or NULL */
    struct span *above;
    struct arena *arena;
    struct list link; /* in a bin, or among the retired or sealed ones, or in no list */
    enum span_state state;
    uint16_t padding; /* the size less what was requested */
    uint16_t bin;
};
