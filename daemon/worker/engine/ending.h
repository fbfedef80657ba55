/*
 * The second half of a job's life in the worker: noticing its end, and telling the journal and the
 * client.
 */
#pragma once

#include "daemon/worker/queue/queue.h"

/* Ends the jobs that have finished, and wakes the client. True if there were any. */
bool ending_collect_jobs(struct worker_queue *queue, uint64_t now_ns);

/*
 * Ends all the jobs that the queue has on the device, now, although the driver still has them. The
 * first fails with `why`, and the others are cancelled.
 */
void ending_give_up(struct worker_queue *queue, const struct failure *why);

/* Whether closing the queue's start gates keeps its oldest span from ever running. */
bool ending_can_cancel(const struct worker_queue *queue);
