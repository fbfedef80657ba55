#include "daemon/backend/cuda/timeline.h"

#include <math.h>

#include "proto/base/util.h"

/* Up to here, a float of milliseconds is exact to 16 ns. */
#define RENEW_AFTER_MS 250.0F

/* Over this long, the clocks may drift further apart than a job starts from its earliest. */
#define FORGET_AFTER_MS 2000.0F

/* Bounds this close leave an anchor nothing to add. */
#define TIGHT_NS (20 * NS_PER_US)

bool timeline_needs_anchor(const struct timeline *timeline, const struct timeline_job *job)
{
    return timeline->anchored &&
           job->latest_end_ns > job->earliest_start_ns + job->duration_ns + TIGHT_NS;
}

uint64_t timeline_place(struct timeline *timeline, const struct timeline_job *job,
                        bool *becomes_anchor)
{
    int64_t earliest_ns = (int64_t)job->earliest_start_ns;
    int64_t started_ns = earliest_ns;
    bool has_distance = timeline_needs_anchor(timeline, job);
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
        *timeline = (struct timeline){.anchored = true, .anchor_ns = started_ns};
    return (uint64_t)started_ns;
}
