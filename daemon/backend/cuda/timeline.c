#include "daemon/backend/cuda/timeline.h"

#include <math.h>

#include "proto/base/util.h"

/* The anchor is replaced at this age, up to which a float of milliseconds is exact to 16 ns. */
#define RENEW_AFTER_MS 250.0F

/*
 * An anchor this old is ignored: the clocks may have drifted so far apart that the job's earliest
 * possible start is the better estimate.
 */
#define FORGET_AFTER_MS 2000.0F

/* If the host's own observations fix a job's start to within this, the anchor is not consulted. */
#define TIGHT_NS (20 * NS_PER_US)

/*
 * The host sees an end much sooner than a GPU acts on a launch, so a job's latest start is the
 * closer bound. Letting the GPU's clock gain this fraction, which is more than it drifts, keeps the
 * anchor against that bound.
 */
#define GAIN_DIVISOR 8192

bool cuda_timeline_needs_anchor(const struct cuda_timeline *timeline,
                                const struct cuda_timeline_job *job)
{
    return timeline->anchored &&
           job->latest_end_ns > job->earliest_start_ns + job->duration_ns + TIGHT_NS;
}

uint64_t cuda_timeline_place(struct cuda_timeline *timeline, const struct cuda_timeline_job *job,
                             bool *becomes_anchor)
{
    int64_t earliest_ns = (int64_t)job->earliest_start_ns;
    int64_t started_ns = earliest_ns;
    bool has_distance = cuda_timeline_needs_anchor(timeline, job);
    if (has_distance && fabsf(job->since_anchor_ms) < FORGET_AFTER_MS) {
        int64_t offset_ns = (int64_t)((double)job->since_anchor_ms * NS_PER_MS);
        int64_t latest_ns = (int64_t)job->latest_end_ns - (int64_t)job->duration_ns;
        started_ns = MIN(timeline->anchor_ns + offset_ns, latest_ns);
        started_ns = MAX(started_ns, earliest_ns);
        timeline->anchor_ns = started_ns - offset_ns;
    }

    /* A long job of another queue may have started before the anchor, and must not replace it. */
    *becomes_anchor = !has_distance || job->since_anchor_ms > RENEW_AFTER_MS;
    if (*becomes_anchor)
        *timeline = (struct cuda_timeline){.anchored = true, .anchor_ns = started_ns};
    return (uint64_t)started_ns;
}

uint64_t cuda_clock_place(struct cuda_clock *clock, uint64_t device_started_ns,
                          const struct cuda_timeline_job *job)
{
    int64_t since_ns = (int64_t)(device_started_ns - clock->device_ns);
    int64_t guess_ns = (int64_t)(clock->host_ns + (uint64_t)since_ns +
                                 (uint64_t)(MAX(since_ns, 0) / GAIN_DIVISOR));
    int64_t started_ns = MIN(guess_ns, (int64_t)(job->latest_end_ns - job->duration_ns));
    started_ns = MAX(started_ns, (int64_t)job->earliest_start_ns);
    if (started_ns != guess_ns)
        *clock = (struct cuda_clock){device_started_ns, (uint64_t)started_ns};
    return (uint64_t)started_ns;
}
