/*
 * Each stream and each finished graph takes a slot in a pool of the driver's. The driver grows that
 * pool on demand, and waits for every running kernel when it does, so one long kernel would stop
 * all of the worker's queues. We therefore grow the pool ourselves, while the device is idle. The
 * driver never shrinks it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct stream_slots {
    size_t made; /* how many the pool is known to have */
    size_t taken;
};

/*
 * Grows the pool if few slots are free. No job may be in flight. A failure is ignored, because the
 * driver will still grow the pool when it must.
 */
void stream_slots_top_up(struct stream_slots *slots);

/* Whether a graph that only saves time may take a slot, leaving enough for queues and recordings.
 */
bool stream_slots_can_spare_one(const struct stream_slots *slots);
