/* What the store's two threads share. */
#pragma once

#include <pthread.h>

#include "proto/failure.h"

/* The thread takes no signals: they are the loop's. */
bool store_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *data,
                        struct failure *failure);
