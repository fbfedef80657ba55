/*
 * Which worker a context is in. A tenant's contexts on a device start out in one worker, which is
 * what makes them cheap, and are spread over more only on request or after a fault.
 *
 * A GPU's driver does not say which kernel faulted, so each context that had one running is a
 * suspect. One suspect moves to a new worker; of several, half do, so a culprit that goes on
 * faulting is soon alone. A culprit that comes back as a new process each time cannot be moved: for
 * that, a worker that faults twice in a short while takes no more new contexts.
 */
#pragma once

#include "daemon/supervisor/clients/client.h"
#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "daemon/supervisor/workers/worker.h"
#include "daemon/supervisor/workers/worker_table.h"

/*
 * Chooses or creates the worker for a client's new context, which with `own_worker` shares it with
 * no other. That worker may have no process yet. NOT_READY means try again shortly.
 */
struct worker *placement_choose(struct worker_table *table, struct device *device,
                                const struct client *client, bool own_worker,
                                struct failure *failure);

/* How many workers count toward the tenant's limit on the device. */
uint64_t placement_count_workers(struct worker_table *table, const struct device *device,
                                 const struct tenant *tenant);

/* Whether a retiring worker's contexts may have a new worker, for which the limit is one higher. */
bool placement_has_room_for_successor(const struct worker *worker);

/*
 * Moves suspects out of a worker whose process has just died of a fault. `population` is how many
 * contexts the worker had at that moment, with those that were closing. Returns the worker that was
 * made for the suspects, which the caller starts, or NULL.
 */
struct worker *placement_separate_suspects(struct worker *worker, size_t population);
