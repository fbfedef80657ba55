/*
 * The pool divides slabs (large ranges that a context has leased from the daemon) into the blocks
 * that a program allocates. It only tracks addresses: it never touches the memory, which may be a
 * device's, never talks to the daemon, and takes no lock.
 *
 * A slab belongs to one heap, and serves only that heap's requests. A heap is a small number to
 * which the caller gives a meaning, such as a kind of memory.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "client/lib/pool/lifetime.h"
#include "client/lib/pool/pool_slab.h"

#define POOL_MIN_ALIGNMENT 256

struct pool;

struct pool_request {
    unsigned heap;
    uint64_t size;      /* 1 to 2^56 */
    uint64_t alignment; /* a power of two, from POOL_MIN_ALIGNMENT to 2^30 */
};

struct pool_block {
    uint64_t address;
    uint64_t size; /* as requested */
    unsigned heap;
};

enum pool_result {
    POOL_OK,
    POOL_NEEDS_SLAB,
    POOL_NO_MEMORY, /* malloc failed for the pool's own records */
};

struct pool *pool_new(void);
void pool_free(struct pool *pool);

enum pool_result pool_allocate(struct pool *pool, const struct pool_request *request,
                               uint64_t *address);

/*
 * Says what slab to lease for a request that got POOL_NEEDS_SLAB: the size that the pool prefers,
 * and the least that will do. Both are multiples of SLAB_UNIT_BYTES.
 */
void pool_plan_slab(const struct pool *pool, const struct pool_request *request,
                    uint64_t *preferred_bytes, uint64_t *least_bytes);

/* Adds `slab` and serves the request from it. False, with nothing added, if malloc fails. */
bool pool_allocate_from_new_slab(struct pool *pool, const struct pool_request *request,
                                 const struct pool_slab *slab, uint64_t *address);

/* Finds the live block that holds `address`. */
bool pool_find_block(const struct pool *pool, uint64_t address, struct pool_block *block);

/*
 * Marks the live block that starts at `address` as one that other contexts may hold, and gives its
 * slab. They may outlast the block, so its place is never used again. Its slab is empty, and serves
 * no more requests, once all of its blocks are released. False if there is no such block.
 */
bool pool_share_block(struct pool *pool, uint64_t address, struct pool_slab *slab);

/* Whether a live block that is marked so starts at `address`. If so, this gives its slab. */
bool pool_block_is_shared(const struct pool *pool, uint64_t address, struct pool_slab *slab);

/* Whether `address` is in any slab, in a live block or not. */
bool pool_covers(const struct pool *pool, uint64_t address);

/*
 * Freeing takes two steps, because submitted jobs may still use a block. A retired block is no
 * longer live, and is not reused until its batch is released. These functions never allocate.
 */
bool pool_retire(struct pool *pool, uint64_t address); /* false unless a live block starts there */
void pool_seal_batch(struct pool *pool);    /* adds the blocks retired so far to the batch */
void pool_release_batch(struct pool *pool); /* makes the batch's blocks free */

/* Takes both steps at once, for a block that no job can use. It fails as pool_retire does. */
bool pool_release_now(struct pool *pool, uint64_t address);

/* Frees those of the batch's blocks that pass the test. True if there were any. */
bool pool_release_unused(struct pool *pool, lifetime_test_fn *is_unused, void *data);

/* The clock by which the pool notes its blocks' lifetimes. */
struct lifetime_clock *pool_clock(struct pool *pool);

/* Removes one slab that has no live or retired block, the largest first. */
bool pool_take_empty_slab(struct pool *pool, struct pool_slab *slab);

/* The total size of the spare slabs: those with no live block, which are empty or soon will be. */
uint64_t pool_spare_bytes(const struct pool *pool);

/* Marks each spare slab as stale. A slab stays stale until a block is allocated from it. */
void pool_mark_spare_slabs(struct pool *pool);

/* Removes one slab that is both stale and empty, the largest first. */
bool pool_take_stale_slab(struct pool *pool, struct pool_slab *slab);

/* Removes any one slab together with its blocks, for a context that is closing. */
bool pool_take_any_slab(struct pool *pool, struct pool_slab *slab);

void pool_get_stats(const struct pool *pool, unsigned heap, struct pool_stats *stats);
