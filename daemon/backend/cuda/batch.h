/*
 * Starts a backlog's jobs on a stream, through chains whose launches are all rewritten first. A run
 * of launches takes the largest chain that it fills, and what is left over starts singly.
 */
#pragma once

#include "daemon/backend/cuda/chain.h"

/* Of 8, 16, 32 and 64 launches. */
#define BATCH_CHAINS 4

#define TIMED_CHAIN_LAUNCHES 16
#define TIMED_CHAINS (BACKEND_QUEUE_DEPTH / TIMED_CHAIN_LAUNCHES)

/* Has an event before and after each launch, and so cannot start again until they are read. */
struct timed_chain {
    struct chain chain;
    struct cu_event *events[TIMED_CHAIN_LAUNCHES + 1];
    bool in_use;
};

/* It starts as zeros. Each chain is made when it is first needed. */
struct batcher {
    struct chain chains[BATCH_CHAINS];
    struct timed_chain timed_chains[TIMED_CHAINS];
    uint64_t commands; /* chains and single jobs that batcher_start has started, ever */
};

/*
 * Returns how many jobs it started. It stops at one that fails, or after `most_commands`, which is
 * not 0.
 */
size_t batcher_start(struct batcher *batcher, const struct backend_device *device,
                     const struct backend_job *jobs, size_t count, size_t most_commands,
                     struct cu_stream *stream, struct failure *failure);

/*
 * Starts the first TIMED_CHAIN_LAUNCHES jobs, if they are launches and a chain is free. Otherwise
 * it starts nothing and returns NULL. The caller clears `in_use`.
 */
struct timed_chain *batcher_start_timed(struct batcher *batcher, const struct backend_job *jobs,
                                        size_t count, struct cu_stream *stream);

/* Drops the chains, but not the events, which may still be read. */
void batcher_clear(struct batcher *batcher);

void batcher_fini(struct batcher *batcher);
