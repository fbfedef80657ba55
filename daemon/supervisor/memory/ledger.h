/*
 * The accounts of memory: each tenant's quota, each device's size, and the host's RAM. They are our
 * own, because a memfd of any size can be made and would only run out when it is touched.
 */
#pragma once

#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "daemon/supervisor/workers/worker.h"
#include "daemon/supervisor/workers/worker_table.h"

/* The device memory that one worker's own GPU context is estimated to take. */
uint64_t ledger_gpu_context_bytes(const struct device *device);

/* Checks that `size` more bytes fit every account. */
bool ledger_check(const struct worker *worker, Xpud__MemoryKind kind, uint64_t size,
                  struct failure *failure);

/* Updates the charge for device memory that a worker's driver allocates by itself. */
void ledger_recount_driver_memory(const struct worker *worker, uint64_t before_bytes,
                                  uint64_t now_bytes);

/* Checks and charges every account. Call this before allocating the memory. */
bool ledger_charge(const struct worker *worker, Xpud__MemoryKind kind, uint64_t size,
                   struct failure *failure);
void ledger_refund(const struct worker *worker, Xpud__MemoryKind kind, uint64_t size);

/* What the tenant and its counterpart for containers hold of the quota that they share. */
uint64_t ledger_quota_used_bytes(const struct device *device, const struct tenant *tenant);

/* Checks only that `size` more bytes fit the tenant's quota. */
bool ledger_check_quota(const struct worker *worker, uint64_t size, struct failure *failure);

/* By how many bytes such a slab would pass a limit now; 0 if it fits. */
uint64_t ledger_shortfall(const struct worker *worker, Xpud__MemoryKind kind, uint64_t size);

/* The device memory that the tenant could lease now, if it first gave back `unused_bytes`. */
uint64_t ledger_free_bytes(const struct worker_table *table, const struct device *device,
                           const struct tenant *tenant, uint64_t unused_bytes);

/* What a tenant with these limits can hold of one kind, when it has the machine to itself. */
uint64_t ledger_limit_of_kind(const struct config *config, const struct device *device,
                              const struct limits *limits, Xpud__MemoryKind kind);

/* As ledger_limit_of_kind, for all kinds together. */
uint64_t ledger_limit(const struct config *config, const struct device *device,
                      const struct limits *limits);

/* Whether the tenant may start one more worker, whose GPU context takes device memory. */
bool ledger_check_worker(const struct worker_table *table, const struct device *device,
                         const struct tenant *tenant, struct failure *failure);
