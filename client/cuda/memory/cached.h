/*
 * Memory that the driver keeps in caches of its own: a pool's, and that of a device's graphs. What
 * is charged is the size of the cache, which the driver lowers when it sees fit.
 */
#pragma once

#include "client/cuda/driver/api.h"
#include "client/cuda/session/device.h"

/* A cache grows by multiples of this. */
#define CACHE_STEP_BYTES (32ULL << 20)

/* Brings the charges for the device's caches up to date. */
void cached_recount(struct device *device);

/* As account_charge, but empties the caches before it gives up. */
enum cu_result cached_charge(struct device *device, uint64_t bytes);

/* Changes a cache's charge, at `charged_bytes`, to what it has been found to hold. */
void cached_set_charge(struct device *device, uint64_t *charged_bytes, uint64_t bytes);

/* ---- What pools.c and graphs.c provide. The account lock is held, and the thread relaxed. ---- */

void pools_recount(struct device *device, bool trim);
void graphs_recount(struct device *device, bool trim);

/* Whether a pool is shared with another process. */
bool pools_any_shared(void);
