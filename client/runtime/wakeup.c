#include "client/runtime/wakeup.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "proto/base/util.h"

void wakeup_sleep(struct wakeup *wakeup, unsigned seen, pthread_mutex_t *lock, uint64_t timeout_ns)
{
    const struct timespec timeout = timespec_from_ns(timeout_ns);
    /* Either wakeup_all sees this sleeper, or the futex sees that the count has changed. */
    wakeup->sleepers++;
    pthread_mutex_unlock(lock);
    syscall(SYS_futex, &wakeup->count, FUTEX_WAIT_PRIVATE, seen,
            timeout_ns == UINT64_MAX ? NULL : &timeout, NULL, 0);
    wakeup->sleepers--;
    pthread_mutex_lock(lock);
}

void wakeup_all(struct wakeup *wakeup)
{
    wakeup->count++;
    if (wakeup->sleepers > 0)
        syscall(SYS_futex, &wakeup->count, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}
