#include "client/lib/memory/migrating.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "client/lib/memory/mapping.h"
#include "proto/base/util.h"

uint64_t migrating_page_bytes(void)
{
    return (uint64_t)sysconf(_SC_PAGESIZE);
}

static size_t mapped_bytes(const struct migrating_block *block)
{
    return round_up(block->size, migrating_page_bytes());
}

/*
 * Leaves the block's addresses as those of any device memory are: taken, but with no access. If
 * this fails, the only harm is that the program's stray accesses there do not fault.
 */
static void hide_host_copy(const struct migrating_block *block)
{
    void *start = address_to_pointer(block->address);
    if (mmap(start, mapped_bytes(block), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) != MAP_FAILED)
        madvise(start, mapped_bytes(block), MADV_DONTFORK);
}

/* With an old size of 0, mremap makes a second mapping of shared pages. */
static bool show_host_copy(const struct migrating_block *block, struct failure *failure)
{
    if (block->address >= FIRST_UNMAPPABLE_ADDRESS)
        return fail(failure, UNSUPPORTED,
                    "this driver's device addresses cannot be mapped, so no block can migrate");
    if (mremap(address_to_pointer(block->host_address), 0, mapped_bytes(block),
               MREMAP_MAYMOVE | MREMAP_FIXED, address_to_pointer(block->address)) != MAP_FAILED)
        return true;
    fail_errno(failure, "cannot map a migrating block");
    hide_host_copy(block);
    return false;
}

bool migrating_add(struct migrating_blocks *blocks, const struct migrating_block *block,
                   struct failure *failure)
{
    struct migrating_block *record = malloc(sizeof *record);
    if (!record || !map_insert(&blocks->by_address, block->address, record)) {
        free(record);
        return fail_no_memory(failure);
    }
    *record = *block;
    retire_note_made(blocks->retire_list, &record->retired);
    if (show_host_copy(block, failure))
        return true;
    free(map_remove(&blocks->by_address, block->address));
    return false;
}

const struct migrating_block *migrating_find(const struct migrating_blocks *blocks,
                                             uint64_t address)
{
    const struct migrating_block *block = map_find_at_or_below(&blocks->by_address, address);
    return block && address - block->address < mapped_bytes(block) ? block : NULL;
}

static void release_mapping(struct retired_object *retired)
{
    struct migrating_block *block = CONTAINER_OF(retired, struct migrating_block, retired);
    hide_host_copy(block);
    free(block);
}

void migrating_retire(struct migrating_blocks *blocks, uint64_t address)
{
    struct migrating_block *block = map_remove(&blocks->by_address, address);
    retire_object(blocks->retire_list, &block->retired, release_mapping);
}

void migrating_fini(struct migrating_blocks *blocks)
{
    for (struct migrating_block *block; (block = map_remove_last(&blocks->by_address));)
        free(block);
    map_fini(&blocks->by_address);
}
