/* The supervisor's own descriptors: every client, slab and module takes one. */
#pragma once

#include "daemon/supervisor/tenant.h"

/* Fills a closed standard stream, whose number libuv must not get, and raises the soft limit. */
void descriptors_prepare(void);

/* Refuses what needs another once half are in use: restoring a worker takes a copy of each. */
bool descriptors_check_room(struct failure *failure);

/* Refuses a tenant that has half of those, so that it cannot lock the others out. */
bool descriptors_check_share(const struct tenant *tenant, struct failure *failure);
