/* Putting a job into a queue's ring. */
#include <sched.h>

#include "client/lib/queue/queue.h"

/* After a pause this long, an idle queue checks that the daemon is still there. */
#define STALE_AFTER_NS NS_PER_MS

/* The queue's lock is held. */
static enum obstacle find_obstacle(xpud_queue *queue, size_t size, uint64_t now_ns)
{
    struct lane *lane = queue->lane;
    if (queue->lane_abandoned || completion_reached(lane->page, UINT64_MAX))
        return OBSTACLE_LANE_ENDED;
    bool full = !ring_has_room(&lane->jobs, size);
    if ((full || now_ns - queue->submitted_at_ns > STALE_AFTER_NS) && lane_is_cut(lane))
        return OBSTACLE_LANE_ENDED;
    return full ? OBSTACLE_RING_FULL : OBSTACLE_NONE;
}

bool queue_pass_ended_lane(xpud_queue *queue, struct lane *lane, struct failure *failure)
{
    if (!queue_replace_lane(queue, true, failure))
        return false;
    struct lane *present = queue_get_lane(queue);
    bool replaced = present != lane;
    lane_unref(present);
    if (replaced)
        return true;
    lane_explain(lane, failure);
    if (failure->code != XPUD__CODE__SHUTTING_DOWN && failure->code != XPUD__CODE__DISCONNECTED) {
        failure_prefix(failure, "the queue is stopped until xpud_queue_clear_error");
        failure->code = XPUD__CODE__CANCELLED;
    }
    return false;
}

bool queue_get_past(xpud_queue *queue, enum obstacle obstacle, struct failure *failure)
{
    struct lane *lane = lane_ref(queue->lane);
    /* The worker may have emptied the ring since we looked. */
    uint64_t next_to_end = MIN(completion_count(lane->page) + 1, queue->submitted);
    pthread_mutex_unlock(&queue->lock);
    bool passed = true;
    if (obstacle == OBSTACLE_LANE_ENDED)
        passed = queue_pass_ended_lane(queue, lane, failure);
    else if (tasks_would_block_on(queue, UINT64_MAX))
        passed = fail(failure, LIMIT, "the queue is full, and waits for this very host task");
    else if (completion_reached(lane->page, next_to_end))
        sched_yield(); /* it is full of steps, whose progress no job's end tells of */
    else
        lane_wait(lane, next_to_end, UINT64_MAX);
    lane_unref(lane);
    pthread_mutex_lock(&queue->lock);
    return passed;
}

/* The queue's lock is held, and its lane has room. */
static void write_job(xpud_queue *queue, const Xpud__Job *job, const uint8_t *packed, size_t size,
                      xpud_event *event)
{
    struct lane *lane = queue->lane;
    ring_write(&lane->jobs, packed, size);
    queue->submitted_at_ns = job->submitted_ns;
    if (job->body_case != XPUD__JOB__BODY_STEP)
        atomic_store_explicit(&queue->submitted, queue->submitted + 1, memory_order_release);
    if (job->body_case == XPUD__JOB__BODY_WAIT)
        queue->last_barrier = queue->submitted;
    if (lane->pending_tasks == 0)
        lane_publish(lane, lane->jobs.cursor);
    if (event)
        *event = (xpud_event){queue, queue->submitted};
}

/* The limits on arguments keep a checked job within the buffer. The queue's lock is held. */
static size_t pack(xpud_queue *queue, Xpud__Job *job, uint8_t packed[LIMIT_JOB_BYTES])
{
    job->submitted_ns = unix_ns();
    if (job->body_case != XPUD__JOB__BODY_STEP)
        job->label = queue->label;
    return xpud__job__pack(job, packed);
}

enum obstacle queue_try_submit(xpud_queue *queue, Xpud__Job *job, xpud_event *event)
{
    uint8_t packed[LIMIT_JOB_BYTES];
    size_t size = pack(queue, job, packed);
    enum obstacle obstacle = find_obstacle(queue, size, job->submitted_ns);
    if (obstacle == OBSTACLE_NONE)
        write_job(queue, job, packed, size, event);
    return obstacle;
}

bool queue_submit(xpud_queue *queue, Xpud__Job *job, struct task *task, xpud_event *event,
                  struct failure *failure)
{
    uint8_t packed[LIMIT_JOB_BYTES];
    pthread_mutex_lock(&queue->lock);
    size_t size = pack(queue, job, packed);
    bool ok = true;
    for (enum obstacle obstacle; ok && (obstacle = find_obstacle(queue, size, job->submitted_ns));)
        ok = queue_get_past(queue, obstacle, failure);
    ok = ok && (!task || tasks_add(queue, task, job->submitted_ns, failure));
    if (ok)
        write_job(queue, job, packed, size, event);
    if (ok && task)
        queue->last_barrier = queue->submitted;
    pthread_mutex_unlock(&queue->lock);
    return ok;
}

bool queue_submit_marker(xpud_queue *queue, struct task *task, xpud_event *event,
                         struct failure *failure)
{
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = XPUD__JOB__BODY_MARKER;
    job.marker = &empty;
    return link_check_owner(queue->context->connection->link, failure) &&
           queue_submit(queue, &job, task, event, failure);
}
