/* The second half of a job's life in the worker: noticing its end, and telling of it. */
#pragma once

#include "daemon/worker/queue.h"

/* Ends the jobs that have finished, and wakes the client. True if there were any. */
bool ending_step(struct queue *queue, uint64_t now_ns);
