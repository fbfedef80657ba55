/*
 * Maps the device's time onto CLOCK_MONOTONIC without ever waiting for the device.
 *
 * CUDA only tells the time between two events, as a float. So the start event of a finished job is
 * kept as a reference point, the anchor, and is replaced before the float gets coarse. The anchor's
 * own time is never known exactly, but every job bounds it: no job starts before it was submitted,
 * or ends after the host saw it finished. Moving the anchor just enough to satisfy each job also
 * follows the clocks' drift. A kernel that times itself reads the GPU's clock, which has an anchor
 * of its own and the same bounds.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct cuda_timeline {
    bool anchored;
    int64_t anchor_ns;
};

/* A reading of the GPU's clock, and the host's time that it is taken for. It starts zeroed. */
struct cuda_clock {
    uint64_t device_ns;
    uint64_t host_ns;
};

/* What is known about the time of a finished job. */
struct cuda_timeline_job {
    /* From the anchor to the job's start; set only if cuda_timeline_needs_anchor is true. */
    float since_anchor_ms;
    uint64_t duration_ns;
    uint64_t earliest_start_ns;
    uint64_t latest_end_ns;
};

/*
 * Whether placing the job needs its distance from the anchor. Asking the driver for that takes
 * microseconds, so a job whose start is already known closely goes without.
 */
bool cuda_timeline_needs_anchor(const struct cuda_timeline *timeline,
                                const struct cuda_timeline_job *job);

/*
 * Returns when the job started. If this sets `*becomes_anchor`, the caller must keep the job's
 * start event as the new anchor.
 */
uint64_t cuda_timeline_place(struct cuda_timeline *timeline, const struct cuda_timeline_job *job,
                             bool *becomes_anchor);

/* Returns when a job started, given the GPU's own reading of that. */
uint64_t cuda_clock_place(struct cuda_clock *clock, uint64_t device_started_ns,
                          const struct cuda_timeline_job *job);
