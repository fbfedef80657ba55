/*
 * The threads that run the device's commands, and the memory that each lends to the work-groups
 * that it runs. They start with the driver and last as long as the process.
 */
#pragma once

#include "daemon/cpu_driver/group/group_memory.h"
#include "proto/base/failure.h"

/* Once a process. Each of the host's threads calls `run` with its struct group_memory. */
bool thread_pool_start(void *(*run)(void *memory), struct failure *failure);
