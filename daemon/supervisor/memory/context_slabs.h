/* The slabs that a context holds, which are the only memory that its jobs may name. */
#pragma once

#include "daemon/supervisor/memory/slab.h"
#include "daemon/supervisor/workers/context.h"

/*
 * Gives the context the caller's reference to the slab, which is dropped on failure.
 * context_send_grant then tells the worker.
 */
bool context_add_slab(struct context *context, struct slab *slab, struct failure *failure);

/* Finds the slab that starts at `address`. */
struct slab *context_find_slab(const struct context *context, uint64_t address,
                               struct failure *failure);

/* Returns one of the context's slabs. `index` is below `context->slabs.count`. */
struct slab *context_slab_at(const struct context *context, size_t index);

/* Undoes one context_add_slab. After the last, the worker revokes the context's use of the slab. */
bool context_remove_slab(struct context *context, uint64_t address, struct failure *failure);

/*
 * Drops all slabs of a context that is closing. With `still_mapped` its client may go on writing to
 * them, so none is pooled.
 */
void context_release_slabs(struct context *context, bool still_mapped);

/* Fails if the context holds memory that did not survive a worker's death. */
bool context_check_intact(const struct context *context, struct failure *failure);
