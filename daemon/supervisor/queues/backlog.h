/*
 * The jobs of a queue that have not ended, read while its client and its worker go on. Neither does
 * anything for this, and neither is trusted: what they have written is copied, and then checked.
 */
#pragma once

#include "daemon/supervisor/queues/queue.h"
#include "daemon/supervisor/queues/ring_jobs.h"

/* How much of its rings one worker may have counted at a time. The rest is counted the next time.
 */
#define BACKLOG_WORKER_BYTES (16 * (size_t)QUEUE_RING_BYTES)

struct backlog {
    uint64_t running; /* the job that is on the device, or 0 */
    bool is_stopping; /* that job has been given up, and has its row in the history */
    bool is_timed;    /* it has been seen running, and `entry` describes it */
    struct journal_entry entry;
    uint64_t waiting_count;
};

/* Reads a queue's backlog, and takes the bytes that it had to count from `*allowance`. */
struct backlog backlog_read(struct queue *queue, size_t *allowance);

/* Receives a job that has not ended, or NULL for a damaged one. Returning false ends the walk. */
typedef bool backlog_visitor_fn(void *data, uint64_t sequence, const Xpud__Job *job);

/* Visits the jobs that have not ended, oldest first. `allowance` is that of ring_jobs_walk. */
void backlog_walk(const struct queue *queue, int *allowance, backlog_visitor_fn *visit, void *data);
