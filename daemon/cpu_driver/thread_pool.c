#include "daemon/cpu_driver/thread_pool.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "daemon/cpu_driver/base/kernel_code.h"
#include "proto/base/util.h"

/* The rest is for what the compiler does not measure: spilled registers, and our own calls. */
#define STACK_BYTES (GROUP_STACK_LIMIT_BYTES + (8ULL << 20))

/* Larger than the stack, so that no work-group within the limit can reach past it. */
#define GUARD_BYTES (2 * STACK_BYTES)

struct thread_pool_size thread_pool;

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
    size_t local_bytes = round_up(thread_pool.local_bytes, KERNEL_MAX_ALIGNMENT) +
                         (size_t)LAUNCH_MAX_ARGUMENTS * KERNEL_MAX_ALIGNMENT;
    struct thread_memory *memory = malloc(sizeof *memory);
    if (!memory)
        return ENOMEM;
    memory->local = aligned_alloc(KERNEL_MAX_ALIGNMENT, local_bytes);
    memory->print_buffer = malloc(thread_pool.print_bytes);
    pthread_t thread;
    int error = ENOMEM;
    if (memory->local && memory->print_buffer)
        error = pthread_create(&thread, attributes, run, memory);
    if (error == 0) {
        pthread_setname_np(thread, "xpud-cpu");
        return 0;
    }
    free(memory->print_buffer);
    free(memory->local);
    free(memory);
    return error;
}

bool thread_pool_start(struct thread_pool_size size, void *(*run)(void *memory),
                       struct failure *failure)
{
    thread_pool = size;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int error = set_attributes(&attributes);
    for (unsigned i = 0; i < size.threads && error == 0; i++)
        error = start_thread(&attributes, run);
    pthread_attr_destroy(&attributes);
    errno = error;
    return error == 0 || fail_errno(failure, "cannot start its %u threads", size.threads);
}
