#include "daemon/supervisor/tenants/address_space.h"

#include <stdlib.h>

#include "proto/base/text.h"
#include "proto/base/util.h"
#include "proto/limits.h"
#include "proto/transport/addresses.h"

#define MIB (1ULL << 20)
#define GIB (1ULL << 30)
#define TIB (1ULL << 40)

/* A slab of this size may start a zone in the part of an arena that a crowd must leave free. */
#define LARGE_SLAB_BYTES (2 * GIB)

/*
 * A new zone starts at a multiple of the first pitch that has a free one. Two zones that start a
 * pitch apart keep its distance between their slabs, and the rest of the pitch is the lower one's
 * room. A distance is 2^32 elements of the size in the comment. The counts are for a wide arena.
 */
static const struct spacing {
    uint64_t pitch;
    uint64_t distance;
} spacings[] = {
    {768 * GIB, ADDRESS_FULL_DISTANCE_BYTES}, /* 32 zones, 128 bytes */
    {96 * GIB, 64 * GIB},                     /* 256 zones, 16 bytes */
    {24 * GIB, 16 * GIB},                     /* 1,024 zones, 4 bytes */
    {6 * GIB, 4 * GIB},                       /* 4,096 zones, 1 byte */
    {384 * MIB, 256 * MIB},                   /* 65,536 zones */
};

struct address_arena {
    uint64_t start;
    uint64_t size;
    uint64_t kept_for_large;      /* at its end */
    const struct spacing *widest; /* what lies around the arena is at least this far from it */
};

/* The kinds are apart because CUDA reserves device addresses only by the whole GiB, for good. */
static const struct address_arena wide_arenas[] = {
    [ADDRESSES_DEVICE] = {WIDE_ADDRESSES_START, 28 * TIB, 4 * TIB, &spacings[0]},
    [ADDRESSES_HOST] = {WIDE_ADDRESSES_START + 29 * TIB, 28 * TIB, 4 * TIB, &spacings[0]},
};

static const struct address_arena narrow_arenas[] = {
    [ADDRESSES_DEVICE] = {NARROW_ADDRESSES_START, 106 * GIB, 0, &spacings[1]},
    [ADDRESSES_HOST] = {NARROW_ADDRESSES_END - 106 * GIB, 106 * GIB, 0, &spacings[1]},
};

/* ---- Zones and their neighbours ---- */

static uint64_t range_end(const struct map_entry *range)
{
    return (uintptr_t)range->value;
}

static uint64_t zone_end(const struct zone *zone)
{
    return range_end(&zone->ranges.entries[zone->ranges.count - 1]);
}

static struct zone *zone_at(const struct address_space *space, size_t index)
{
    return index < space->zones.count ? space->zones.entries[index].value : NULL;
}

static const struct zone *zone_below(const struct address_space *space, const struct zone *zone)
{
    const struct zone *below = map_find_at_or_below(&space->zones, zone->start - 1);
    return below && below->arena == zone->arena ? below : NULL;
}

static const struct zone *zone_above(const struct address_space *space, const struct zone *zone)
{
    size_t index = 0;
    while (zone_at(space, index) != zone)
        index++;
    const struct zone *above = zone_at(space, index + 1);
    return above && above->arena == zone->arena ? above : NULL;
}

static uint64_t distance_between(const struct zone *lower, const struct zone *upper)
{
    const struct spacing *spacing = lower->arena->widest;
    while (spacing->pitch > upper->start - lower->start)
        spacing++;
    return spacing->distance;
}

uint64_t address_space_distance(const struct address_space *space, const struct zone *zone)
{
    const struct zone *below = zone_below(space, zone);
    const struct zone *above = zone_above(space, zone);
    uint64_t widest = zone->arena->widest->distance;
    return MIN(below ? distance_between(below, zone) : widest,
               above ? distance_between(zone, above) : widest);
}

bool address_space_is_crowded(const struct address_space *space, const struct zone *zone)
{
    return address_space_distance(space, zone) < zone->arena->widest->distance;
}

void zone_claim(struct zone *zone, struct zone_owner owner)
{
    zone->owner = owner;
    zone->slabs_in_use++;
}

static bool is_owned_by(const struct zone *zone, struct zone_owner owner)
{
    return zone->slabs_in_use > 0 && zone->owner.context == owner.context &&
           zone->owner.publishable == owner.publishable;
}

static bool may_change_owner(const struct address_space *space, const struct zone *zone)
{
    return zone->slabs_in_use == 0 && !address_space_is_crowded(space, zone);
}

/* ---- Finding a place ---- */

/* The parameters of the search for one request's addresses. */
struct search {
    const struct address_arena *arena;
    uint64_t lowest;
    uint64_t size;
};

/* An address past both arenas, such as one that a driver chose, gives no direction. */
static struct search search_for(const struct address_request *request)
{
    const struct address_arena *arenas[] = {&wide_arenas[request->kind],
                                            &narrow_arenas[request->kind]};
    for (size_t i = 0; i < LENGTH(arenas); i++) {
        if (request->lowest < arenas[i]->start + arenas[i]->size)
            return (struct search){
                arenas[i], MAX(round_up(request->lowest, SLAB_UNIT_BYTES), arenas[i]->start),
                request->size};
    }
    return (struct search){arenas[0], arenas[0]->start, request->size};
}

