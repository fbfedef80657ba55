/*
 * The accounts of memory: each tenant's quota, each device's size, and the host's RAM. They are our
 * own, because a memfd of any size can be made and would only run out when it is touched.
 */
#pragma once

#include "daemon/supervisor/slab.h"

/* Before the memory is made. It also reserves the slab's addresses. */
bool ledger_charge(struct slab *slab, struct failure *failure);
void ledger_refund(const struct slab *slab);

/* If not, there is no point in emptying anyone's pool for it. */
bool ledger_could_ever_fit(const struct worker *worker, Xpud__MemoryKind kind, uint64_t size);
