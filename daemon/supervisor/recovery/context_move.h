/*
 * Moves a context to another worker of its tenant. Each of its slabs and modules first gets a
 * replica in the new worker, which can fail. Only when all have one do the replicas take the
 * originals' places, so a move that fails changes nothing.
 */
#pragma once

#include "daemon/supervisor/workers/context.h"
#include "daemon/supervisor/workers/worker.h"

/* Whether the context could leave a worker that is still running, with all that it holds. */
bool context_can_move(const struct context *context);

/*
 * Moves the context. The old worker must have released it or have no process, and `to` must have no
 * process. The client keeps the addresses of its slabs and the handles of its modules.
 */
bool context_move(struct context *context, struct worker *to, struct failure *failure);
