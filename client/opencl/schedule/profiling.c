#include "client/opencl/schedule/profiling.h"

#include "client/opencl/schedule/lock.h"

/* Gives the job's start by the monotonic clock, moved back if its end would lie in the future. */
static bool get_job_times(xpud_event job, uint64_t *started_ns, uint64_t *duration_ns)
{
    int64_t started_unix_ns;
    if (xpud_event_start_time(job, &started_unix_ns) || xpud_event_duration(job, duration_ns))
        return false;
    int64_t age_ns = (int64_t)unix_ns() - started_unix_ns;
    uint64_t now_ns = monotonic_ns();
    *started_ns = now_ns - MIN((uint64_t)MAX(age_ns, (int64_t)*duration_ns), now_ns);
    return true;
}

/* Returns when a dependency ended, or 0 if unknown. Its queue may not have retired it yet. */
static uint64_t end_of_dependency(cl_event event)
{
    schedule_lock();
    uint64_t ended_ns = event->status == CL_COMPLETE ? event->times.ended_ns : 0;
    schedule_unlock();
    uint64_t started_ns;
    uint64_t duration_ns;
    if (!ended_ns && event->job.queue && get_job_times(event->job, &started_ns, &duration_ns))
        return started_ns + duration_ns;
    return ended_ns;
}

/* A command that the device did not time as one job is taken to end when submitting it did. */
void profiling_set_times(cl_event event)
{
    const struct opencl_command *command = event->command;
    struct event_times *times = &event->times;
    uint64_t earliest_ns = MAX(times->submitted_ns, event->queue->last_ended_ns);
    for (cl_uint i = 0; i < command->wait_count; i++) {
        uint64_t ended_ns = end_of_dependency(command->waits[i]);
        earliest_ns = MAX(earliest_ns, ended_ns);
    }

    uint64_t started_ns;
    uint64_t duration_ns;
    if (event->owns_job && get_job_times(event->job, &started_ns, &duration_ns)) {
        uint64_t now_ns = monotonic_ns();
        times->started_ns = MAX(started_ns, earliest_ns);
        times->ended_ns = MIN(times->started_ns + duration_ns, now_ns);
    } else {
        times->started_ns = earliest_ns;
        times->ended_ns = MAX(command->returned_ns, earliest_ns);
    }
    event->queue->last_ended_ns = times->ended_ns;
}
