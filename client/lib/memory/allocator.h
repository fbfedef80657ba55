/* Allocating and freeing blocks: the pool, with the daemon behind it. */
#pragma once

#include "client/lib/context/context.h"

/* A job_scope's check_range, for a context whose lock is held. It knows blocks, not just slabs. */
bool memory_check_range(void *data, uint64_t address, uint64_t size, struct failure *failure);

/* The context's lock is held for these too. The last two give it up while they ask the daemon. */
bool memory_find_block(const xpud_context *context, uint64_t address, struct pool_block *block);
bool memory_covers(const xpud_context *context, uint64_t address); /* in a block or not */
void memory_return_empty_slabs(xpud_context *context);
void memory_return_stale_slabs(xpud_context *context);

/* Asks the daemon for memory. It is called with the context's lock, and gives it up meanwhile. */
typedef bool memory_attempt_fn(xpud_context *context, void *data, struct failure *failure);

/*
 * If `failure` is a shortage, repeats the attempt while it gives back what the context has freed.
 * The context's lock is held.
 */
bool memory_retry_after_shortage(xpud_context *context, memory_attempt_fn *attempt, void *data,
                                 struct failure *failure);

void *memory_allocate_for_program(xpud_context *context, xpud_memory_kind kind, size_t size,
                                  const xpud_alloc_options *options, struct failure *failure);

/*
 * xpud_alloc_with and xpud_free for the library's own use, which $XPUD_NO_PINNED does not stop.
 * Here `publishable` only gives the block a slab of its own.
 */
void *memory_allocate(xpud_context *context, xpud_memory_kind kind, size_t size,
                      const xpud_alloc_options *options, struct failure *failure);
bool memory_free(xpud_context *context, void *pointer, struct failure *failure);
