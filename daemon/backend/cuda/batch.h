/*
 * Starts a backlog's jobs on a stream. A run of launches goes through a chain of the largest size
 * that it fills, whose launches are all rewritten first; what is left over starts singly.
 */
#pragma once

#include "daemon/backend/cuda/chain.h"

/* Of 8, 16, 32 and 64 launches. */
#define BATCH_CHAINS 4

/* It starts as zeros. Each chain is made when it is first needed. */
struct batcher {
    struct chain chains[BATCH_CHAINS];
};

/* Returns how many it started. If that is not all, `failure` is about the next. */
size_t batcher_start(struct batcher *batcher, const struct backend_device *device,
                     const struct backend_job *jobs, size_t count, struct cu_stream *stream,
                     struct failure *failure);

void batcher_clear(struct batcher *batcher);
