/*
 * Jobs that wait: for another queue's job, for a counter, or for a host task of their client. Such
 * a job is its queue's deferred job, and nothing of it goes to the driver. A queue that has waited
 * for a moment is parked: the engine stops polling it until whatever ends the wait activates it.
 */
#pragma once

#include "daemon/worker/queue/context.h"

/*
 * Looks at the wait of a queue whose earlier jobs have all ended. True if the wait is over, or the
 * deferred job has none. `queue->deferred.failure` then says how the job ends.
 */
bool waiting_is_over(struct worker_queue *queue);

/* Parks the queue, if it does nothing but wait. */
void waiting_try_park(struct worker_queue *queue);
