/*
 * What the program is charged on each device. The daemon is always told the whole amount, so a new
 * daemon needs nothing but the next message. While there is none, the last limit that one gave
 * holds for this process alone.
 */
#pragma once

#include "client/cuda/driver/api.h"
#include "client/cuda/session/device.h"
#include "proto/base/failure.h"

/*
 * One recursive lock guards the accounts, and the tables of contexts and memory. It is held while
 * the daemon answers, and all the time that the program is suspended.
 */
void account_lock(void);
void account_unlock(void);

/* Charges bytes that are about to be allocated. A limit gives CU_OUT_OF_MEMORY. */
enum cu_result account_charge(struct device *device, uint64_t bytes);

/* Charges bytes that the driver has allocated already, even past a limit. */
void account_charge_held(struct device *device, uint64_t bytes);

void account_refund(struct device *device, uint64_t bytes);

/* The same three for a context, whose size the daemon estimates. */
enum cu_result account_add_context(struct device *device);
void account_add_held_context(struct device *device);
void account_remove_context(struct device *device);

bool account_has_context(const struct device *device);

/* Lowers the driver's figures to the tenant's. */
void account_limit_sizes(struct device *device, size_t *available, size_t *total);

/* Gives back what was kept for the next allocation. */
void account_settle(struct device *device);

/* Tells a new daemon what the program holds. */
void account_repeat(struct device *device);

/* A suspended program is charged nothing. Resuming fails if its memory no longer fits. */
void account_suspend(struct device *device);
bool account_resume(struct device *device, struct failure *failure);
