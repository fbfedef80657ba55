/*
 * The ranges of addresses in which device slabs can be mapped. Any thread may call.
 *
 * The driver grants a wanted address only for large, aligned reservations, and takes the process's
 * own addresses with it. So whole blocks are reserved, and kept until the device closes: a block
 * that has held a device slab can never hold a host mapping, nor the reverse.
 */
#pragma once

#include <pthread.h>

#include "proto/base/failure.h"
#include "proto/base/map.h"

#define ADDRESS_BLOCK_BYTES (1ULL << 30)

struct cuda_addresses {
    pthread_mutex_t lock;
    struct map blocks; /* the reserved blocks, with the address as both key and value */
};

void addresses_init(struct cuda_addresses *addresses);
void addresses_fini(struct cuda_addresses *addresses);

/* Reserves every block that the range touches, unless it is reserved already. */
bool addresses_cover(struct cuda_addresses *addresses, uint64_t address, uint64_t size,
                     struct failure *failure);
