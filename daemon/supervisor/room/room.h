/*
 * Makes room on a device by moving tenants' memory to the host, and brings it back. policy.h
 * chooses who leaves, move.h takes one tenant out or in, and steps.h its slabs.
 *
 * Nothing here waits for a particular event. Whatever changes a residence sets the worker table's
 * move timer, and room_advance then works out from the records what is left to do.
 */
#pragma once

#include "daemon/supervisor/workers/worker_table.h"

/*
 * Makes room for `size` more bytes of device memory, which the ledger or the driver has refused.
 * Returns whether they are worth asking for again shortly. If only the host's limit is in the way,
 * it adds that to `refusal`.
 */
bool room_make(struct residence *asker, uint64_t size, struct failure *refusal);

/* Whether moves are under way that take more of the host's RAM now than when they are done. */
bool room_host_is_settling(const struct worker_table *table);

/* Advances every move, and starts those that suspensions and waiting tenants call for. */
void room_advance(struct worker_table *table);

/* At shutdown, frees what is on the host. */
void room_stop(struct worker_table *table);
