/*
 * A queue: one run of sequence numbers, carried by one lane after another. It remembers which jobs
 * failed on the lanes that it has left, so an event keeps its outcome for as long as the queue.
 */
#pragma once

#include "client/lib/job/replay.h"
#include "client/lib/job/staging.h"
#include "client/lib/queue/notifier.h"
#include "client/lib/queue/output.h"
#include "client/lib/queue/ring_connection.h"
#include "client/lib/queue/task.h"

/* The jobs that a lane did not complete. */
struct failed_run {
    uint64_t first;
    uint64_t last;
    bool first_is_cause; /* the others were cancelled for it; otherwise all were interrupted */
    Xpud__Code code;
    Xpud__Fault fault;
    char *message;
};

struct xpud_queue {
    xpud_context *context;
    xpud_queue_options options;
    struct list node;        /* this and the next are under the context's lock */
    uint64_t batch_sequence; /* see retire.h */

    pthread_mutex_t repair_lock; /* held while a lane is replaced; taken before `lock` */
    pthread_mutex_t lock;
    struct lane *lane;
    bool lane_abandoned; /* so `submitted` stands still */
    _Atomic uint64_t submitted;
    uint64_t submitted_at_ns;
    char label[LIMIT_LABEL_BYTES + 1];
    struct failed_run *failed_runs;
    size_t failed_run_count;
    _Atomic uint64_t last_barrier; /* the last host task, or wait for another queue */
    struct tasks tasks;
    struct replays replays;
    struct staging staging;
    struct notifier notifier;
    struct output output;
};

/* A reference to its present lane. */
struct lane *queue_get_lane(xpud_queue *queue);

/* If the lane has ended. With `only_if_idle`, not if that would hide a failed job. */
bool queue_replace_lane(xpud_queue *queue, bool only_if_idle, struct failure *failure);

/* Whether the job has ended, well or not, and can no longer touch memory. */
bool queue_has_passed(xpud_queue *queue, uint64_t sequence);

/* ---- queue_submit.c ---- */

/*
 * Sends a job that has been checked, and blocks while the ring is full. With a `task`, which the
 * queue owns on success, the worker sees this job and later ones only once the task has run.
 */
bool queue_submit(xpud_queue *queue, Xpud__Job *job, struct task *task, xpud_event *event,
                  struct failure *failure);
bool queue_submit_marker(xpud_queue *queue, struct task *task, xpud_event *event,
                         struct failure *failure);

enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_RING_FULL,
    OBSTACLE_LANE_ENDED,
};

/* The parts of queue_submit, for a caller that holds the queue's lock. The second gives it up. */
enum obstacle queue_try_submit(xpud_queue *queue, Xpud__Job *job, xpud_event *event);
bool queue_get_past(xpud_queue *queue, enum obstacle obstacle, struct failure *failure);

/* A queue whose lane ended with nothing in flight just goes on; another says why not. */
bool queue_pass_ended_lane(xpud_queue *queue, struct lane *lane, struct failure *failure);

/* ---- queue_wait.c ---- */

/* Fails in a forked child, and in a host task that would wait for itself. */
bool queue_check_can_wait(const xpud_queue *queue, uint64_t sequence, uint64_t timeout_ns,
                          struct failure *failure);

/* Each succeeds if the jobs did. The code is NOT_READY after the timeout. */
bool queue_wait_for_job(xpud_queue *queue, uint64_t sequence, uint64_t timeout_ns,
                        struct failure *failure);
bool queue_wait_for_all(xpud_queue *queue, uint64_t timeout_ns, struct failure *failure);
