/*
 * An extension with which xpud's CPU driver imitates NVIDIA's device memory: it lies at an address
 * that the caller chooses, and a descriptor keeps it alive. The Level Zero backend uses it where a
 * driver lists it. The struct is chained to the description that zeMemAllocDevice takes.
 */
#pragma once

#include <stdint.h>

#define PLACEMENT_EXTENSION_NAME "ZE_xpud_placed_memory"
#define PLACEMENT_EXTENSION_STYPE 0x7fff0001

struct placement_extension {
    uint32_t stype;
    const void *next;
    uint64_t address;
    int *fd; /* of the memory to map; or -1, which the descriptor of new memory replaces */
};
