#include "daemon/backend/level_zero/timeline.h"

#include <math.h>

#include "proto/base/util.h"

#define ANCHOR_PERIOD_NS (100 * NS_PER_MS)
#define ANCHOR_GOOD_NS (50 * NS_PER_US)
#define ANCHOR_ATTEMPTS 3

/* How far the clocks may disagree: a fixed part, and twice the most that NTP slews the host's. */
#define TOLERANCE_NS 1e6
#define TOLERANCE_RATIO 1e-3

static uint64_t mask_of(uint32_t bits)
{
    return bits == 0 || bits >= 64 ? UINT64_MAX : (1ULL << bits) - 1;
}

void level_zero_timeline_init(struct level_zero_timeline *timeline,
                              const struct found_device *device)
{
    const ze_device_properties_t *properties = &device->properties;
    uint64_t hertz = properties->timerResolution;
    uint64_t job_mask = mask_of(properties->kernelTimestampValidBits);
    *timeline = (struct level_zero_timeline){
        .device = device->handle,
        .tick_ns = hertz ? (double)NS_PER_S / (double)hertz : 0,
        .job_mask = job_mask,
        .common_mask = job_mask & mask_of(properties->timestampValidBits),
    };
}

void level_zero_timeline_refresh(struct level_zero_timeline *timeline, uint64_t now_ns)
{
    if (now_ns < timeline->next_anchor_ns)
        return;
    timeline->next_anchor_ns = now_ns + ANCHOR_PERIOD_NS;
    timeline->anchored = false;

    /* The driver's host time is on a clock of its choice, so the call is timed from outside. */
    uint64_t best_ns = UINT64_MAX;
    for (int attempt = 0; attempt < ANCHOR_ATTEMPTS && best_ns > ANCHOR_GOOD_NS; attempt++) {
        uint64_t host;
        uint64_t ticks;
        uint64_t before_ns = monotonic_ns();
        /* Intel's driver answers DEVICE_LOST for a clock that it cannot read, so ignore errors. */
        if (zeDeviceGetGlobalTimestamps(timeline->device, &host, &ticks) != ZE_RESULT_SUCCESS)
            return;
        uint64_t took_ns = monotonic_ns() - before_ns;
        if (took_ns < best_ns) {
            best_ns = took_ns;
            timeline->anchored = true;
            timeline->anchor_ns = before_ns + took_ns / 2;
            timeline->anchor_ticks = ticks;
        }
    }
}

static double wrap_ns(const struct level_zero_timeline *timeline, uint64_t mask)
{
    return ((double)mask + 1) * timeline->tick_ns;
}

static double tolerance_ns(double span_ns, double wrap)
{
    return fmin(TOLERANCE_NS + span_ns * TOLERANCE_RATIO, wrap / 8);
}

/*
 * Estimates how long before `job->ended_ns` the job really ended. That was at most `unwatched_ns`,
 * the time since the host last knew it to be unfinished.
 */
static double time_since_end(const struct level_zero_timeline *timeline,
                             const struct timeline_observation *job, double unwatched_ns)
{
    if (!timeline->anchored)
        return 0;
    double ahead_ns = tolerance_ns(unwatched_ns, wrap_ns(timeline, timeline->common_mask));
    double anchor_age_ns = (double)(int64_t)(job->ended_ns - timeline->anchor_ns);

    /* Counting back from just ahead of now keeps a small error from reading as a whole wrap. */
    int64_t ahead_ticks = llround((anchor_age_ns + ahead_ns) / timeline->tick_ns);
    uint64_t ticks = timeline->anchor_ticks + (uint64_t)ahead_ticks - job->end_ticks;
    double since_ns = (double)(ticks & timeline->common_mask) * timeline->tick_ns - ahead_ns;

    /* An answer that contradicts what the host saw means that the two counters are unrelated. */
    return since_ns > unwatched_ns + ahead_ns ? 0 : fmax(since_ns, 0);
}

struct backend_times level_zero_timeline_place(const struct level_zero_timeline *timeline,
                                               const struct timeline_observation *job)
{
    double wrap = wrap_ns(timeline, timeline->job_mask);
    double window_ns = (double)(job->ended_ns - job->earliest_ns);
    double unwatched_ns = (double)(job->ended_ns - MAX(job->running_ns, job->earliest_ns));
    if (unwatched_ns + tolerance_ns(unwatched_ns, wrap) >= wrap)
        return (struct backend_times){.measured = false};

    uint64_t ticks = (job->end_ticks - job->start_ticks) & timeline->job_mask;
    double duration_ns = (double)ticks * timeline->tick_ns;
    double since_end_ns = time_since_end(timeline, job, unwatched_ns);
    double tolerance = tolerance_ns(window_ns, wrap);
    if (duration_ns > window_ns + fmax(tolerance, window_ns / 8))
        return (struct backend_times){.measured = false};

    /* Add as many whole wraps of the counter as fit between the earliest start and the end. */
    double spare_ns = window_ns - since_end_ns - duration_ns + tolerance;
    if (spare_ns >= wrap)
        duration_ns += floor(spare_ns / wrap) * wrap;

    double since_start_ns = fmin(since_end_ns + duration_ns, window_ns);
    return (struct backend_times){
        .measured = true,
        .started_ns = job->ended_ns - (uint64_t)llround(since_start_ns),
        .duration_ns = (uint64_t)llround(duration_ns),
    };
}