/* A unit is left after each slab, so that overruns fault. */
static bool find_in_zone(const struct address_space *space, const struct zone *zone,
                         const struct search *search, uint64_t *address)
{
    *address = MAX(zone->start, search->lowest);
    for (size_t i = 0; i < zone->ranges.count; i++) {
        const struct map_entry *range = &zone->ranges.entries[i];
        if (range->key >= *address + search->size + SLAB_UNIT_BYTES)
            break;
        *address = MAX(*address, range_end(range) + SLAB_UNIT_BYTES);
    }
    const struct zone *above = zone_above(space, zone);
    uint64_t end = above ? above->start - distance_between(zone, above)
                         : zone->arena->start + zone->arena->size;
    /* A zone that grew from far beyond its start would cover the starts of many others. */
    return *address + search->size <= end &&
           search->lowest <= zone_end(zone) + zone->arena->widest->distance;
}

/* One of the owner's zones that has room, or else a vacant one. */
static struct zone *find_zone(const struct address_space *space, const struct search *search,
                              struct zone_owner owner, uint64_t *address)
{
    struct zone *zone;
    for (size_t i = 0; (zone = zone_at(space, i)); i++) {
        if (zone->arena == search->arena && is_owned_by(zone, owner) &&
            find_in_zone(space, zone, search, address))
            return zone;
    }
    for (size_t i = 0; (zone = zone_at(space, i)); i++) {
        if (zone->arena == search->arena && may_change_owner(space, zone) &&
            find_in_zone(space, zone, search, address))
            return zone;
    }
    return NULL;
}

/* The lowest start for a new zone that has this spacing on both sides. */
static bool find_start(const struct address_space *space, const struct search *search,
                       const struct spacing *spacing, uint64_t *start)
{
    const struct address_arena *arena = search->arena;
    uint64_t span = MAX(spacing->pitch, search->size + spacing->distance);
    uint64_t lowest = search->lowest;
    const struct zone *zone;
    for (size_t i = 0;; i++) {
        uint64_t pitches = (lowest - arena->start + spacing->pitch - 1) / spacing->pitch;
        *start = arena->start + pitches * spacing->pitch;
        if (!(zone = zone_at(space, i)) || zone->start >= *start + span)
            break;
        if (zone->arena == arena)
            lowest =
                MAX(lowest, MAX(zone->start + spacing->pitch, zone_end(zone) + spacing->distance));
    }
    uint64_t kept = search->size < LARGE_SLAB_BYTES ? arena->kept_for_large : 0;
    return *start + search->size <= arena->start + arena->size - kept;
}

static struct zone *add_zone(struct address_space *space, const struct search *search,
                             uint64_t *start, struct failure *failure)
{
    const struct spacing *spacing = search->arena->widest;
    while (!find_start(space, search, spacing, start)) {
        if (++spacing == spacings + LENGTH(spacings)) {
            fail(failure, OUT_OF_MEMORY,
                 "the tenant has no %s of addresses left that lie apart from its other contexts",
                 text_bytes(search->size).text);
            return NULL;
        }
    }
    struct zone *zone = malloc(sizeof *zone);
    if (!zone || !map_insert(&space->zones, *start, zone)) {
        free(zone);
        fail_no_memory(failure);
        return NULL;
    }
    *zone = (struct zone){.arena = search->arena, .start = *start};
    return zone;
}

/* ---- The interface ---- */

static void remove_zone(struct address_space *space, struct zone *zone)
{
    map_remove(&space->zones, zone->start);
    map_fini(&zone->ranges);
    free(zone);
}

void address_space_fini(struct address_space *space)
{
    while (space->zones.count > 0)
        remove_zone(space, zone_at(space, space->zones.count - 1));
    map_fini(&space->zones);
}

struct zone *address_space_reserve(struct address_space *space,
                                   const struct address_request *request, uint64_t *address,
                                   struct failure *failure)
{
    const struct search search = search_for(request);
    struct zone *zone = find_zone(space, &search, request->owner, address);
    if (!zone && !(zone = add_zone(space, &search, address, failure)))
        return NULL;
    if (!map_insert(&zone->ranges, *address, address_to_pointer(*address + request->size))) {
        address_space_release(space, zone, *address);
        fail_no_memory(failure);
        return NULL;
    }
    zone_claim(zone, request->owner);
    return zone;
}

void address_space_release(struct address_space *space, struct zone *zone, uint64_t address)
{
    map_remove(&zone->ranges, address);
    if (zone->ranges.count == 0)
        remove_zone(space, zone);
}

bool address_space_may_reuse(const struct address_space *space, const struct zone *zone,
                             uint64_t address, const struct address_request *request)
{
    const struct search search = search_for(request);
    if (zone->arena != search.arena || address < search.lowest)
        return false;
    if (zone->slabs_in_use > 0)
        return is_owned_by(zone, request->owner);
    /* A context that gathered zones for the sake of their slabs would crowd the others. */
    const struct zone *other;
    for (size_t i = 0; (other = zone_at(space, i)); i++) {
        if (other->arena == search.arena && is_owned_by(other, request->owner))
            return false;
    }
    return may_change_owner(space, zone);
}
