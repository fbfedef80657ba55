/*
 * A tenant that was moved out to make room must be able to return to a full device. Others then
 * leave before its own memory frees the host, so the host must hold both for a moment. The ledger
 * keeps that much of host_memory free, for as long as anyone is displaced.
 */
#pragma once

#include "daemon/supervisor/workers/worker_table.h"

/* What is about to change on one device. */
struct device_change {
    const struct device *device;
    uint64_t leaving_bytes;  /* are displaced */
    uint64_t arriving_bytes; /* are allocated, or come back from a suspension */
};

/*
 * The host memory that any order of returns can need on top of what is displaced now. A return
 * displaces at most what is out, and each move can overshoot by a slab.
 */
uint64_t way_back_on_device(uint64_t displaced_bytes, uint64_t movable_bytes,
                            uint64_t largest_slab_bytes);

/* The sum of that over all devices, after `change` unless that is NULL. */
uint64_t way_back_bytes(const struct worker_table *table, const struct device_change *change);

/* Whether any tenant but `residence`'s own is displaced from its device. */
bool way_back_is_needed_by_others(const struct residence *residence);
