/*
 * Host tasks: functions that run in this process, in order with a queue's jobs, on a thread that
 * the queue starts for them.
 *
 * To the worker a task is a job that waits for the counter in the queue's own ring. The thread sets
 * that counter to the job's sequence number once the task has run, or makes it fail.
 */
#pragma once

#include <pthread.h>

#include "client/lib/queue/notifier.h"
#include "client/lib/queue/ring_connection.h"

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
    struct list node;
    struct ring_connection *ring; /* a reference */
    uint64_t sequence;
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

/* Starts the thread, unless it runs. */
bool task_runner_start(struct task_runner *runner, struct failure *failure);

/* Takes over the task, whose wait has just been written to `ring` as job `sequence`. */
void task_runner_add(struct task_runner *runner, struct host_task *task,
                     struct ring_connection *ring, uint64_t sequence);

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
