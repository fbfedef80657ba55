#include "daemon/worker/engine/pace.h"

#define IN_FLIGHT_NS NS_PER_MS
#define BATCH_NS (IN_FLIGHT_NS / 2)

/* Jobs that are timed singly take longer to start, and other queues wait meanwhile. */
#define TIMED_BATCH_JOBS 16

/* Keeps the journal's last slots for queues that have nothing on the device. */
#define RESERVED_SLOTS (JOURNAL_SLOTS / 2)

void pace_init(struct queue *queue)
{
    queue->job_ns = BATCH_NS;
}

static bool is_outranked(const struct queue *queue)
{
    const size_t *running = queue->context->worker->running_by_priority;
    if (queue->priority == XPUD__PRIORITY__PRIORITY_HIGH)
        return false;
    return running[XPUD__PRIORITY__PRIORITY_HIGH] > 0 ||
           (queue->priority == XPUD__PRIORITY__PRIORITY_LOW &&
            running[XPUD__PRIORITY__PRIORITY_NORMAL] > 0);
}

size_t pace_allowance(const struct queue *queue)
{
    bool singly = queue->timing == XPUD__TIMING__TIMING_JOBS;
    size_t allowance = MAX(BATCH_NS / queue->job_ns, 1);
    allowance = MIN(allowance, singly ? TIMED_BATCH_JOBS : BACKEND_BATCH_JOBS);
    bool crowded = queue->context->worker->journal.free_count < RESERVED_SLOTS;
    if (queue->span_count == 0)
        return crowded ? 1 : allowance;

    /* The second span is what keeps the device busy while the first one's end is noticed. */
    if (crowded || is_outranked(queue) ||
        (queue->span_count >= 2 && queue->job_count >= IN_FLIGHT_NS / queue->job_ns))
        return 0;
    /* Waiting for room for a whole batch costs nothing, since so much is in flight. */
    bool fits = queue->span_count + (singly ? allowance : 1) <= BACKEND_QUEUE_DEPTH &&
                queue->job_count + allowance <= QUEUE_JOBS_IN_FLIGHT;
    return fits ? allowance : 0;
}

/* The estimate rises at once and falls by halves, since erring low is what delays others. */
void pace_note(struct queue *queue, uint64_t duration_ns, size_t count)
{
    uint64_t job_ns = MIN(duration_ns / count, IN_FLIGHT_NS);
    queue->job_ns = MAX(job_ns, (queue->job_ns + job_ns + 1) / 2);
}
