/*
 * Host tasks. The worker knows nothing of them: a task is a marker job, and it and the jobs behind
 * it lie in the ring unpublished until the task has run. So a client that stalls or dies in one
 * looks, to everyone else, like a client with an empty queue.
 */
#pragma once

#include "client/lib/queue/ring_connection.h"

/* From malloc, possibly as the start of something larger. */
struct task {
    /* `trouble` is NULL if its turn came. Returning false cancels the jobs behind it. */
    bool (*run)(struct task *task, const struct failure *trouble);
    struct list node;
    struct lane *lane;
    uint64_t sequence;
    uint64_t submitted_ns;
    uint64_t cursor; /* where its marker starts in the lane's ring */
};

/* Under the queue's lock. The thread starts with the first task. */
struct tasks {
    struct list pending;
    pthread_cond_t changed;
    pthread_t thread;
    bool started;
    bool stopping;
    bool closes_queue; /* the thread does, once no task is left */
};

void tasks_init(struct tasks *tasks);

/* Until those up to `sequence` have run; false at the deadline. Not in one of them, nor locked. */
bool tasks_wait(xpud_queue *queue, uint64_t sequence, uint64_t deadline_ns);

/* Runs those that are left, and ends the thread. The queue's lock is not held. */
void tasks_stop(xpud_queue *queue);

/* For one of the queue's own tasks, which cannot wait for those behind it. */
void tasks_close_queue_later(xpud_queue *queue);

/* As the queue's next job. The queue's lock is held in these two. */
bool tasks_add(xpud_queue *queue, struct task *task, uint64_t submitted_ns,
               struct failure *failure);
bool tasks_pending_up_to(const struct tasks *tasks, uint64_t sequence);

/* Whether this thread is in a task that the queue's job `sequence` waits for. */
bool tasks_would_block_on(const xpud_queue *queue, uint64_t sequence);

/* Submits the task, or frees it. */
bool task_submit(xpud_queue *queue, struct task *task, xpud_event *event, struct failure *failure);
