#include "daemon/supervisor/address_space.h"

#include "proto/limits.h"
#include "proto/text.h"
#include "proto/util.h"

#define ARENAS_OF_A_KIND 2

/*
 * In the order of use. The first arenas, 340 GiB just below where Linux loads programs, are the
 * only range that ASan, TSan and MSan all leave to a program and do not fill; the second suit all
 * but TSan. The kinds are apart because CUDA reserves device addresses only by the whole GiB.
 */
static const struct arena {
    uint64_t start;
    uint64_t end;
} arenas[][ARENAS_OF_A_KIND] = {
    [ADDRESSES_DEVICE] = {{0x550000000000, 0x553000000000}, {0x200000000000, 0x300000000000}},
    [ADDRESSES_HOST] = {{0x553000000000, 0x555500000000}, {0x300000000000, 0x400000000000}},
};

void address_space_fini(struct address_space *space)
{
    map_fini(&space->ranges);
}

/* The first gap at or after `start`. A unit is left after each slab, so that overruns fault. */
static uint64_t find_gap(const struct address_space *space, uint64_t start, uint64_t size)
{
    for (size_t i = 0; i < space->ranges.count; i++) {
        const struct map_entry *range = &space->ranges.entries[i];
        if (range->key >= start + size + SLAB_UNIT_BYTES)
            break;
        start = MAX(start, (uint64_t)(uintptr_t)range->value + SLAB_UNIT_BYTES);
    }
    return start;
}

bool address_space_reserve(struct address_space *space, enum address_kind kind, uint64_t size,
                           uint64_t lowest, uint64_t *address, struct failure *failure)
{
    for (size_t i = 0; i < ARENAS_OF_A_KIND; i++) {
        const struct arena *arena = &arenas[kind][i];
        bool inside = lowest >= arena->start && lowest < arena->end;
        bool left_behind = lowest != 0 && !inside && i + 1 < ARENAS_OF_A_KIND;
        if (left_behind || size > arena->end - arena->start)
            continue;
        *address = find_gap(space, inside ? round_up(lowest, SLAB_UNIT_BYTES) : arena->start, size);
        if (*address + size <= arena->end)
            return map_insert(&space->ranges, *address, address_to_pointer(*address + size)) ||
                   fail_no_memory(failure);
    }
    return fail(failure, OUT_OF_MEMORY, "the tenant has no %s of addresses left",
                text_bytes(size).text);
}

void address_space_release(struct address_space *space, uint64_t address)
{
    map_remove(&space->ranges, address);
}
