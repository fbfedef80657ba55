/*
 * Migrating blocks. Each is two blocks of the pool, in whole pages: one of device memory, whose
 * address the program and jobs use, and one of shared memory, its host copy. This process maps the
 * host copy's pages over the device block's addresses, so the daemon and the backends see only two
 * ordinary blocks and copies between them. The allocator's lock is held in all of these functions.
 */
#pragma once

#include "client/lib/memory/retire.h"
#include "proto/base/failure.h"
#include "proto/base/map.h"

struct migrating_block {
    uint64_t address;
    uint64_t host_address;
    uint64_t size; /* as it was asked for */
    struct retired_object retired;
};

struct migrating_blocks {
    struct retire_list *retire_list;
    struct map by_address;
};

uint64_t migrating_page_bytes(void);

/* Joins two live blocks, which have `block->size` bytes rounded up to pages. */
bool migrating_add(struct migrating_blocks *blocks, const struct migrating_block *block,
                   struct failure *failure);

/* Returns the block whose pages hold `address`, or NULL. */
const struct migrating_block *migrating_find(const struct migrating_blocks *blocks,
                                             uint64_t address);

/*
 * Forgets the block that starts at `address`. Its pages stay mapped for the host tasks that are
 * submitted. The caller frees the two blocks after this, so that neither is reused any sooner.
 */
void migrating_retire(struct migrating_blocks *blocks, uint64_t address);

/* Frees the records, for a context whose slabs are being unmapped. */
void migrating_fini(struct migrating_blocks *blocks);
