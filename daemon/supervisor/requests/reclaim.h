/*
 * Gathers memory that nobody uses, for a request that was refused some. The daemon's pools are
 * emptied first. If that is not enough but more would be, other contexts are asked for their spare
 * slabs, and workers that have no client are stopped. Last, idle tenants move to the host.
 */
#pragma once

#include "daemon/supervisor/requests/request.h"

/* Starts gathering, and returns whether to run the request again shortly. May add to `refusal`. */
bool memory_is_coming_back(struct request *request, Xpud__MemoryKind kind, uint64_t size,
                           struct failure *refusal);

/* The same for a CUDA program. Its memory would never give the room back, so no tenant moves out.
 */
bool reclaim_for_program(const struct request *request, const struct residence *own, uint64_t size,
                         const struct failure *refusal);

/* What could be gathered of the memory that a tenant is charged for on a device. */
uint64_t reclaim_count_unused(const struct worker_table *table, const struct device *device,
                              const struct tenant *tenant);

/*
 * What the client's budget of memory would allow it on the device, once the contexts with that
 * budget had returned their unused slabs. UINT64_MAX if it has no budget.
 */
uint64_t reclaim_count_budget_room(const struct client *client, const struct worker_table *table,
                                   const struct device *device);
