/* The supervisor's own descriptors: every client, slab and module takes one. */
#pragma once

#include "daemon/supervisor/tenants/tenant.h"

/* Fills a closed standard stream, whose number libuv must not get, and raises the soft limit. */
void descriptors_prepare(void);

/*
 * Whether someone who has `held` of them may have another. Only half the limit is given out,
 * because restoring a worker takes a copy of each, and the last of that half is for newcomers
 * (reserve.h).
 */
bool descriptors_check_reserve(uint64_t held, struct failure *failure);

/* Checks for room for a descriptor that the tenant holds only until a reply has been sent. */
bool descriptors_check_temporary(const struct tenant *tenant, struct failure *failure);

/* Checks for room for a descriptor that the tenant keeps. No tenant gets over half of them. */
bool descriptors_check_share(const struct tenant *tenant, struct failure *failure);

/* Whether the tenant is so far below its limit that it may keep descriptors it can do without. */
bool descriptors_are_plentiful(const struct tenant *tenant);
