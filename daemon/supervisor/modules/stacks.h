/*
 * The device memory that a driver keeps for kernels' private variables. A worker has one set of
 * stacks, sized for the loaded kernel that needs most, and its tenant is charged for them as for
 * device memory. A module that needs any is not kept loaded once it is unused.
 */
#pragma once

#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/modules/module.h"
#include "daemon/supervisor/workers/worker.h"
#include "daemon/supervisor/workers/worker_table.h"

/* Charges for a module that has just been loaded. On failure, `*refused_bytes` did not fit. */
bool stacks_charge(struct module *module, uint64_t *refused_bytes, struct failure *failure);

/* Records the stack memory that the module needs, without checking any limit. */
void stacks_set(struct module *module, uint64_t bytes);

/* Returns the bytes that the worker is charged for stacks. */
uint64_t stacks_total(const struct worker *worker);

/* Whether the device will soon have memory back from a module that is unloading. */
bool stacks_are_leaving(const struct worker_table *table, const struct device *device);
