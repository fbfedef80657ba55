/* Works out when a profiled command started and ended, from libxpud's times for its job. */
#pragma once

#include "client/opencl/schedule/queue.h"

/*
 * Sets the start and end in event->times, for a command that has just succeeded. It never starts
 * before its dependencies, or its queue's earlier commands, have ended. The queue's retire_lock is
 * held, and the schedule's lock is not.
 */
void profiling_set_times(cl_event event);
