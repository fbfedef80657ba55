#include "proto/base/thread.h"

#include <errno.h>

#include "proto/base/thread_create.h"

bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *data,
                  struct failure *failure)
{
    errno = thread_create(thread, run, data);
    if (errno != 0)
        return fail_errno(failure, "cannot start the thread %s", name);
    pthread_setname_np(*thread, name);
    return true;
}
