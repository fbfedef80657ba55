/*
 * Turns a device's tick counts, which wrap, into times on CLOCK_MONOTONIC. The device's ticks give
 * a duration apart from whole wraps, and the host's clock tells how many wraps to add. For the
 * queue thread only.
 */
#pragma once

#include "daemon/backend/backend.h"
#include "daemon/backend/level_zero/discovery.h"

struct level_zero_timeline {
    ze_device_handle_t device;
    double tick_ns;       /* 0 if the device has no timer */
    uint64_t job_mask;    /* the valid bits of a job's ticks */
    uint64_t common_mask; /* the bits that are also valid in the device's current time */

    /* The anchor: one moment that was read on both clocks, and is renewed from time to time. */
    uint64_t next_anchor_ns;
    bool anchored;
    uint64_t anchor_ns;
    uint64_t anchor_ticks;
};

/* What the device and the host saw of one job. */
struct timeline_observation {
    uint64_t start_ticks;
    uint64_t end_ticks;
    uint64_t earliest_ns; /* the job did not start before this */
    uint64_t running_ns;  /* the job was last seen running; 0 if never polled so */
    uint64_t ended_ns;    /* the job had ended by this time */
};

void level_zero_timeline_init(struct level_zero_timeline *timeline,
                              const struct found_device *device);

/* Renews the anchor from the device's clock, unless that was done lately. The two clocks drift. */
void level_zero_timeline_refresh(struct level_zero_timeline *timeline, uint64_t now_ns);

/*
 * Returns the job's start and duration. They are not measured if the job went unpolled for so long
 * that the counter's wraps cannot be counted.
 */
struct backend_times level_zero_timeline_place(const struct level_zero_timeline *timeline,
                                               const struct timeline_observation *job);
