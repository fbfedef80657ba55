/*
 * Maps the device's time onto CLOCK_MONOTONIC without ever waiting for the device.
 *
 * CUDA only tells the distance between two events, as a float. So the start event of a finished
 * job is kept as an anchor, and replaced before the float gets coarse. The anchor's own time is
 * never known exactly, but every job bounds it: none starts before it was submitted, or ends after
 * it was seen to. Moving the anchor just enough to satisfy each job also follows the clocks' drift.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct timeline {
    bool anchored;
    int64_t anchor_ns;
};

struct timeline_job {
    float since_anchor_ms; /* to its start; only if timeline_needs_anchor says so */
    uint64_t duration_ns;
    uint64_t earliest_start_ns;
    uint64_t latest_end_ns;
};

/* Asking for a distance takes microseconds, and a job with tight bounds does without. */
bool timeline_needs_anchor(const struct timeline *timeline, const struct timeline_job *job);

/* Returns when the job started. With `*becomes_anchor` set, its start event is the anchor now. */
uint64_t timeline_place(struct timeline *timeline, const struct timeline_job *job,
                        bool *becomes_anchor);
