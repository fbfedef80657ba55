/*
 * A queue that no worker will serve again. The supervisor takes the worker's place: it tells the
 * client why, puts each job that was left into the history, and fails the signals' counters. It
 * goes on recording those that the client submits, until the client closes the socket.
 */
#pragma once

#include "daemon/supervisor/queues/queue.h"

/* Fails a queue that no process is serving. This may free the queue. */
void queue_fail(struct queue *queue, const struct failure *why);

/* Accepts NULL. */
void failed_queue_free(struct failed_queue *failed);

/*
 * Names the kernel of the unfinished jobs `first` to `last`: "kernel blur", or "kernel blur, or one
 * after it," if they differ.
 */
void queue_name_kernels(const struct queue *queue, uint64_t first, uint64_t last, char *text,
                        size_t size);
