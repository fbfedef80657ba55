/*
 * One queue waiting for another's job. Within a context the worker does the waiting. Across
 * contexts, which may be in different workers, a host task does.
 */
#include <stdlib.h>

#include "client/lib/base/error.h"
#include "client/lib/queue/queue.h"

/* Once its own lane has ended, a task has no reason to wait on. */
#define OWN_LANE_CHECK_NS (100 * NS_PER_MS)

struct wait_task {
    struct task task;
    struct lane *other_lane; /* so the other queue may be closed meanwhile */
    uint64_t other_sequence;
};

static bool wait_on_host(struct task *task, const struct failure *trouble)
{
    struct wait_task *wait = CONTAINER_OF(task, struct wait_task, task);
    while (!trouble &&
           !lane_wait(wait->other_lane, wait->other_sequence, monotonic_ns() + OWN_LANE_CHECK_NS) &&
           !lane_has_ended(task->lane))
        ;
    bool succeeded = completion_count(wait->other_lane->page) >= wait->other_sequence;
    lane_unref(wait->other_lane);
    return succeeded;
}

static bool submit_wait(xpud_queue *queue, struct lane *other_lane, uint64_t sequence,
                        struct failure *failure)
{
    if (other_lane->context == queue->context) {
        Xpud__Wait wait = XPUD__WAIT__INIT;
        wait.queue = other_lane->id;
        wait.sequence = sequence;
        Xpud__Job job = XPUD__JOB__INIT;
        job.body_case = XPUD__JOB__BODY_WAIT;
        job.wait = &wait;
        return queue_submit(queue, &job, NULL, NULL, failure);
    }
    struct wait_task *wait = malloc(sizeof *wait);
    if (wait)
        *wait = (struct wait_task){{.run = wait_on_host}, other_lane, sequence};
    lane_ref(other_lane);
    if (task_submit(queue, (struct task *)wait, NULL, failure))
        return true;
    lane_unref(other_lane);
    return false;
}

xpud_status xpud_queue_wait_for_event(xpud_queue *queue, xpud_event other)
{
    if (!queue || !other.queue)
        return error_null();
    struct failure failure;
    if (!link_check_owner(other.queue->context->connection->link, &failure))
        return error_report(&failure);

    /* The lane first: if the job has not ended after this, it is on that lane. */
    struct lane *lane = queue_get_lane(other.queue);
    bool ok = queue_wait_for_job(other.queue, other.sequence, 0, &failure);
    if (!ok && failure.code == XPUD__CODE__NOT_READY)
        ok = other.queue == queue || submit_wait(queue, lane, other.sequence, &failure);
    lane_unref(lane);
    return error_unless(ok, &failure);
}
