/*
 * Maps slabs into this process. Mappings are reference-counted, because two contexts of the process
 * may hold the same named buffer. Device memory is mapped too, with no access, so that nothing else
 * in the process can take its addresses and a stray read faults.
 */
#pragma once

#include "proto/base/failure.h"

/* Some drivers give device memory addresses from here up, which no process can map. */
#define FIRST_UNMAPPABLE_ADDRESS (1ULL << 47)

/* The lowest address to ask the daemon for: 0, unless a sanitizer occupies the usual range. */
uint64_t slab_mapping_lowest_address(void);

/*
 * Maps the slab at its own address, or adds a reference to that mapping. `fd` is -1 for device
 * memory. Fails with the code EXISTS if something else is at the address.
 */
bool slab_mapping_ref(const Xpud__Slab *slab, int fd, struct failure *failure);
void slab_mapping_unref(uint64_t address);
