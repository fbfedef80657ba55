#include "daemon/backend/level_zero/seeds.h"

#include "daemon/backend/level_zero/fill.h"

uint8_t *seeds_get(struct seeds *seeds, const struct context *context, uint32_t index,
                   struct failure *failure)
{
    uint8_t **block = &seeds->blocks[index / SEEDS_PER_BLOCK];
    if (!*block) {
        ze_host_mem_alloc_desc_t description = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
        void *memory;
        if (!api_check(zeMemAllocHost(context->handle, &description,
                                      SEEDS_PER_BLOCK * FILL_SEED_BYTES, LIMIT_PATTERN_BYTES,
                                      &memory),
                       "allocate memory for the pattern", failure))
            return NULL;
        *block = memory;
    }
    return *block + (size_t)(index % SEEDS_PER_BLOCK) * FILL_SEED_BYTES;
}

void seeds_fini(struct seeds *seeds, const struct context *context)
{
    for (size_t i = 0; i < SEED_BLOCKS; i++) {
        if (seeds->blocks[i])
            zeMemFree(context->handle, seeds->blocks[i]);
    }
}
