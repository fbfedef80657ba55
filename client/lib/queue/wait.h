/* Waits for a queue's jobs, and tells how they ended. No lock is held in these functions. */
#pragma once

#include "client/lib/queue/queue.h"

/* Fails in a forked child, and in a host task that job `sequence` is itself waiting for. */
bool queue_check_can_wait(const xpud_queue *queue, uint64_t sequence, uint64_t timeout_ns,
                          struct failure *failure);

/* Succeeds if job `sequence` does. After the timeout it fails with the code NOT_READY. */
bool queue_wait_for_job(xpud_queue *queue, uint64_t sequence, uint64_t timeout_ns,
                        struct failure *failure);

/* Waits for all jobs submitted so far. On a stopped queue it gives the failure that stopped it. */
bool queue_wait_for_all(xpud_queue *queue, uint64_t timeout_ns, struct failure *failure);
