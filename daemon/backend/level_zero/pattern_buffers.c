#include "daemon/backend/level_zero/pattern_buffers.h"

#include "daemon/backend/level_zero/fill.h"

uint8_t *pattern_buffers_get(struct pattern_buffers *pattern_buffers,
                             const struct level_zero_context *context, uint32_t index,
                             struct failure *failure)
{
    uint8_t **block = &pattern_buffers->blocks[index / PATTERN_BUFFERS_PER_BLOCK];
    if (!*block) {
        ze_host_mem_alloc_desc_t description = {.stype = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
        void *memory;
        if (!api_check(zeMemAllocHost(context->handle, &description,
                                      PATTERN_BUFFERS_PER_BLOCK * FILL_PATTERN_BUFFER_BYTES,
                                      LIMIT_PATTERN_BYTES, &memory),
                       "allocate memory for the pattern", failure))
            return NULL;
        *block = memory;
    }
    return *block + (size_t)(index % PATTERN_BUFFERS_PER_BLOCK) * FILL_PATTERN_BUFFER_BYTES;
}

void pattern_buffers_fini(struct pattern_buffers *pattern_buffers,
                          const struct level_zero_context *context)
{
    for (size_t i = 0; i < PATTERN_BUFFER_BLOCKS; i++) {
        if (pattern_buffers->blocks[i])
            zeMemFree(context->handle, pattern_buffers->blocks[i]);
    }
}
