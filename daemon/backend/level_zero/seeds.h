/* Numbered seeds for fills (see fill.h), in pinned memory that is allocated on first use. */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/level_zero/context.h"

#define SEEDS_PER_BLOCK (BACKEND_QUEUE_DEPTH + 1)
#define SEED_BLOCKS BACKEND_BATCH_JOBS
#define SEED_COUNT (SEED_BLOCKS * SEEDS_PER_BLOCK)

/* All zero at first. */
struct seeds {
    uint8_t *blocks[SEED_BLOCKS];
};

uint8_t *seeds_get(struct seeds *seeds, const struct context *context, uint32_t index,
                   struct failure *failure);
void seeds_fini(struct seeds *seeds, const struct context *context);
