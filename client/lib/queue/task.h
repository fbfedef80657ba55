/*
 * Host tasks: functions that run in this process, in order with a queue's jobs, on a thread that
 * the queue starts for them.
 *
 * The worker knows nothing of tasks. A task takes a job's place in the ring (see task_record.h),
 * and neither it nor the jobs behind it are published until it has run. So to everyone else, a
 * client that stalls or dies in a task looks like a client with an empty queue.
 */
#pragma once

#include <pthread.h>

#include "client/lib/queue/notifier.h"
#include "client/lib/queue/ring_connection.h"
#include "client/lib/queue/task_record.h"

/*
 * A host task is allocated with malloc, possibly as the first member of a larger struct. The runner
 * frees it.
 */
struct host_task {
    /*
     * Called once. `why_cancelled` is NULL if the jobs before the task have succeeded. Returning
     * false cancels the jobs behind it.
     */
    bool (*run)(struct host_task *task, const struct failure *why_cancelled);
    struct task_record record;
    struct list node;
    struct ring_connection *ring; /* a reference */
    uint64_t sequence;
    uint64_t cursor; /* where the room for its record starts in the ring */
};

typedef void queue_close_fn(xpud_queue *queue);

/* A queue's pending tasks, and the thread that runs them, which starts with the first task. */
struct task_runner {
    pthread_mutex_t *lock; /* the queue's; it guards all of this struct */
    const struct queue_notifier *notifier;
    struct list pending;
    pthread_cond_t changed;
    pthread_t thread;
    bool started;
    bool stopping;
    queue_close_fn *close; /* set by task_runner_close_later, with `closing_queue` */
    xpud_queue *closing_queue;
};

void task_runner_init(struct task_runner *runner, pthread_mutex_t *lock,
                      const struct queue_notifier *notifier);
void task_runner_fini(struct task_runner *runner);

/*
 * Whether this thread is inside one of the runner's tasks, and job `sequence` waits for that task.
 * Waiting for the job would then never end. This needs no lock.
 */
bool task_runner_would_deadlock(const struct task_runner *runner, uint64_t sequence);

/* ---- With the queue's lock held ---- */

/*
 * Takes over the task as job `sequence`, and reserves room for its record at the end of `ring`. The
 * caller has set task->record, and made sure that the ring has that room.
 */
bool task_runner_add(struct task_runner *runner, struct host_task *task,
                     struct ring_connection *ring, uint64_t sequence, struct failure *failure);

/* Whether a task with this sequence number or a lower one has yet to finish. */
bool task_runner_has_pending(const struct task_runner *runner, uint64_t sequence);

/* ---- Without the queue's lock ---- */

/*
 * Waits until the tasks up to `sequence` have run. False if the deadline comes first. Inside one of
 * the runner's own tasks it returns true at once.
 */
bool task_runner_wait(struct task_runner *runner, uint64_t sequence, uint64_t deadline_ns);

/* Waits until all tasks have run, and ends the thread. */
void task_runner_stop(struct task_runner *runner);

/*
 * Has the thread call `close(queue)` once no task is left. This is how a task closes its own queue,
 * since it cannot wait for the tasks behind it.
 */
void task_runner_close_later(struct task_runner *runner, queue_close_fn *close, xpud_queue *queue);
