/*
 * A queue's own thread. It runs callbacks, submits held events and retires watched ones, when no
 * call of the program's is there to do so. It ends when its queue is dormant and idle. The queue's
 * lock is held in these functions.
 */
#pragma once

#include "client/runtime/queue.h"

/* Starts the thread unless it runs already. */
bool queue_thread_start(struct runtime_queue *queue);

/* Has the thread retire a pending event as soon as it ends. False if the thread cannot start. */
bool queue_thread_watch(struct runtime_event *event);

/* Watches all of the queue's pending events. */
void queue_thread_watch_all(struct runtime_queue *queue);
