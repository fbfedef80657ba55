/*
 * How much of one memory, a device's or the host's, a tenant may hold. A tenant may take all that
 * the others leave but for a reserve. Of the reserve it gets only a fraction of what is still free,
 * so each newcomer that takes all that it can leaves most of the rest for the next.
 */
#pragma once

#include <stdint.h>

struct memory_supply {
    uint64_t size;         /* what xpud may use */
    uint64_t reserve;      /* for newcomers */
    uint64_t gpu_contexts; /* what the workers' own contexts are reckoned to take */
    uint64_t others;       /* what other tenants hold */
};

/* Returns the bytes that the tenant may hold, a multiple of SLAB_UNIT_BYTES. */
uint64_t allowance_of(const struct memory_supply *supply);

/* Returns the reserve that `reserve = auto` gives for a memory of this size. */
uint64_t allowance_default_reserve(uint64_t size);

/* What one worker's context is reckoned to take of a GPU's own memory. */
uint64_t allowance_gpu_context(uint64_t size);
