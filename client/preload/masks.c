#include "client/preload/masks.h"

#include "client/preload/next.h"

void mask_to_kernel(sigset_t *mask)
{
    if (sigismember(mask, SIGSEGV))
        sigaddset(mask, SIGSEGV_STAND_IN);
    else
        sigdelset(mask, SIGSEGV_STAND_IN);
    sigdelset(mask, SIGSEGV);
}

void mask_to_program(sigset_t *mask)
{
    if (sigismember(mask, SIGSEGV_STAND_IN))
        sigaddset(mask, SIGSEGV);
}

/* Returns the kernel's form of a mask that may be NULL. */
static const sigset_t *translate(const sigset_t *mask, sigset_t *storage)
{
    if (!mask)
        return NULL;
    *storage = *mask;
    mask_to_kernel(storage);
    return storage;
}

static int change_mask(__typeof__(sigprocmask) *change, int how, const sigset_t *mask,
                       sigset_t *before)
{
    sigset_t storage;
    const sigset_t *translated = translate(mask, &storage);
    /* The kernel itself blocks SIGSEGV in a handler that it calls before the runtime attaches. */
    if (mask && how == SIG_UNBLOCK && sigismember(mask, SIGSEGV))
        sigaddset(&storage, SIGSEGV);
    int result = change(how, translated, before);
    if (result == 0 && before)
        mask_to_program(before);
    return result;
}

/* This also runs at start-up, since a program inherits its mask from the one that started it. */
__attribute__((constructor)) void mask_translate_present(void)
{
    sigset_t mask;
    if (sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGSEGV))
        sigprocmask(SIG_SETMASK, &mask, NULL);
}

int sigprocmask(int how, const sigset_t *mask, sigset_t *before)
{
    return change_mask(next()->sigprocmask, how, mask, before);
}

int pthread_sigmask(int how, const sigset_t *mask, sigset_t *before)
{
    return change_mask(next()->pthread_sigmask, how, mask, before);
}

int pthread_attr_setsigmask_np(pthread_attr_t *attributes, const sigset_t *mask)
{
    sigset_t storage;
    return next()->pthread_attr_setsigmask_np(attributes, translate(mask, &storage));
}

/* ---- Calls that set the mask for the handlers that interrupt them ---- */

int sigsuspend(const sigset_t *mask)
{
    sigset_t storage;
    return next()->sigsuspend(translate(mask, &storage));
}

int pselect(int count, fd_set *readable, fd_set *writable, fd_set *exceptional,
            const struct timespec *timeout, const sigset_t *mask)
{
    sigset_t storage;
    return next()->pselect(count, readable, writable, exceptional, timeout,
                           translate(mask, &storage));
}

int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask)
{
    sigset_t storage;
    return next()->ppoll(fds, count, timeout, translate(mask, &storage));
}

int epoll_pwait(int fd, struct epoll_event *events, int count, int timeout, const sigset_t *mask)
{
    sigset_t storage;
    return next()->epoll_pwait(fd, events, count, timeout, translate(mask, &storage));
}
