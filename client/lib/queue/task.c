#include "client/lib/queue/task.h"

#include <stdlib.h>

#include "client/lib/base/error.h"
#include "client/lib/queue/queue.h"
#include "proto/base/thread.h"

static _Thread_local struct {
    const xpud_queue *queue;
    uint64_t sequence;
} running;

void tasks_init(struct tasks *tasks)
{
    *tasks = (struct tasks){0};
    list_init(&tasks->pending);
    pthread_cond_init(&tasks->changed, NULL);
}

static struct task *first_pending(const struct tasks *tasks)
{
    return list_is_empty(&tasks->pending) ? NULL
                                          : CONTAINER_OF(tasks->pending.next, struct task, node);
}

bool tasks_pending_up_to(const struct tasks *tasks, uint64_t sequence)
{
    const struct task *first = first_pending(tasks);
    return first && first->sequence <= sequence;
}

bool tasks_would_block_on(const xpud_queue *queue, uint64_t sequence)
{
    return running.queue == queue && sequence >= running.sequence;
}

/* The two pack to the same size, and a label stays where it is, behind them. */
static void turn_marker_into_failure(const struct task *task)
{
    uint8_t packed[16];
    Xpud__Empty empty = XPUD__EMPTY__INIT;
    Xpud__Job job = XPUD__JOB__INIT;
    job.submitted_ns = task->submitted_ns;
    job.body_case = XPUD__JOB__BODY_ABORT;
    job.abort = &empty;
    ring_rewrite(&task->lane->jobs, task->cursor, packed, xpud__job__pack(&job, packed));
}

static void run_in_turn(const xpud_queue *queue, struct task *task)
{
    struct failure trouble;
    lane_wait(task->lane, task->sequence - 1, UINT64_MAX);
    bool its_turn = completion_count(task->lane->page) >= task->sequence - 1;
    if (!its_turn && lane_explain(task->lane, &trouble))
        trouble.code = XPUD__CODE__CANCELLED;

    running.queue = queue;
    running.sequence = task->sequence;
    bool ok = task->run(task, its_turn ? NULL : &trouble);
    running.queue = NULL;
    if (its_turn && !ok)
        turn_marker_into_failure(task);
}

/* Shows the worker the first task's marker, and the jobs up to the next task. */
static void finish_first(struct tasks *tasks)
{
    struct task *task = CONTAINER_OF(list_shift(&tasks->pending), struct task, node);
    struct lane *lane = task->lane;
    const struct task *next = first_pending(tasks);
    lane->pending_tasks--;
    lane_publish(lane, next && next->lane == lane ? next->cursor : lane->jobs.cursor);
    lane_unref(lane);
    free(task);
}

static void *run_tasks(void *data)
{
    xpud_queue *queue = data;
    struct tasks *tasks = &queue->tasks;
    pthread_mutex_lock(&queue->lock);
    for (struct task *task; (task = first_pending(tasks)) || !tasks->stopping;) {
        if (!task) {
            pthread_cond_wait(&tasks->changed, &queue->lock);
            continue;
        }
        pthread_mutex_unlock(&queue->lock);
        run_in_turn(queue, task);
        pthread_mutex_lock(&queue->lock);
        finish_first(tasks);
        pthread_cond_broadcast(&tasks->changed);
        notifier_nudge(&queue->notifier); /* after a failure, the worker sends no word of this */
    }
    bool closes_queue = tasks->closes_queue;
    if (closes_queue)
        tasks->started = false; /* so that closing does not join this very thread */
    pthread_mutex_unlock(&queue->lock);
    if (closes_queue) {
        pthread_detach(pthread_self());
        xpud_queue_close(queue);
    }
    return NULL;
}

bool tasks_add(xpud_queue *queue, struct task *task, uint64_t submitted_ns, struct failure *failure)
{
    struct tasks *tasks = &queue->tasks;
    if (!tasks->started && !thread_start(&tasks->thread, "xpud-tasks", run_tasks, queue, failure))
        return false;
    tasks->started = true;
    task->lane = lane_ref(queue->lane);
    task->lane->pending_tasks++;
    task->sequence = queue->submitted + 1;
    task->submitted_ns = submitted_ns;
    task->cursor = task->lane->jobs.cursor;
    list_append(&tasks->pending, &task->node);
    pthread_cond_broadcast(&tasks->changed);
    return true;
}

bool tasks_wait(xpud_queue *queue, uint64_t sequence, uint64_t deadline_ns)
{
    struct tasks *tasks = &queue->tasks;
    const struct timespec until = timespec_from_ns(deadline_ns);
    if (tasks_would_block_on(queue, UINT64_MAX))
        return true;
    pthread_mutex_lock(&queue->lock);
    bool pending;
    while ((pending = tasks_pending_up_to(tasks, sequence)) &&
           pthread_cond_clockwait(&tasks->changed, &queue->lock, CLOCK_MONOTONIC, &until) == 0)
        ;
    pthread_mutex_unlock(&queue->lock);
    return !pending;
}

void tasks_stop(xpud_queue *queue)
{
    struct tasks *tasks = &queue->tasks;
    pthread_mutex_lock(&queue->lock);
    tasks->stopping = true;
    pthread_cond_broadcast(&tasks->changed);
    pthread_mutex_unlock(&queue->lock);
    if (tasks->started)
        pthread_join(tasks->thread, NULL);
}

void tasks_close_queue_later(xpud_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->tasks.stopping = queue->tasks.closes_queue = true;
    pthread_mutex_unlock(&queue->lock);
}

bool task_submit(xpud_queue *queue, struct task *task, xpud_event *event, struct failure *failure)
{
    if (!task)
        return fail_no_memory(failure);
    if (queue_submit_marker(queue, task, event, failure))
        return true;
    free(task);
    return false;
}

/* ---- The program's own tasks ---- */

struct host_task {
    struct task task;
    xpud_host_fn *function;
    void *data;
};

static bool call_function(struct task *task, const struct failure *trouble)
{
    const struct host_task *host_task = CONTAINER_OF(task, struct host_task, task);
    return host_task->function(host_task->data, error_unless(!trouble, trouble)) == XPUD_OK;
}

xpud_status xpud_host_task(xpud_queue *queue, xpud_host_fn *function, void *data, xpud_event *event)
{
    if (event)
        *event = (xpud_event){0};
    if (!queue || !function)
        return error_null();
    struct failure failure;
    struct host_task *host_task = malloc(sizeof *host_task);
    if (host_task)
        *host_task = (struct host_task){{.run = call_function}, function, data};
    return error_unless(task_submit(queue, (struct task *)host_task, event, &failure), &failure);
}
