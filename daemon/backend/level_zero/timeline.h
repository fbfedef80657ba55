/*
 * Turns a device's tick counts, which wrap, into times on CLOCK_MONOTONIC. The device's clock
 * gives a duration up to whole wraps, and the host's counts those. For the queue thread only.
 */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/level_zero/discovery.h"

struct timeline {
    ze_device_handle_t device;
    double tick_ns;       /* 0 if the device has no timer */
    uint64_t job_mask;    /* the valid bits of a job's ticks */
    uint64_t common_mask; /* those that are valid in the device's current time too */

    /* One moment on both clocks. */
    uint64_t next_anchor_ns;
    bool anchored;
    uint64_t anchor_ns;
    uint64_t anchor_ticks;
};

/* What the device and the host saw of one job. */
struct observation {
    uint64_t start_ticks;
    uint64_t end_ticks;
    uint64_t earliest_ns; /* it did not start before this */
    uint64_t running_ns;  /* it had not ended at this time; 0 if nobody looked */
    uint64_t ended_ns;    /* it had ended by now */
};

void timeline_init(struct timeline *timeline, const struct found_device *device);

/* Reads the device's clock, unless that was done lately. The two clocks drift apart. */
void timeline_refresh(struct timeline *timeline, uint64_t now_ns);

/* Not measured if the job went unwatched for so long that its wraps cannot be counted. */
struct backend_times timeline_place(const struct timeline *timeline, const struct observation *job);
