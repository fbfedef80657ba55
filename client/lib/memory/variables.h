/*
 * The program-scope variables of a context's modules. Each load of a module that has any comes with
 * a slab of device memory, in which every named variable counts as a block that cannot be freed.
 * The allocator's lock is held in all of these functions.
 */
#pragma once

#include "client/lib/pool/pool.h"
#include "proto/base/failure.h"
#include "proto/base/map.h"

/* Starts zeroed. */
struct variable_slabs {
    struct map by_address; /* the daemon's description of each module */
};

/*
 * Reserves the addresses of `module->state`, and keeps `module` until variables_remove. Fails with
 * the code EXISTS if something else is at those addresses.
 */
bool variables_add(struct variable_slabs *slabs, const Xpud__Module *module,
                   struct failure *failure);
void variables_remove(struct variable_slabs *slabs, const Xpud__Module *module);

/* Finds the variable that holds `address`. */
bool variables_find_block(const struct variable_slabs *slabs, uint64_t address,
                          struct pool_block *block);

/* Whether `address` is in a module's slab, be it in a named variable or not. */
bool variables_cover(const struct variable_slabs *slabs, uint64_t address);
