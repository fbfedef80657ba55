/*
 * The end of commands: their outcome, times and printed output. All of that is settled
 * before any thread sees their new status.
 */
#pragma once

#include "client/opencl/platform/object.h"

/* Retires the commands that have ended. The caller holds a reference to the queue, and no lock. */
void retire_ended(cl_command_queue queue);

/* Whether this thread is within that, as the context's callback may be. It cannot wait there. */
bool retire_is_running(void);
