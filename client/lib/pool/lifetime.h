/* When a block, or anything else that jobs may use, was made and freed. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Counts what a context has made and freed. One thread at a time advances it, and any reads it. */
struct lifetime_clock {
    _Atomic uint64_t ticks;
};

struct lifetime {
    uint64_t made_tick;
    uint64_t freed_tick;
};

/* Whether no job can use a thing with this lifetime any more. */
typedef bool lifetime_test_fn(const struct lifetime *lifetime, void *data);

static inline uint64_t lifetime_clock_read(const struct lifetime_clock *clock)
{
    return atomic_load_explicit(&clock->ticks, memory_order_relaxed);
}

/* Returns a tick that is later than every reading so far. */
static inline uint64_t lifetime_clock_advance(struct lifetime_clock *clock)
{
    uint64_t tick = lifetime_clock_read(clock) + 1;
    atomic_store_explicit(&clock->ticks, tick, memory_order_relaxed);
    return tick;
}
