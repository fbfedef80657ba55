/*
 * Gathers memory that nobody uses, for a request that was refused some. The daemon's pools are
 * emptied first. If that is not enough but more would be, other contexts are asked for their spare
 * slabs, and workers that have no client are stopped.
 */
#pragma once

#include "daemon/supervisor/requests/request.h"

/* Starts gathering, and returns whether the request is worth running again shortly. */
bool memory_is_coming_back(const struct request *request, Xpud__MemoryKind kind, uint64_t size,
                           const struct failure *refusal);
