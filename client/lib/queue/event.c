/* The public functions on events. An event is only a queue and a job's sequence number. */
#include "client/lib/base/error.h"
#include "client/lib/queue/wait.h"

static bool wait_for_event(xpud_event event, uint64_t timeout_ns, struct failure *failure)
{
    if (!event.queue)
        return fail(failure, INVALID_ARGUMENT, "the event is not that of a submitted job");
    return queue_wait_for_job(event.queue, event.sequence, timeout_ns, failure);
}

xpud_status xpud_event_wait(xpud_event event, uint64_t timeout_ns)
{
    struct failure failure;
    return error_unless(wait_for_event(event, timeout_ns, &failure), &failure);
}

xpud_status xpud_event_test(xpud_event event)
{
    return xpud_event_wait(event, 0);
}

static bool get_timing(xpud_event event, int64_t *started_ns, uint64_t *duration_ns,
                       struct failure *failure)
{
    if (!wait_for_event(event, 0, failure))
        return false;
    struct ring_connection *ring = queue_get_ring(event.queue);
    bool known = completion_get_timing(ring->page, event.sequence, started_ns, duration_ns);
    ring_connection_unref(ring);
    return known ||
           fail(failure, NOT_AVAILABLE,
                "the job's times are not available: it was not timed by itself, the device did not "
                "run it, or it is too long ago");
}

xpud_status xpud_event_duration(xpud_event event, uint64_t *duration_ns)
{
    if (!duration_ns)
        return error_null();
    struct failure failure;
    int64_t start;
    uint64_t duration;
    if (!get_timing(event, &start, &duration, &failure))
        return error_report(&failure);
    *duration_ns = duration;
    return XPUD_OK;
}

xpud_status xpud_event_start_time(xpud_event event, int64_t *started_ns)
{
    if (!started_ns)
        return error_null();
    struct failure failure;
    int64_t start;
    uint64_t duration;
    if (!get_timing(event, &start, &duration, &failure))
        return error_report(&failure);
    *started_ns = start;
    return XPUD_OK;
}
