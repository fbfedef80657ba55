/* Waiting for a queue's jobs, and telling how each ended. */
#include <inttypes.h>

#include "client/lib/base/error.h"
#include "client/lib/queue/queue.h"

static bool fail_as_part_of_run(uint64_t sequence, uint64_t first, bool first_is_cause,
                                struct failure *failure)
{
    if (first_is_cause && sequence > first) {
        failure_prefix(failure, "not run, because an earlier job of its queue failed");
        failure->code = XPUD__CODE__CANCELLED;
    }
    return false;
}

/* The queue's lock is held. */
static bool check_earlier_lanes(const xpud_queue *queue, uint64_t sequence, struct failure *failure)
{
    for (size_t i = queue->failed_run_count; i-- > 0 && queue->failed_runs[i].last >= sequence;) {
        const struct failed_run *run = &queue->failed_runs[i];
        if (run->first <= sequence) {
            failure_set(failure, run->code, "%s", run->message);
            failure->fault = run->fault;
            return fail_as_part_of_run(sequence, run->first, run->first_is_cause, failure);
        }
    }
    return true;
}

/* With `want_cause`, a cancelled job reports the failure that cancelled it. */
static bool wait_on_lane(xpud_queue *queue, struct lane *lane, uint64_t sequence,
                         uint64_t timeout_ns, bool want_cause, struct failure *failure)
{
    uint64_t now_ns = monotonic_ns();
    uint64_t deadline_ns = now_ns + MIN(timeout_ns, UINT64_MAX - now_ns);
    bool ended = lane_wait(lane, sequence, deadline_ns);
    uint64_t completed = completion_count(lane->page);
    /*
     * The caller may free a task's data as soon as we return. After a success the tasks have run,
     * but word of that came through the worker, where a race detector cannot follow it.
     */
    bool tasks_done = ended && (!queue->last_barrier || tasks_wait(queue, sequence, deadline_ns));
    if (completed >= sequence)
        return true;
    if (!tasks_done)
        return fail(failure, NOT_READY, "the job has not ended yet");
    bool first_is_cause = lane_explain(lane, failure);
    return fail_as_part_of_run(sequence, completed + 1, first_is_cause && !want_cause, failure);
}

bool queue_check_can_wait(const xpud_queue *queue, uint64_t sequence, uint64_t timeout_ns,
                          struct failure *failure)
{
    if (timeout_ns > 0 && tasks_would_block_on(queue, sequence))
        return fail(failure, INVALID_ARGUMENT, "a host task cannot wait for jobs that wait for it");
    return link_check_owner(queue->context->connection->link, failure);
}

bool queue_wait_for_job(xpud_queue *queue, uint64_t sequence, uint64_t timeout_ns,
                        struct failure *failure)
{
    if (!queue_check_can_wait(queue, sequence, timeout_ns, failure))
        return false;
    if (sequence == 0 || sequence > atomic_load(&queue->submitted))
        return fail(failure, INVALID_ARGUMENT, "the queue has had no job %" PRIu64, sequence);
    pthread_mutex_lock(&queue->lock);
    struct lane *lane =
        check_earlier_lanes(queue, sequence, failure) ? lane_ref(queue->lane) : NULL;
    pthread_mutex_unlock(&queue->lock);
    bool ok = lane && wait_on_lane(queue, lane, sequence, timeout_ns, false, failure);
    lane_unref(lane);
    return ok;
}

bool queue_wait_for_all(xpud_queue *queue, uint64_t timeout_ns, struct failure *failure)
{
    if (!queue_check_can_wait(queue, UINT64_MAX, timeout_ns, failure))
        return false;
    pthread_mutex_lock(&queue->lock);
    struct lane *lane = lane_ref(queue->lane);
    uint64_t sequence = queue->submitted;
    pthread_mutex_unlock(&queue->lock);
    bool ok = wait_on_lane(queue, lane, sequence, timeout_ns, true, failure);
    lane_unref(lane);
    return ok;
}

xpud_status xpud_queue_wait(xpud_queue *queue, uint64_t timeout_ns)
{
    if (!queue)
        return error_null();
    struct failure failure;
    return error_unless(queue_wait_for_all(queue, timeout_ns, &failure), &failure);
}
