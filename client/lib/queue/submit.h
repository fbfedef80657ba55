/*
 * Puts jobs into a queue's ring. This is the hot path: for an ordinary job it takes the queue's
 * lock once, allocates nothing, and waits only if the ring is full. The caller has checked the job.
 */
#pragma once

#include "client/lib/queue/queue.h"

/* Submits the job, and blocks while the ring is full. `event` may be NULL. */
bool queue_submit(xpud_queue *queue, Xpud__Job *job, xpud_event *event, struct failure *failure);

/* Submits a job that does nothing, and ends when the jobs before it have. */
bool queue_submit_marker(xpud_queue *queue, xpud_event *event, struct failure *failure);

/* Submits the host task, or frees it on failure. A NULL `task` means that malloc failed. */
bool queue_submit_task(xpud_queue *queue, struct host_task *task, xpud_event *event,
                       struct failure *failure);

/* ---- The steps of queue_submit, for a caller that holds the queue's lock ---- */

/* Why a job cannot be submitted now. */
enum submit_obstacle {
    OBSTACLE_NONE,
    OBSTACLE_RING_FULL,
    OBSTACLE_RING_ENDED,
};

/* Tells what keeps jobs that take `size` bytes out of the ring now, if anything. */
enum submit_obstacle queue_find_obstacle(xpud_queue *queue, size_t size);

/* Submits a job for which queue_find_obstacle has found room. */
void queue_write_job(xpud_queue *queue, Xpud__Job *job, xpud_event *event);

/* Submits the job unless there is an obstacle. Never blocks. */
enum submit_obstacle queue_try_submit(xpud_queue *queue, Xpud__Job *job, xpud_event *event);

/*
 * Waits for room in the ring, or reconnects, and releases the lock meanwhile. True if the caller
 * should try again.
 */
bool queue_clear_obstacle(xpud_queue *queue, enum submit_obstacle obstacle,
                          struct failure *failure);
