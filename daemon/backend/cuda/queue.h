/*
 * A queue is a stream with two timing events for each job that it can hold. A closed queue keeps
 * them all for the next one to open. One thread makes every call but the first two.
 */
#pragma once

#include "daemon/backend/backend.h"

/* With the device's context current. The second accepts what a failure of the first left. */
bool cuda_queues_init(struct backend_device *device, struct failure *failure);
void cuda_queues_fini(struct backend_device *device);

struct backend_queue *cuda_queue_open(struct backend_device *device, struct failure *failure);
void cuda_queue_close(struct backend_queue *queue);
bool cuda_submit(struct backend_queue *queue, const struct backend_job *job,
                 struct failure *failure);
enum backend_progress cuda_poll(struct backend_queue *queue, struct backend_times *times,
                                struct failure *failure);
