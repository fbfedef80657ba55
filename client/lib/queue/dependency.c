/*
 * xpud_queue_wait_for_event: makes one queue wait for another's job. Within a context the worker
 * does the waiting. Two contexts may be in different workers, so between them a host task waits.
 */
#include <stdlib.h>

#include "client/lib/base/error.h"
#include "client/lib/queue/submit.h"
#include "client/lib/queue/wait.h"

/* How often a waiting task checks whether its own queue has stopped, which ends the wait. */
#define OWN_RING_CHECK_NS (100 * NS_PER_MS)

struct wait_task {
    struct host_task task;
    struct ring_connection *other_ring; /* a reference, so the other queue may be closed */
    uint64_t other_sequence;
};

static bool wait_on_host(struct host_task *task, const struct failure *why_cancelled)
{
    struct wait_task *wait = CONTAINER_OF(task, struct wait_task, task);
    while (!why_cancelled &&
           !ring_connection_wait(wait->other_ring, wait->other_sequence,
                                 monotonic_ns() + OWN_RING_CHECK_NS) &&
           !ring_connection_has_ended(task->ring))
        ;
    bool succeeded = completion_count(wait->other_ring->page) >= wait->other_sequence;
    ring_connection_unref(wait->other_ring);
    return succeeded;
}

static bool submit_wait(xpud_queue *queue, struct ring_connection *other_ring, uint64_t sequence,
                        struct failure *failure)
{
    if (other_ring->remote == queue->remote) {
        Xpud__Wait wait = XPUD__WAIT__INIT;
        wait.queue = other_ring->id;
        wait.sequence = sequence;
        Xpud__Job job = XPUD__JOB__INIT;
        job.body_case = XPUD__JOB__BODY_WAIT;
        job.wait = &wait;
        return queue_submit(queue, &job, NULL, failure);
    }
    struct wait_task *wait = malloc(sizeof *wait);
    if (wait)
        *wait = (struct wait_task){{.run = wait_on_host}, other_ring, sequence};
    ring_connection_ref(other_ring);
    if (queue_submit_task(queue, (struct host_task *)wait, NULL, failure))
        return true;
    ring_connection_unref(other_ring);
    return false;
}

xpud_status xpud_queue_wait_for_event(xpud_queue *queue, xpud_event other)
{
    if (!queue || !other.queue)
        return error_null();
    struct failure failure;
    if (!link_check_owner(other.queue->remote->link, &failure))
        return error_report(&failure);

    /* Get the connection before testing the job: an unfinished job is then certainly on it. */
    struct ring_connection *ring = queue_get_ring(other.queue);
    bool ok = queue_wait_for_job(other.queue, other.sequence, 0, &failure);
    if (!ok && failure.code == XPUD__CODE__NOT_READY)
        ok = other.queue == queue || submit_wait(queue, ring, other.sequence, &failure);
    ring_connection_unref(ring);
    return error_unless(ok, &failure);
}
