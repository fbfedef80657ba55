#include "daemon/worker/engine/pace.h"

/* How much work a queue may have on the device, and how much goes into one batch. */
#define IN_FLIGHT_NS NS_PER_MS
#define BATCH_NS (IN_FLIGHT_NS / 2)

/* Keeps the journal's last slots for queues that have nothing on the device. */
#define RESERVED_SLOTS (JOURNAL_SLOTS / 2)

/* How long the queue's next job may take. The first is taken to fill a batch by itself. */
static uint64_t estimate_job_ns(const struct worker_queue *queue)
{
    return queue->job_ns ? queue->job_ns : BATCH_NS;
}

/* Whether a queue of a higher priority has jobs on the device. */
static bool is_outranked(const struct worker_queue *queue)
{
    const size_t *running = queue->set->running_by_priority;
    if (queue->priority == XPUD__PRIORITY__PRIORITY_HIGH)
        return false;
    return running[XPUD__PRIORITY__PRIORITY_HIGH] > 0 ||
           (queue->priority == XPUD__PRIORITY__PRIORITY_LOW &&
            running[XPUD__PRIORITY__PRIORITY_NORMAL] > 0);
}

size_t pace_free_spans(const struct worker_queue *queue)
{
    return BACKEND_QUEUE_DEPTH -
           MIN(queue->span_count + queue->stepping.count, BACKEND_QUEUE_DEPTH);
}

size_t pace_allowance(const struct worker_queue *queue)
{
    bool timed_singly = queue->timing == XPUD__TIMING__TIMING_JOBS;
    size_t allowance = MAX(BATCH_NS / estimate_job_ns(queue), 1);
    allowance = MIN(allowance, timed_singly ? PACE_TIMED_BATCH_JOBS : BACKEND_BATCH_JOBS);
    bool few_slots_left = queue->set->journal.free_count < RESERVED_SLOTS;
    if (queue->span_count == 0)
        return few_slots_left ? 1 : allowance;

    /* Long jobs get two spans too: the second runs until the first one's end is noticed. */
    if (few_slots_left || is_outranked(queue) ||
        (queue->span_count >= 2 && queue->job_count >= IN_FLIGHT_NS / estimate_job_ns(queue)))
        return 0;
    /* Waiting for room for a whole batch costs nothing, since so much is in flight. */
    bool fits = (timed_singly ? allowance : 1) <= pace_free_spans(queue) &&
                queue->job_count + allowance <= QUEUE_JOBS_IN_FLIGHT;
    return fits ? allowance : 0;
}

/* The estimate rises at once and falls by halves, since one that is too low delays other queues. */
void pace_learn(struct worker_queue *queue, uint64_t duration_ns, size_t count)
{
    uint64_t job_ns = MIN(duration_ns / count, IN_FLIGHT_NS);
    queue->job_ns = MAX(job_ns, (estimate_job_ns(queue) + job_ns + 1) / 2);
}
