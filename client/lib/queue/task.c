#include "client/lib/queue/task.h"

#include <stdlib.h>

#include "proto/base/thread.h"

/* The task that this thread is inside. `runner` is NULL if there is none. */
static _Thread_local struct {
    const struct task_runner *runner;
    uint64_t sequence;
} running;

void task_runner_init(struct task_runner *runner, pthread_mutex_t *lock,
                      const struct queue_notifier *notifier)
{
    *runner = (struct task_runner){.lock = lock, .notifier = notifier};
    list_init(&runner->pending);
    pthread_cond_init(&runner->changed, NULL);
}

void task_runner_fini(struct task_runner *runner)
{
    pthread_cond_destroy(&runner->changed);
}

static struct host_task *first_pending_task(const struct task_runner *runner)
{
    return list_is_empty(&runner->pending)
               ? NULL
               : CONTAINER_OF(runner->pending.next, struct host_task, node);
}

bool task_runner_has_pending(const struct task_runner *runner, uint64_t sequence)
{
    const struct host_task *first = first_pending_task(runner);
    return first && first->sequence <= sequence;
}

bool task_runner_would_deadlock(const struct task_runner *runner, uint64_t sequence)
{
    return running.runner == runner && sequence >= running.sequence;
}

/* ---- The thread ---- */

/*
 * Waits for the jobs before the task, and runs it. Returns whether it succeeded. No lock is held.
 */
static bool run_task_in_order(const struct task_runner *runner, struct host_task *task)
{
    struct failure why_cancelled;
    ring_connection_wait(task->ring, task->sequence - 1, UINT64_MAX);
    bool cancelled = completion_count(task->ring->page) < task->sequence - 1;
    if (cancelled && ring_connection_explain_end(task->ring, &why_cancelled))
        why_cancelled.code = XPUD__CODE__CANCELLED;

    running.runner = runner;
    running.sequence = task->sequence;
    bool ok = task->run(task, cancelled ? &why_cancelled : NULL);
    running.runner = NULL;
    return ok && !cancelled;
}

/* Lets the jobs behind the first task run, or cancels them, and frees the task. */
static void finish_first_task(struct task_runner *runner, bool succeeded)
{
    struct host_task *task = CONTAINER_OF(list_shift(&runner->pending), struct host_task, node);
    ring_connection_end_task(task->ring, task->sequence, succeeded);
    ring_connection_unref(task->ring);
    free(task);
}

static void *run_tasks(void *data)
{
    struct task_runner *runner = data;
    pthread_mutex_lock(runner->lock);
    for (struct host_task *task; (task = first_pending_task(runner)) || !runner->stopping;) {
        if (!task) {
            pthread_cond_wait(&runner->changed, runner->lock);
            continue;
        }
        pthread_mutex_unlock(runner->lock);
        bool succeeded = run_task_in_order(runner, task);
        pthread_mutex_lock(runner->lock);
        finish_first_task(runner, succeeded);
        pthread_cond_broadcast(&runner->changed);
        /* After a failed job the worker sends no more notices, so wake the event loop here. */
        notifier_signal(runner->notifier);
    }
    queue_close_fn *close_queue = runner->close;
    if (close_queue)
        runner->started = false; /* so that closing does not join this very thread */
    pthread_mutex_unlock(runner->lock);
    if (close_queue) {
        pthread_detach(pthread_self());
        close_queue(runner->closing_queue);
    }
    return NULL;
}

/* ---- Adding, waiting and stopping ---- */

bool task_runner_start(struct task_runner *runner, struct failure *failure)
{
    if (!runner->started)
        runner->started = thread_start(&runner->thread, "xpud-tasks", run_tasks, runner, failure);
    return runner->started;
}

void task_runner_add(struct task_runner *runner, struct host_task *task,
                     struct ring_connection *ring, uint64_t sequence)
{
    task->ring = ring_connection_ref(ring);
    task->sequence = sequence;
    list_append(&runner->pending, &task->node);
    pthread_cond_broadcast(&runner->changed);
}

bool task_runner_wait(struct task_runner *runner, uint64_t sequence, uint64_t deadline_ns)
{
    const struct timespec until = timespec_from_ns(deadline_ns);
    if (task_runner_would_deadlock(runner, UINT64_MAX))
        return true;
    pthread_mutex_lock(runner->lock);
    bool pending;
    while ((pending = task_runner_has_pending(runner, sequence)) &&
           pthread_cond_clockwait(&runner->changed, runner->lock, CLOCK_MONOTONIC, &until) == 0)
        ;
    pthread_mutex_unlock(runner->lock);
    return !pending;
}

void task_runner_stop(struct task_runner *runner)
{
    pthread_mutex_lock(runner->lock);
    runner->stopping = true;
    bool started = runner->started;
    pthread_cond_broadcast(&runner->changed);
    pthread_mutex_unlock(runner->lock);
    if (started)
        pthread_join(runner->thread, NULL);
}

void task_runner_close_later(struct task_runner *runner, queue_close_fn *close, xpud_queue *queue)
{
    pthread_mutex_lock(runner->lock);
    runner->stopping = true;
    runner->close = close;
    runner->closing_queue = queue;
    pthread_mutex_unlock(runner->lock);
}
