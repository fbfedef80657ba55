#include "daemon/store/thread.h"

#include <errno.h>
#include <signal.h>

bool store_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *data,
                        struct failure *failure)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, NULL, run, data);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        errno = error;
        return fail_errno(failure, "cannot start the thread %s", name);
    }
    pthread_setname_np(*thread, name);
    return true;
}
