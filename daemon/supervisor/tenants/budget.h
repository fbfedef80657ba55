/*
 * A budget: a limit on memory, within a tenant's own, that some of its processes have chosen to
 * share. `xpuctl exec --memory` makes one for a command. It holds on each device, and a command
 * that another one starts has a budget inside the other's.
 *
 * Every function accepts NULL for a budget, which stands for none.
 */
#pragma once

#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/tenants/tenant.h"

struct budget {
    struct list link; /* in its tenant's budgets */
    size_t refs;      /* its clients, its charges, and the budgets inside it */
    struct budget *outer;
    uint64_t id;
    uint64_t limit_bytes;
    uint64_t used_bytes[MAX_DEVICES];
};

/* Returns a reference to the tenant's budget with this id and limit inside `outer`, or to a new
 * one. */
struct budget *budget_join(struct tenant *tenant, struct budget *outer, uint64_t id,
                           uint64_t limit_bytes, struct failure *failure);
void budget_unref(struct budget *budget);

/* The smallest limit of the budget and those around it; UINT64_MAX for none. */
uint64_t budget_limit_bytes(const struct budget *budget);

/* How much more the budget and those around it allow on the device; UINT64_MAX for none. */
uint64_t budget_free_bytes(const struct budget *budget, const struct device *device);

bool budget_check(const struct budget *budget, const struct device *device, uint64_t size,
                  struct failure *failure);

/* Charges what budget_check has allowed. Returns the budget, which lasts until budget_refund. */
struct budget *budget_charge(struct budget *budget, const struct device *device, uint64_t size);
void budget_refund(struct budget *budget, const struct device *device, uint64_t size);
