/*
 * Chooses the addresses of a tenant's slabs. A slab has one address in the client, in the worker
 * and on the device, and a worker serves many clients, so the choice cannot be left to mmap.
 */
#pragma once

#include "proto/failure.h"
#include "proto/map.h"

enum address_kind {
    ADDRESSES_DEVICE, /* mapped by a driver */
    ADDRESSES_HOST,   /* mapped from a memfd */
};

/* Zeroed, it is empty. */
struct address_space {
    struct map ranges; /* each start to its end */
};

void address_space_fini(struct address_space *space);

/* `size` is a multiple of SLAB_UNIT_BYTES. `lowest` is 0, or an address to look beyond. */
bool address_space_reserve(struct address_space *space, enum address_kind kind, uint64_t size,
                           uint64_t lowest, uint64_t *address, struct failure *failure);
void address_space_release(struct address_space *space, uint64_t address);
