/*
 * Gives up the jobs that run past their time limit, or whose client has left. One that has not
 * begun is taken back, and nothing else happens. One that may be running is a runaway: no driver
 * can stop a single kernel, so the worker retires to be rid of it.
 *
 * The time that a job waits for a device which other queues keep busy is no fault of its own. It
 * counts only against a limit that the client has set on its queue.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct failure;
struct queue;
struct worker;

#define DEADLINE_CHECK_INTERVAL_NS 2000000

/* A queue's part. It is about the oldest span. */
struct deadline {
    uint64_t run_limit_ns;
    uint64_t wait_limit_ns;     /* 0: none */
    uint64_t running_since_ns;  /* it began no later, as far as anyone can tell */
    uint64_t next_job_since_ns; /* when its present job followed another of the same batch */
    uint64_t last_begun;        /* the queue's stamp at the last check */

    /* For a queue with nothing on the device, whose next job the worker does not let start. */
    uint64_t held_back_since_ns; /* 0 if it is not in that state */
    uint64_t held_back_cursor;   /* where that job is in the ring */
    bool waited_too_long;        /* that job is to fail when it is taken */

    /* Once its jobs have been given up. */
    uint64_t passed_limit_ns;
    bool was_running;
};

/* Whether the queue may have a kernel running. Otherwise it has only copies and fills, if that. */
bool deadline_may_run_kernel(const struct queue *queue);

/* Looks at every queue, and lets the worker's retirement go on. It may not return. */
void deadline_check_all(struct worker *worker, uint64_t now_ns);

/* Says why the job that has `waited_too_long` fails, and starts the clock afresh. */
void deadline_fail_unstarted(struct queue *queue, struct failure *failure);

/* After a span has left the device. */
void deadline_note_progress(struct queue *queue);
