/*
 * Dedicated blocks: blocks that have a slab to themselves, outside the pool. A publishable block
 * and an opened named buffer need one because other processes may hold the slab too. A queue's
 * staging slabs are dedicated as well. The allocator's lock is held in all of these functions.
 */
#pragma once

#include "client/lib/memory/trimmer.h"
#include "proto/base/map.h"

/* A named buffer that is opened twice has two dedicated_blocks, so that freeing never allocates. */
struct dedicated_block {
    struct trimmer *trimmer;
    struct pool_slab slab;
    uint64_t address; /* the slab's, unless the block was opened from another's pool */
    uint64_t size;
    bool has_maker_name;                  /* it was published with XPUD_BUFFER_WITH_MAKER */
    struct dedicated_block *next_opening; /* of the same named buffer */
    struct retired_object retired;
};

struct dedicated_blocks {
    struct trimmer *trimmer; /* which returns the slabs of freed blocks */
    struct map by_address;   /* the first opening of each live block */
};

/* Takes over a mapped slab, for a block of `size` bytes at `address`. False if malloc fails. */
bool dedicated_add(struct dedicated_blocks *blocks, const struct pool_slab *slab, uint64_t address,
                   uint64_t size);

/* Returns the live block that starts exactly at `address`, or NULL. */
struct dedicated_block *dedicated_get(const struct dedicated_blocks *blocks, uint64_t address);

/* Finds the live block that holds `address`. */
bool dedicated_find_block(const struct dedicated_blocks *blocks, uint64_t address,
                          struct pool_block *found);

/* Whether `address` is in the slab of a block that is live, or freed but not yet released. */
bool dedicated_covers(const struct dedicated_blocks *blocks, uint64_t address);

/* Frees one opening of the block. False unless a live block starts at `address`. */
bool dedicated_retire(struct dedicated_blocks *blocks, uint64_t address);

/* Unmaps the live blocks without telling the daemon, for a context that is closing. */
void dedicated_fini(struct dedicated_blocks *blocks);
