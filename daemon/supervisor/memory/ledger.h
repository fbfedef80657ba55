/*
 * The accounts of memory: each tenant's quota, each device's size, and the host's RAM. They are our
 * own, because a memfd of any size can be made and would only run out when it is touched.
 */
#pragma once

#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/memory/way_back.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "daemon/supervisor/workers/worker.h"
#include "daemon/supervisor/workers/worker_table.h"

/* The device memory that one worker's own GPU context is estimated to take. */
uint64_t ledger_gpu_context_bytes(const struct device *device);

/* Checks that `size` more bytes fit every account. */
bool ledger_check(const struct residence *residence, Xpud__MemoryKind kind, uint64_t size,
                  struct failure *failure);

/* As ledger_check, for device memory that the driver allocates by itself, which cannot move. */
bool ledger_check_driver_memory(const struct residence *residence, uint64_t size,
                                struct failure *failure);

/* Updates the charge for device memory that a driver allocates by itself, or for a CUDA program. */
void ledger_recount_driver_memory(struct residence *residence, uint64_t before_bytes,
                                  uint64_t now_bytes);

/* Checks and charges every account. Call this before allocating the memory. */
bool ledger_charge(const struct worker *worker, Xpud__MemoryKind kind, uint64_t size,
                   struct failure *failure);
void ledger_refund(const struct worker *worker, Xpud__MemoryKind kind, uint64_t size);

/* What the tenant and its counterpart for containers hold of the quota that they share. */
uint64_t ledger_quota_used_bytes(const struct device *device, const struct tenant *tenant);

/* Checks only that `size` more bytes fit the tenant's quota. */
bool ledger_check_quota(const struct residence *residence, uint64_t size, struct failure *failure);

/* By how many bytes such a slab would pass a limit now; 0 if it fits. */
uint64_t ledger_shortfall(const struct residence *residence, Xpud__MemoryKind kind, uint64_t size);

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

/* ---- Device memory that moves to the host. It counts toward its tenant's quota there too. ---- */

enum move_purpose {
    MOVE_FOR_ALLOCATION, /* the host must also keep a way back for it */
    MOVE_FOR_RETURN,     /* it may use all that the host keeps free */
    MOVE_FOR_SUSPENSION,
};

/* How much others must give up before all the tenant's memory, and `size` more, fits the device. */
uint64_t ledger_room_needed(const struct residence *residence, uint64_t size, bool keep_reserve);

/* Checks that the host has room for the bytes that leave. */
bool ledger_check_move(const struct worker_table *table, const struct device_change *change,
                       enum move_purpose purpose, struct failure *failure);

/* Checks that displaced tenants could still return if this one had `size` more on the device. */
bool ledger_check_way_back(const struct residence *residence, uint64_t size,
                           struct failure *failure);

/* End and renew the device's charge for a slab. They check nothing. */
void ledger_move_out(struct residence *residence, uint64_t size);
void ledger_move_in(struct residence *residence, uint64_t size);

/* As ledger_refund, for a slab that has moved out. */
void ledger_refund_moved(const struct worker *worker, uint64_t size);
