/*
 * Jobs that set a counter. No driver sees one: it is pending from when it leaves the ring until the
 * job before it ends, and later jobs go to the device meanwhile.
 */
#pragma once

#include "daemon/worker/queue/context.h"

/*
 * Makes job `sequence` pending, if it is a signal, or a wait that the signal just before it
 * satisfies. False for any other job, and for a signal that will not run.
 */
bool signals_take(struct worker_queue *queue, const Xpud__Job *message, uint64_t sequence);

/* Forgets the pending signals behind job `sequence`, which goes back to the ring. */
void signals_drop_after(struct worker_queue *queue, uint64_t sequence);

/* Ends the pending signals whose turn it is. */
void signals_end_due(struct worker_queue *queue);

/* Fails the counter of a signal that will not run. Accepts a use of no counter. */
void signals_fail_counter(struct worker_queue *queue, const struct counter_use *signal,
                          const struct failure *why);
