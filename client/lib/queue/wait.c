#include "client/lib/queue/wait.h"

#include <inttypes.h>

#include "client/lib/base/error.h"

/*
 * `failure` says why the jobs from `first` on did not complete. If the first one failed by itself,
 * this rewords it as a cancellation for a later job. Always returns false.
 */
static bool fail_unfinished_job(uint64_t sequence, uint64_t first, bool first_is_cause,
                                struct failure *failure)
{
    if (first_is_cause && sequence > first) {
        failure_prefix(failure, "not run, because an earlier job of its queue failed");
        failure->code = XPUD__CODE__CANCELLED;
    }
    return false;
}

/* Fails if the job is one that an earlier ring connection left undone. The lock is held. */
static bool check_earlier_rings(const xpud_queue *queue, uint64_t sequence, struct failure *failure)
{
    for (size_t i = queue->failure_count; i-- > 0 && queue->failures[i].last >= sequence;) {
        const struct failed_jobs *failed = &queue->failures[i];
        if (failed->first <= sequence) {
            failure_set(failure, failed->code, "%s", failed->message);
            failure->fault = failed->fault;
            return fail_unfinished_job(sequence, failed->first, failed->first_is_cause, failure);
        }
    }
    return true;
}

/*
 * Waits for a job on `ring`. With `want_cause`, a cancelled job reports the failure that cancelled
 * it.
 */
static bool wait_on_ring(xpud_queue *queue, struct ring_connection *ring, uint64_t sequence,
                         uint64_t timeout_ns, bool want_cause, struct failure *failure)
{
    uint64_t now_ns = timeout_ns ? monotonic_ns() : 0;
    uint64_t deadline_ns = now_ns + MIN(timeout_ns, UINT64_MAX - now_ns);
    bool ended = ring_connection_wait(ring, sequence, deadline_ns);
    uint64_t completed = completion_count(ring->page);
    /*
     * The caller may free a host task's data as soon as we return, so wait for the tasks too. After
     * a success they have already run, but we learned that through the worker, where a race
     * detector cannot follow.
     */
    bool tasks_done =
        ended && (!queue->last_barrier || task_runner_wait(&queue->tasks, sequence, deadline_ns));
    if (completed >= sequence)
        return true;
    if (!tasks_done)
        return fail(failure, NOT_READY, "the job has not ended yet");
    bool first_is_cause = ring_connection_explain_end(ring, failure);
    return fail_unfinished_job(sequence, completed + 1, first_is_cause && !want_cause, failure);
}

bool queue_check_can_wait(const xpud_queue *queue, uint64_t sequence, uint64_t timeout_ns,
                          struct failure *failure)
{
    if (timeout_ns > 0 && task_runner_would_deadlock(&queue->tasks, sequence))
        return fail(failure, INVALID_ARGUMENT, "a host task cannot wait for jobs that wait for it");
    return link_check_owner(queue->remote->link, failure);
}

bool queue_wait_for_job(xpud_queue *queue, uint64_t sequence, uint64_t timeout_ns,
                        struct failure *failure)
{
    if (!queue_check_can_wait(queue, sequence, timeout_ns, failure))
        return false;
    if (sequence == 0 || sequence > atomic_load(&queue->submitted))
        return fail(failure, INVALID_ARGUMENT, "the queue has had no job %" PRIu64, sequence);
    pthread_mutex_lock(&queue->lock);
    struct ring_connection *ring =
        check_earlier_rings(queue, sequence, failure) ? ring_connection_ref(queue->ring) : NULL;
    pthread_mutex_unlock(&queue->lock);
    bool ok = ring && wait_on_ring(queue, ring, sequence, timeout_ns, false, failure);
    ring_connection_unref(ring);
    return ok;
}

bool queue_wait_for_all(xpud_queue *queue, uint64_t timeout_ns, struct failure *failure)
{
    if (!queue_check_can_wait(queue, UINT64_MAX, timeout_ns, failure))
        return false;
    pthread_mutex_lock(&queue->lock);
    struct ring_connection *ring = ring_connection_ref(queue->ring);
    uint64_t sequence = queue->submitted;
    pthread_mutex_unlock(&queue->lock);
    bool ok = wait_on_ring(queue, ring, sequence, timeout_ns, true, failure);
    ring_connection_unref(ring);
    return ok;
}

xpud_status xpud_queue_wait(xpud_queue *queue, uint64_t timeout_ns)
{
    if (!queue)
        return error_null();
    struct failure failure;
    return error_unless(queue_wait_for_all(queue, timeout_ns, &failure), &failure);
}
