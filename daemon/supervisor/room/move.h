/*
 * Takes one tenant's memory of one device through the states of tenants/residence.h. Whose turn it
 * is, room.h decides.
 */
#pragma once

#include "daemon/supervisor/tenants/residence.h"

/* The bytes that could leave the device. */
uint64_t move_movable_bytes(const struct residence *residence);

/* The bytes of the whole slabs that would leave, if `bytes` had to. */
uint64_t move_round_to_slabs(struct residence *residence, uint64_t bytes);

/* Starts moving at least `bytes` out, or else all. The state must be ON_DEVICE or AWAY. */
void move_begin_leaving(struct residence *residence, uint64_t bytes, bool only_if_idle);

/* Starts bringing everything back. The state must be AWAY, and the ledger must have room. */
void move_begin_return(struct residence *residence);

/* Goes on as far as it can without waiting. */
void move_advance(struct residence *residence);

/* Records why the memory cannot move, and logs that unless it is known. */
void move_set_problem(struct residence *residence, const struct failure *problem);

/* Forgets all that is on the host. No slab may be needed again, or still be away. */
void move_close_store(struct residence *residence);
