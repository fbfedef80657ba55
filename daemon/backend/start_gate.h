/*
 * How a worker learns that a kernel has begun, and cancels one that has not.
 *
 * Just before a kernel's first instruction, a driver that supports this passes the launch's gate:
 * it writes the launch's sequence number (the stamp) into memory that outlives the worker. Once the
 * worker has closed a queue's stamps, no more of its launches pass. A launch that the driver does
 * not stamp must be assumed to run from the moment that it is submitted.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "daemon/backend/device_stamp.h"

#define START_STAMPS_CLOSED (1ULL << 63)

/* How far one queue's launches have got, by sequence number. */
struct start_stamps {
    /* The last launch that began, ORed with START_STAMPS_CLOSED once closed. */
    _Atomic uint64_t begun;
    _Atomic uint64_t faulted; /* the launch that crashed the process, if the driver can tell */
    _Atomic uint64_t step;    /* the last `step` of a gate that was passed */
};

/* Tells the driver where and what to stamp for one launch. */
struct start_gate {
    struct start_stamps *stamps;
    uint64_t sequence;
    /*
     * Unless 0, the launch is a step of a replay, whose sequence an earlier step stamps. This
     * number is then stamped too, or on a GPU instead.
     */
    uint64_t step;
    /* Where a GPU's kernel stamps its own start, in place of `stamps`; or NULL. */
    struct device_stamp *device_stamp;
    bool accepted; /* set by the backend if this launch's start will be stamped */
    /*
     * Set if an earlier launch of the same span is stamped. The two are lost or kept together, so
     * this launch need not wait for its own stamp to be written.
     */
    bool follows_launch;
    /*
     * Set for a launch in a recording. The driver then keeps this gate's address, and reads the
     * gate at each replay.
     */
    bool is_recorded;
};

static inline uint64_t start_stamps_last_begun(const struct start_stamps *stamps)
{
    return atomic_load(&stamps->begun) & ~START_STAMPS_CLOSED;
}

static inline bool start_stamps_are_closed(const struct start_stamps *stamps)
{
    return atomic_load(&stamps->begun) & START_STAMPS_CLOSED;
}

/* Closes a queue's gates: from now on, start_gate_pass fails for all of its launches. */
static inline void start_stamps_close(struct start_stamps *stamps)
{
    atomic_fetch_or(&stamps->begun, START_STAMPS_CLOSED);
}

/*
 * Stamps a launch as begun. Returns false if the queue's gates are closed, and then neither this
 * launch nor any later job may run.
 */
static inline bool start_gate_pass(const struct start_gate *gate)
{
    uint64_t last = start_stamps_last_begun(gate->stamps);
    if (!atomic_compare_exchange_strong(&gate->stamps->begun, &last, gate->sequence))
        return false;
    if (gate->step)
        atomic_store_explicit(&gate->stamps->step, gate->step, memory_order_relaxed);
    return true;
}
