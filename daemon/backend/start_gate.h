/*
 * How a worker learns that a kernel has begun, and takes back one that has not. A driver that takes
 * part stamps each launch's sequence number into memory that outlives the worker, just before the
 * kernel's first instruction. A launch with no stamp must be assumed to run from the moment that it
 * is submitted.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "daemon/backend/device_stamp.h"

#define START_STAMPS_CLOSED (1ULL << 63)

/* One for each queue. */
struct start_stamps {
    _Atomic uint64_t begun;   /* the last launch that began, and START_STAMPS_CLOSED */
    _Atomic uint64_t faulted; /* the launch that crashed the process, if the driver can tell */
};

/* One for each launch. */
struct start_gate {
    struct start_stamps *stamps;
    uint64_t sequence;
    bool accepted; /* set by a backend whose driver will call start_gate_pass, or stamp */

    /* Where a GPU's kernel stamps its own start, in place of `stamps`; or NULL. */
    struct device_stamp *device_stamp;
    /* An earlier launch ends together with this one, so its stamp covers what this one does. */
    bool follows_launch;
    /* The launch is recorded. The driver keeps this gate's address, and reads it at each replay. */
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

/* From now on, no launch of the queue passes its gate. */
static inline void start_stamps_close(struct start_stamps *stamps)
{
    atomic_fetch_or(&stamps->begun, START_STAMPS_CLOSED);
}

/* Stamps a launch as begun. If this is false, neither it nor any job behind it may run. */
static inline bool start_gate_pass(const struct start_gate *gate)
{
    uint64_t last = start_stamps_last_begun(gate->stamps);
    return atomic_compare_exchange_strong(&gate->stamps->begun, &last, gate->sequence);
}
