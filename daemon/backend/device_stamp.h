/*
 * Start stamps that a GPU writes: each kernel stores its job's sequence number as it begins, so the
 * supervisor can tell which jobs a dead worker had started. Unlike the gates of
 * daemon/backend/start_gate.h, these stop no kernel: one that waits on the GPU still runs when its
 * turn comes.
 *
 * A GPU can write only to pinned memory, and unpinning waits for every running kernel. So these
 * stamps are not in each queue's own state, but in one table that a worker pins when it starts and
 * shares with the supervisor. A queue that finds the table full has no stamps.
 */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

#define DEVICE_STAMP_COUNT 4096

struct device_stamp {
    _Atomic uint64_t begun; /* sequence number of the last launch or replay begun */
    _Atomic uint64_t step;  /* the last `step` of a start gate */
    uint64_t context;
    uint64_t queue; /* 0 if the entry is free */
};

struct device_stamps {
    alignas(4096) struct device_stamp entries[DEVICE_STAMP_COUNT];
};
