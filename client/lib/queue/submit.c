#include "client/lib/queue/submit.h"

#include <sched.h>
#include <stdlib.h>

#include "proto/job/job.h"

/* A job that is submitted this long after the last one first checks that the socket is open. */
#define STALE_AFTER_NS NS_PER_MS

/* More than the job that stands for a host task takes, with its time and label. */
#define TASK_JOB_BYTES (LIMIT_LABEL_BYTES + 64)

/* Tells what keeps a job of `size` bytes out of the ring, if anything. The queue's lock is held. */
static enum submit_obstacle find_obstacle(xpud_queue *queue, size_t size, uint64_t now_ns)
{
    struct ring_connection *ring = queue->ring;
    if (queue->ring_abandoned || completion_reached(ring->page, UINT64_MAX))
        return OBSTACLE_RING_ENDED;
    bool full = !ring_has_room(&ring->jobs, size);
    if ((full || now_ns - queue->submitted_at_ns > STALE_AFTER_NS) &&
        ring_connection_is_closed(ring))
        return OBSTACLE_RING_ENDED;
    return full ? OBSTACLE_RING_FULL : OBSTACLE_NONE;
}

enum submit_obstacle queue_find_obstacle(xpud_queue *queue, size_t size)
{
    return find_obstacle(queue, size, unix_ns());
}

bool queue_clear_obstacle(xpud_queue *queue, enum submit_obstacle obstacle, struct failure *failure)
{
    struct ring_connection *ring = ring_connection_ref(queue->ring);
    /* The worker may have emptied the ring since we looked. */
    uint64_t next_to_end = MIN(completion_count(ring->page) + 1, queue->submitted);
    pthread_mutex_unlock(&queue->lock);
    bool cleared = true;
    if (obstacle == OBSTACLE_RING_ENDED)
        cleared = queue_resume_if_idle(queue, ring, failure);
    else if (task_runner_would_deadlock(&queue->tasks, UINT64_MAX))
        cleared = fail(failure, LIMIT, "the queue is full, and waits for this very host task");
    else if (completion_reached(ring->page, next_to_end))
        sched_yield(); /* the ring is full of recorded steps, which are not jobs to wait for */
    else
        ring_connection_wait(ring, next_to_end, UINT64_MAX);
    ring_connection_unref(ring);
    pthread_mutex_lock(&queue->lock);
    return cleared;
}

/* Writes a packed job into the ring, which has room for it. The queue's lock is held. */
static void write_job(xpud_queue *queue, const Xpud__Job *job, const uint8_t *packed, size_t size,
                      xpud_event *event)
{
    struct ring_connection *ring = queue->ring;
    ring_write(&ring->jobs, packed, size);
    queue->submitted_at_ns = job->submitted_ns;
    atomic_store_explicit(&queue->submitted_at_tick, lifetime_clock_read(queue->clock),
                          memory_order_relaxed);
    if (job->body_case != XPUD__JOB__BODY_STEP)
        atomic_store_explicit(&queue->submitted, queue->submitted + 1, memory_order_release);
    if (job->body_case == XPUD__JOB__BODY_WAIT || job->body_case == XPUD__JOB__BODY_WAIT_COUNTER)
        queue->last_barrier = queue->submitted;
    if (job->body_case == XPUD__JOB__BODY_SIGNAL)
        atomic_store_explicit(&ring->signals_end, ring->jobs.cursor, memory_order_release);
    if (job->body_case != XPUD__JOB__BODY_STEP && !job_names_counter_set(job))
        atomic_store_explicit(&queue->last_memory_job, queue->submitted, memory_order_release);
    ring_connection_publish(ring);
    if (event)
        *event = (xpud_event){queue, queue->submitted};
}

/*
 * Stamps the job with the time and the label, and packs it. The limits on arguments keep a checked
 * job within the buffer. The queue's lock is held.
 */
static size_t pack_job(xpud_queue *queue, Xpud__Job *job, uint8_t packed[LIMIT_JOB_BYTES])
{
    job->submitted_ns = unix_ns();
    if (job->body_case != XPUD__JOB__BODY_STEP && !job_names_counter_set(job))
        job->label = queue->label;
    return xpud__job__pack(job, packed);
}

void queue_write_job(xpud_queue *queue, Xpud__Job *job, xpud_event *event)
{
    uint8_t packed[LIMIT_JOB_BYTES];
    size_t size = pack_job(queue, job, packed);
    write_job(queue, job, packed, size, event);
}

enum submit_obstacle queue_try_submit(xpud_queue *queue, Xpud__Job *job, xpud_event *event)
{
    uint8_t packed[LIMIT_JOB_BYTES];
    size_t size = pack_job(queue, job, packed);
    enum submit_obstacle obstacle = find_obstacle(queue, size, job->submitted_ns);
    if (obstacle == OBSTACLE_NONE)
        write_job(queue, job, packed, size, event);
    return obstacle;
}

/* Returns once the ring has room for `size` bytes. The queue's lock is held, but not throughout. */
static bool wait_for_room(xpud_queue *queue, size_t size, uint64_t now_ns, struct failure *failure)
{
    for (enum submit_obstacle obstacle; (obstacle = find_obstacle(queue, size, now_ns));) {
        if (!queue_clear_obstacle(queue, obstacle, failure))
            return false;
    }
    return true;
}

bool queue_submit(xpud_queue *queue, Xpud__Job *job, xpud_event *event, struct failure *failure)
{
    uint8_t packed[LIMIT_JOB_BYTES];
    pthread_mutex_lock(&queue->lock);
    size_t size = pack_job(queue, job, packed);
    bool ok = wait_for_room(queue, size, job->submitted_ns, failure);
    if (ok)
        write_job(queue, job, packed, size, event);
    pthread_mutex_unlock(&queue->lock);
    return ok;
}

bool queue_submit_marker(xpud_queue *queue, xpud_event *event, struct failure *failure)
{
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = XPUD__JOB__BODY_MARKER;
    job.marker = &empty;
    return link_check_owner(queue->remote->link, failure) &&
           queue_submit(queue, &job, event, failure);
}

/* Makes the task the queue's next job. The queue's lock is held. */
static bool append_task(xpud_queue *queue, struct host_task *task, xpud_event *event,
                        struct failure *failure)
{
    if (!wait_for_room(queue, TASK_JOB_BYTES, unix_ns(), failure) ||
        !task_runner_start(&queue->tasks, failure))
        return false;
    Xpud__Counter counter = XPUD__COUNTER__INIT;
    counter.value = queue->submitted + 1;
    Xpud__Job job = XPUD__JOB__INIT;
    job.body_case = XPUD__JOB__BODY_WAIT_COUNTER;
    job.wait_counter = &counter;
    queue_write_job(queue, &job, event);
    task_runner_add(&queue->tasks, task, queue->ring, counter.value);
    return true;
}

bool queue_submit_task(xpud_queue *queue, struct host_task *task, xpud_event *event,
                       struct failure *failure)
{
    if (!task)
        return fail_no_memory(failure);
    bool ok = link_check_owner(queue->remote->link, failure);
    if (ok) {
        pthread_mutex_lock(&queue->lock);
        ok = append_task(queue, task, event, failure);
        pthread_mutex_unlock(&queue->lock);
    }
    if (!ok)
        free(task);
    return ok;
}
