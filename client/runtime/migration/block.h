/*
 * A migrating block, and the moves of its chunks. A chunk's pages allow the host only what the
 * chunk's place does. They are protected before a move begins and opened after it ends, so no
 * thread sees half of one. The migration lock is held in all of these functions, also while they
 * wait for a move.
 */
#pragma once

#include <pthread.h>

#include "client/runtime/migration/migration.h"

/* A chunk is a multiple of this. Moving so much takes less time than a fault does. */
#define LEAST_CHUNK_BYTES ((size_t)256 << 10)

/* Where a chunk's present bytes are. Each place allows the host more than the one before. */
enum chunk_place {
    CHUNK_ON_DEVICE, /* the host has no access */
    CHUNK_ON_BOTH,   /* the host may read */
    CHUNK_ON_HOST,   /* the host may write too */
};

/* The chunks from `first` up to, but without, `end`. */
struct chunk_range {
    size_t first;
    size_t end;
};

/* The migrating blocks of one xpud context. */
struct migration_context {
    xpud_context *context;
    struct list node;
    xpud_queue *queue; /* for moves; NULL until the first block */
    struct list blocks;
    struct list host_blocks;   /* those of which the host may have a chunk */
    struct list early_kernels; /* uses: kernels that were submitted behind a wait, with no blocks */
};

struct migration_block {
    struct migration_context *owner;
    struct list node;
    struct list host_node;
    char *start;
    size_t size;
    enum migration_advice advice;

    struct list writers;   /* uses: jobs that were given an address in the block, and may write */
    struct list borrowers; /* uses: copies of other contexts, to which the block is plain memory */

    /* Until then, only `toucher` may take the block away, so that its touch makes progress. */
    uint64_t kept_until_ns;
    pthread_t toucher;

    uint64_t generation; /* is new whenever the host loses some access; no two blocks share one */
    size_t chunk_bytes;
    size_t chunk_count;
    uint8_t places[];
};

/* Makes the record of a new block, which is on the host. NULL if malloc fails or too many exist. */
struct migration_block *block_new(struct migration_context *owner, void *start, size_t size);
void block_free(struct migration_block *block);

/* Returns the chunks of a range that starts in the block, as far as it lies there. */
struct chunk_range block_chunks(const struct migration_block *block, const void *start,
                                size_t size);

/* Whether the host has at least the access of `place` to all these chunks. */
bool block_host_has(const struct migration_block *block, struct chunk_range range,
                    enum chunk_place place);

/* Brings the device's copy up to date, and leaves the host no more than the access of `place`. */
xpud_status block_move_to_device(struct migration_block *block, struct chunk_range range,
                                 enum chunk_place place);

/* Brings the host's copy up to date, and gives the host at least the access of `place`. */
xpud_status block_move_to_host(struct migration_block *block, struct chunk_range range,
                               enum chunk_place place);
