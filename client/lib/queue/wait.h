/* Waits for a queue's jobs, and tells how they ended. No lock is held in these functions. */
#pragma once

#include "client/lib/queue/queue.h"

/*
 * Checks that this thread may wait for job `sequence`. That fails in a forked child, and in a host
 * task that the job is itself waiting for.
 */
bool queue_check_can_wait(const xpud_queue *queue, uint64_t sequence, uint64_t timeout_ns,
                          struct failure *failure);

/* Waits for job `sequence`, and succeeds if the job does. A timeout has the code NOT_READY. */
bool queue_wait_for_job(xpud_queue *queue, uint64_t sequence, uint64_t timeout_ns,
                        struct failure *failure);

/* Waits for all jobs submitted so far. On a stopped queue it gives the failure that stopped it. */
bool queue_wait_for_all(xpud_queue *queue, uint64_t timeout_ns, struct failure *failure);
