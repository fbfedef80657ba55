#include "client/runtime/profiling.h"

#include "proto/base/clock.h"

/* Gives the job's start by the monotonic clock, moved back if its end would lie in the future. */
static bool get_job_times(xpud_event job, uint64_t offset_ns, uint64_t *started_ns,
                          uint64_t *duration_ns)
{
    int64_t started_unix_ns;
    if (!job.queue || xpud_event_start_time(job, &started_unix_ns) ||
        xpud_event_duration(job, duration_ns))
        return false;
    uint64_t now_ns = monotonic_ns();
    int64_t age_ns = (int64_t)(now_ns + offset_ns) - started_unix_ns;
    *started_ns = now_ns - MIN((uint64_t)MAX(age_ns, (int64_t)*duration_ns), now_ns);
    return true;
}

/* Returns when a dependency ended, or 0 if unknown. Its queue may not have retired it yet. */
static uint64_t end_of_dependency(const struct runtime_event *event, uint64_t offset_ns)
{
    if (!event->queue)
        return 0;
    if (!queue_pin_for_event(event))
        return event->times.ended_ns;
    uint64_t started_ns;
    uint64_t duration_ns;
    bool known = get_job_times(event->timed_job.queue ? event->timed_job : event->job, offset_ns,
                               &started_ns, &duration_ns);
    queue_unpin(event->queue);
    return known ? started_ns + duration_ns : 0;
}

/*
 * An event that the device did not time as one job is taken to end when submitting it did. If it
 * waited for a counter, the only time that is surely not too early is the present.
 */
void profiling_set_times(struct runtime_event *event, uint64_t *offset_ns)
{
    if (*offset_ns == 0)
        *offset_ns = clock_offset_ns();
    struct runtime_times *times = &event->times;
    uint64_t earliest_ns = MAX(times->submitted_ns, event->queue->last_ended_ns);
    for (uint32_t i = 0; i < event->dependency_count; i++) {
        uint64_t ended_ns = end_of_dependency(event->dependencies[i].event, *offset_ns);
        earliest_ns = MAX(earliest_ns, ended_ns);
    }

    uint64_t started_ns;
    uint64_t duration_ns;
    if (get_job_times(event->timed_job, *offset_ns, &started_ns, &duration_ns)) {
        times->started_ns = MAX(started_ns, earliest_ns);
        times->ended_ns = times->started_ns + duration_ns;
    } else if (event->waits_for_counters && event->device_waits) {
        times->started_ns = times->ended_ns = monotonic_ns();
    } else {
        times->started_ns = earliest_ns;
        times->ended_ns = MAX(event->returned_ns, earliest_ns);
    }
    event->queue->last_ended_ns = times->ended_ns;
}
