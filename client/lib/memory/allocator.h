/*
 * A context's memory. The allocator serves blocks from its pool with no round trip to the daemon,
 * and leases a slab only when the pool has no room. A freed block is retired until the jobs
 * submitted before the free have ended, and the trimmer returns the slabs that are no longer used.
 */
#pragma once

#include <pthread.h>

#include "client/lib/memory/dedicated.h"
#include "client/lib/memory/migrating.h"
#include "client/lib/memory/retire.h"
#include "client/lib/memory/trimmer.h"
#include "client/lib/memory/variables.h"
#include "proto/job/job.h"

struct block_allocator {
    const struct remote_context *remote;

    /*
     * Guards the rest. A recording's lock is taken before this one, and a queue's after it. None of
     * the three is held while waiting for a job.
     */
    pthread_mutex_t lock;
    struct job_scope scope; /* has the job validator check pointers against this allocator */
    struct pool *pool;
    struct dedicated_blocks dedicated;
    struct migrating_blocks migrating;
    struct variable_slabs variables;
    struct retire_list retire_list;
    struct trimmer trimmer;
    uint64_t freed_blocks; /* counts frees, so that a recording knows when to check its pointers */
    uint64_t
        peak_shared_bytes; /* of both shared heaps together, whose own peaks may differ in time */
};

/* Sets up an allocator. `remote` is open, and outlives it. A failure needs no allocator_fini. */
bool allocator_init(struct block_allocator *allocator, const struct remote_context *remote,
                    uint64_t idle_trim_ns, struct failure *failure);

/* Unmaps every slab. The daemon gets the slabs back when the caller closes the remote context. */
void allocator_fini(struct block_allocator *allocator);

/* Takes the lock. Fails in a forked child, where a thread that is gone may have held it. */
bool allocator_lock(struct block_allocator *allocator, struct failure *failure);
void allocator_unlock(struct block_allocator *allocator);

/* ---- Functions that take the allocator's lock themselves ---- */

/* Allocates a block as xpud_alloc_with does. `options` is complete, and not NULL. */
void *allocator_alloc(struct block_allocator *allocator, xpud_memory_kind kind, size_t size,
                      const xpud_alloc_options *options, struct failure *failure);

/* Allocates a dedicated block of pinned host memory, for the library's own use. */
void *allocator_alloc_staging(struct block_allocator *allocator, size_t size,
                              struct failure *failure);

/*
 * Handles a request that the daemon has refused. If that was for a limit or a lack of memory, this
 * gives back what the context has freed, and sends the request again.
 */
bool allocator_repeat_call(struct block_allocator *allocator, struct link_call *call,
                           struct failure *failure);

/* Does retire_note_made for a new module or counter set. */
void allocator_note_made(struct block_allocator *allocator, struct retired_object *object);

bool allocator_free(struct block_allocator *allocator, void *pointer, struct failure *failure);

/* ---- With the allocator's lock held ---- */

/* Finds the live block that holds `address`, in the pool, a dedicated one, or a variable. */
bool allocator_find_block(const struct block_allocator *allocator, uint64_t address,
                          struct pool_block *block);

/* Whether `address` is in any of the context's slabs, be it in a live block or not. */
bool allocator_covers(const struct block_allocator *allocator, uint64_t address);

/* Checks that the range lies within one live block. As job_scope needs, `data` is the allocator. */
bool allocator_check_range(void *data, uint64_t address, uint64_t size, struct failure *failure);
