/*
 * A queue that no worker will serve again. The supervisor takes the worker's place: it tells the
 * client why, and has lost_jobs.h deal with the jobs that were left. It goes on doing so with those
 * that the client submits, until the client closes the socket.
 */
#pragma once

#include "daemon/supervisor/queues/queue.h"

/* Fails a queue that no process is serving. This may free the queue. */
void queue_fail(struct queue *queue, const struct failure *why);

/* Accepts NULL. The ring, and the context's counter sets, stay until all jobs have been read. */
void failed_queue_free(struct failed_queue *failed);
