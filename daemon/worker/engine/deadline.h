/*
 * Gives up the jobs that run past their time limit, or whose client has left. A job that has not
 * begun is cancelled, and nothing else happens. A job that may be running is a runaway, which the
 * worker can be rid of only by exiting; see retirement.h.
 *
 * The time that a job waits for a device which other queues keep busy is no fault of its own. It
 * counts only against a limit that the client has set on its queue.
 */
#pragma once

#include "daemon/worker/engine/retirement.h"

#define DEADLINE_CHECK_INTERVAL_NS 2000000

/* Gives up every active queue's overdue jobs. Returns a queue that has a runaway job, or NULL. */
const struct worker_queue *deadline_check_all(const struct queue_set *queues,
                                              const struct retirement *retirement, uint64_t now_ns);

/* Says why the job that has `waited_too_long` fails, and resets the clock for the next job. */
void deadline_fail_unstarted(struct worker_queue *queue, struct failure *failure);
