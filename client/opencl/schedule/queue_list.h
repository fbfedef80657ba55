/*
 * The list of all queues in the process, for operations on all of a context's queues, and for
 * fork(). These functions take the schedule's lock themselves.
 */
#pragma once

#include "client/opencl/schedule/queue.h"

void queue_list_add(cl_command_queue queue);
void queue_list_remove(cl_command_queue queue);

/* Watches all of the context's pending commands, so that each is retired as soon as it ends. */
void queue_list_watch(cl_context context);

/* Whether the context has lost a job, in any queue, even if no call has waited for that job. */
bool queue_list_find_loss(cl_context context);

/*
 * Waits for the context's commands that can end without the program's help, so that they release
 * their buffers. Allocations call this when memory is short.
 */
void queue_list_drain(cl_context context);
