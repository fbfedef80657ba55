/*
 * The steps that take a paused tenant's slabs to the host and back.
 *
 *   out:  copy to the host store;  unmap in every worker;  close the descriptor, which frees the
 * room back: make new memory;         map it in every worker; copy from the store
 *
 * At every moment the supervisor holds the slab's whole contents, by one descriptor or the other,
 * and `move.away` says which. So a step that a worker's death cuts short is simply done again.
 * Each call looks at where the slabs are, starts the steps that can start, and returns whether
 * nothing is left to do. A step that ends schedules the next call. One that fails sets the
 * residence's `failed` and `problem`.
 */
#pragma once

#include "daemon/supervisor/tenants/residence.h"

/* Moves out the slabs that are `chosen`. After a failure, only those that are copied already. */
bool steps_leave(struct residence *residence);

/* Brings back every slab. After a failure, it only waits for the steps that are under way. */
bool steps_return(struct residence *residence);
