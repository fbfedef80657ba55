/*
 * Chooses the addresses of a tenant's slabs. A slab has one address in the client, in the worker
 * and on the device, and a worker serves many clients, so the choice cannot be left to mmap.
 *
 * Nothing checks a kernel's indices, so each context's slabs lie together in a zone, and zones lie
 * so far apart that a stray 32-bit index finds nothing mapped. docs/limits.md gives the distances.
 * A zone lasts while it has a slab. One that has only pooled slabs is vacant, and goes with them to
 * the next context that needs a zone.
 */
#pragma once

#include "proto/base/failure.h"
#include "proto/base/map.h"

/* Between zones that are not crowded: 2^32 elements of double16, the largest type. */
#define ADDRESS_FULL_DISTANCE_BYTES (512ULL << 30)

enum address_kind {
    ADDRESSES_DEVICE, /* mapped by a driver */
    ADDRESSES_HOST,   /* mapped from a memfd */
};

/* Other contexts may open a context's publishable slabs, so those have a zone of their own. */
struct zone_owner {
    uint64_t context;
    bool publishable;
};

struct address_request {
    struct zone_owner owner;
    enum address_kind kind;
    uint64_t size;   /* a multiple of SLAB_UNIT_BYTES */
    uint64_t lowest; /* 0, or an address to look beyond */
};

struct zone {
    const struct address_arena *arena;
    uint64_t start;
    struct map ranges;       /* each slab's start to its end */
    size_t slabs_in_use;     /* those that a job may point into; none if the zone is vacant */
    struct zone_owner owner; /* unless it is vacant */
};

/* A tenant's zones. A zeroed struct is an empty address space. */
struct address_space {
    struct map zones; /* by start */
};

void address_space_fini(struct address_space *space);

/* Finds addresses for a new slab, and counts it as in use. Returns its zone, or NULL. */
struct zone *address_space_reserve(struct address_space *space,
                                   const struct address_request *request, uint64_t *address,
                                   struct failure *failure);

/* Frees the addresses of a slab that is no longer in use. The zone goes with its last slab. */
void address_space_release(struct address_space *space, struct zone *zone, uint64_t address);

/* Whether the pooled slab at `address` of `zone` lies where the request may be served. */
bool address_space_may_reuse(const struct address_space *space, const struct zone *zone,
                             uint64_t address, const struct address_request *request);

/* Counts one more of the zone's slabs as in use. */
void zone_claim(struct zone *zone, struct zone_owner owner);

/* How far the zone's slabs are kept from those of its neighbours. */
uint64_t address_space_distance(const struct address_space *space, const struct zone *zone);

/* Whether the zone's distance is less than it would be with fewer zones. */
bool address_space_is_crowded(const struct address_space *space, const struct zone *zone);
