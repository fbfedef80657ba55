#include "daemon/supervisor/memory/way_back.h"

#include "daemon/supervisor/memory/slab.h"

uint64_t way_back_on_device(uint64_t displaced_bytes, uint64_t movable_bytes,
                            uint64_t largest_slab_bytes)
{
    return MIN(movable_bytes, displaced_bytes + 2 * largest_slab_bytes);
}

static uint64_t way_back_after(const struct worker_table *table, const struct device_change *change)
{
    uint64_t displaced = change->leaving_bytes;
    uint64_t movable = change->arriving_bytes;
    uint64_t largest = change->arriving_bytes;
    list_for_each (residence, &table->residences, struct residence, link) {
        if (residence->device != change->device || residence->suspended)
            continue;
        displaced += residence->moved_bytes;
        residence_for_each_slab (slab, residence) {
            if (slab->origin || slab->in_host_memory)
                continue;
            largest = MAX(largest, slab->spec.size);
            if (!slab->move.has_room)
                movable += slab->spec.size;
        }
    }
    movable -= MIN(movable, change->leaving_bytes);
    return displaced > 0 ? way_back_on_device(displaced, movable, largest) : 0;
}

uint64_t way_back_bytes(const struct worker_table *table, const struct device_change *change)
{
    bool counted[MAX_DEVICES] = {0};
    uint64_t bytes = 0;
    if (change && change->leaving_bytes > 0) {
        counted[change->device->description.index] = true;
        bytes = way_back_after(table, change);
    }
    list_for_each (residence, &table->residences, struct residence, link) {
        const struct device *device = residence->device;
        if (!residence_is_displaced(residence) || counted[device->description.index])
            continue;
        counted[device->description.index] = true;
        const struct device_change none = {.device = device};
        bytes += way_back_after(table, change && change->device == device ? change : &none);
    }
    return bytes;
}

bool way_back_is_needed_by_others(const struct residence *residence)
{
    list_for_each (other, &residence->table->residences, struct residence, link) {
        if (other != residence && other->device == residence->device &&
            residence_is_displaced(other))
            return true;
    }
    return false;
}
