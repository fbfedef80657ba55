/* Gathers memory that nobody uses, for a lease that was refused. */
#pragma once

#include "daemon/supervisor/workers/context.h"

/*
 * Empties the daemon's pools. If that can make up for what is missing, it also asks other contexts
 * for their spare slabs, and stops workers that have no client. True if memory is on its way back,
 * so that the lease may yet succeed. With `over_quota`, only the tenant's own memory helps.
 */
bool reclaim_memory(const struct context *asker, Xpud__MemoryKind kind, uint64_t size,
                    bool over_quota);
