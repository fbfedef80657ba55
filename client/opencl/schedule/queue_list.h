/* All the queues of the process, for what concerns a whole context, and for fork(). */
#pragma once

#include "client/opencl/queue/queue.h"

/* None of these is called with the schedule's lock held. */
void queue_list_add(cl_command_queue queue);
void queue_list_remove(cl_command_queue queue);

/* Has the context's pending commands retired as soon as they end. */
void queue_list_watch(cl_context context);

/* Whether the context has lost a job, in any queue, even if no call has waited for that job. */
bool queue_list_find_loss(cl_context context);

/*
 * Waits for those of the context's commands that can end by themselves, so that they let go of
 * their buffers.
 */
void queue_list_drain(cl_context context);
