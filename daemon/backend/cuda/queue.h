/*
 * A queue is a stream. A timed span ends with an event, and begins with one or with the end of the
 * span that was started just before it. An untimed span ends by having the stream write a counter
 * in pinned memory, which is far cheaper to poll.
 */
#pragma once

#include "daemon/backend/backend.h"

bool cuda_queues_init(struct backend_device *device, struct failure *failure);
void cuda_queues_fini(struct backend_device *device);

struct backend_queue *cuda_queue_open(struct backend_device *device, Xpud__Priority priority,
                                      struct failure *failure);
void cuda_queue_close(struct backend_queue *queue);
void cuda_queue_forget(struct backend_queue *queue);

size_t cuda_submit(struct backend_queue *queue, const struct backend_job *jobs, size_t count,
                   Xpud__Timing timing, struct failure *failure);
enum backend_progress cuda_poll(struct backend_queue *queue, struct backend_times *times,
                                struct failure *failure);
