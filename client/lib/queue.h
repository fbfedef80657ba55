/*
 * A queue: one run of sequence numbers, carried by one lane after another. It remembers which jobs
 * failed on the lanes that it has left, so an event keeps its outcome for as long as the queue.
 */
#pragma once

#include "client/lib/lane.h"

/* The jobs that a lane did not complete. */
struct failed_run {
    uint64_t first;
    uint64_t last;
    bool first_is_cause; /* the others were cancelled for it; otherwise all were interrupted */
    Xpud__Code code;
    char *message;
};

struct xpud_queue {
    xpud_context *context;
    uint64_t job_timeout_ns;
    struct list node;        /* this and the next are under the context's lock */
    uint64_t batch_sequence; /* see retire.h */

    pthread_mutex_t repair_lock; /* held while a lane is replaced; taken before `lock` */
    pthread_mutex_t lock;
    struct lane *lane;
    bool lane_abandoned; /* so `submitted` stands still */
    _Atomic uint64_t submitted;
    uint64_t submitted_at_ns;
    struct failed_run *failed_runs;
    size_t failed_run_count;
};

/* Sends a job that has been checked. It blocks while the ring is full. */
bool queue_submit(xpud_queue *queue, Xpud__Job *job, xpud_event *event, struct failure *failure);

/* Whether the job has ended, well or not, as far as can be told without a system call. */
bool queue_has_passed(xpud_queue *queue, uint64_t sequence);

/* Succeeds if the job did. The code is NOT_READY after the timeout. */
bool queue_wait_for_job(xpud_queue *queue, uint64_t sequence, uint64_t timeout_ns,
                        struct failure *failure);

/* A reference to its present lane. */
struct lane *queue_get_lane(xpud_queue *queue);
