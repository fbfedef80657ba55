/*
 * Numbered buffers in pinned memory, from which a fill's pattern is copied when the driver cannot
 * do the fill itself; see fill.h. They are allocated in blocks, on first use.
 */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/level_zero/context.h"

#define PATTERN_BUFFERS_PER_BLOCK (BACKEND_QUEUE_DEPTH + 1)
#define PATTERN_BUFFER_BLOCKS BACKEND_BATCH_JOBS
#define PATTERN_BUFFER_COUNT (PATTERN_BUFFER_BLOCKS * PATTERN_BUFFERS_PER_BLOCK)

/* A zeroed struct has no blocks yet. */
struct pattern_buffers {
    uint8_t *blocks[PATTERN_BUFFER_BLOCKS];
};

uint8_t *pattern_buffers_get(struct pattern_buffers *pattern_buffers,
                             const struct level_zero_context *context, uint32_t index,
                             struct failure *failure);
void pattern_buffers_fini(struct pattern_buffers *pattern_buffers,
                          const struct level_zero_context *context);
