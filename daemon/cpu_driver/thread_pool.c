#include "daemon/cpu_driver/thread_pool.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

#include "daemon/cpu_driver/base/host.h"
#include "proto/base/util.h"

/* The rest is for what the compiler does not measure: spilled registers, and our own calls. */
#define STACK_BYTES (GROUP_PRIVATE_LIMIT_BYTES + (8ULL << 20))

/* Larger than the stack, so that no work-group within the limit can reach past it. */
#define GUARD_BYTES (2 * STACK_BYTES)

/* The threads get none of the program's signals, except those of their own faults. */
static int set_attributes(pthread_attr_t *attributes)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < LENGTH(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_attr_setdetachstate(attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(attributes, STACK_BYTES);
    pthread_attr_setguardsize(attributes, GUARD_BYTES);
    return pthread_attr_setsigmask_np(attributes, &blocked);
}

/* Returns 0 or an errno. */
static int start_thread(const pthread_attr_t *attributes, void *(*run)(void *))
{
    struct group_memory *memory = group_memory_new();
    pthread_t thread;
    int error = memory ? pthread_create(&thread, attributes, run, memory) : ENOMEM;
    if (error == 0)
        pthread_setname_np(thread, "xpud-cpu");
    return error;
}

bool thread_pool_start(void *(*run)(void *memory), struct failure *failure)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int error = set_attributes(&attributes);
    for (unsigned i = 0; i < host.threads && error == 0; i++)
        error = start_thread(&attributes, run);
    pthread_attr_destroy(&attributes);
    errno = error;
    return error == 0 || fail_errno(failure, "cannot start its %u threads", host.threads);
}
