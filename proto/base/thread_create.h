/*
 * Creates a thread with signals blocked. This is inline because the drop-in drivers link nothing
 * of proto/. Other code calls thread_start.
 */
#pragma once

#include <pthread.h>
#include <signal.h>

#include "proto/base/util.h"

/* Calls pthread_create, for a thread that blocks every signal but those of its own faults. */
static inline int thread_create(pthread_t *thread, void *(*run)(void *), void *data)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < LENGTH(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int error = pthread_create(thread, NULL, run, data);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}
