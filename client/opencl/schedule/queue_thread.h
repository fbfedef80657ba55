/* A queue's own thread, which does what no caller is there to do. See schedule.h. */
#pragma once

#include "client/opencl/queue/queue.h"

/* Does nothing if it runs already. The schedule's lock is held. */
bool queue_thread_start(cl_command_queue queue);

/* For a queue that is being destroyed, maybe by that very thread. No lock is held. */
void queue_thread_stop(cl_command_queue queue);
