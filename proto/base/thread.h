/* Background threads of the library, xpuctl and the daemon. */
#pragma once

#include <pthread.h>

#include "proto/base/failure.h"

/* Starts a named thread. It gets none of the program's signals, except those of its own faults. */
bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *data,
                  struct failure *failure);
