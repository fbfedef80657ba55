#include "client/lib/memory/dedicated.h"

#include <stdlib.h>

#include "client/lib/memory/lease.h"
#include "client/lib/memory/mapping.h"

bool dedicated_add(struct dedicated_blocks *blocks, const struct pool_slab *slab, uint64_t address,
                   uint64_t size)
{
    struct dedicated_block *first = map_find(&blocks->by_address, address);
    struct dedicated_block *block = malloc(sizeof *block);
    if (!block || (!first && !map_insert(&blocks->by_address, address, block))) {
        free(block);
        return false;
    }
    *block = (struct dedicated_block){
        .trimmer = blocks->trimmer, .slab = *slab, .address = address, .size = size};
    retire_note_made(blocks->trimmer->retire_list, &block->retired);
    if (first) {
        block->next_opening = first->next_opening;
        first->next_opening = block;
    }
    return true;
}

struct dedicated_block *dedicated_get(const struct dedicated_blocks *blocks, uint64_t address)
{
    return map_find(&blocks->by_address, address);
}

bool dedicated_find_block(const struct dedicated_blocks *blocks, uint64_t address,
                          struct pool_block *found)
{
    const struct dedicated_block *block = map_find_at_or_below(&blocks->by_address, address);
    if (!block || address - block->address >= block->size)
        return false;
    *found = (struct pool_block){block->address, block->size, block->slab.heap};
    return true;
}

static struct dedicated_block *take_one_opening(struct dedicated_blocks *blocks, uint64_t address)
{
    struct dedicated_block *first = map_find(&blocks->by_address, address);
    if (!first || !first->next_opening)
        return map_remove(&blocks->by_address, address);
    struct dedicated_block *second = first->next_opening;
    first->next_opening = second->next_opening;
    return second;
}

static void release_block(struct retired_object *retired)
{
    struct dedicated_block *block = CONTAINER_OF(retired, struct dedicated_block, retired);
    lease_return(block->trimmer->remote, &block->slab);
    trimmer_note_returned(block->trimmer, block->slab.size);
    free(block);
}

bool dedicated_retire(struct dedicated_blocks *blocks, uint64_t address)
{
    struct dedicated_block *block = take_one_opening(blocks, address);
    if (!block)
        return false;
    /* The slab goes back only after the submitted jobs, but the name must be free at once. */
    if (block->has_maker_name)
        lease_withdraw_names(blocks->trimmer->remote, &block->slab, address);
    trimmer_retire_object(blocks->trimmer, &block->retired, block->slab.size, release_block);
    return true;
}

static bool slab_holds(const struct dedicated_block *block, uint64_t address)
{
    return block && address - block->slab.address < block->slab.size;
}

static bool retired_slab_holds(const struct list *objects, uint64_t address)
{
    list_for_each (retired, objects, struct retired_object, node) {
        if (retired->release == release_block &&
            slab_holds(CONTAINER_OF(retired, struct dedicated_block, retired), address))
            return true;
    }
    return false;
}

bool dedicated_covers(const struct dedicated_blocks *blocks, uint64_t address)
{
    const struct retire_list *freed = blocks->trimmer->retire_list;
    return slab_holds(map_find_at_or_below(&blocks->by_address, address), address) ||
           retired_slab_holds(&freed->retired, address) ||
           retired_slab_holds(&freed->batch, address);
}

void dedicated_fini(struct dedicated_blocks *blocks)
{
    while (blocks->by_address.count > 0) {
        struct dedicated_block *block = take_one_opening(blocks, blocks->by_address.entries[0].key);
        slab_mapping_unref(block->slab.address);
        free(block);
    }
    map_fini(&blocks->by_address);
}
