#include "daemon/worker/queue/doorbell_watcher.h"

#include <sched.h>
#include <sys/mman.h>

#include "daemon/worker/process/report.h"
#include "proto/base/file.h"
#include "proto/base/thread.h"

/* The loop is woken after the count is read, so it looks at all that the count stands for. */
static void *watch(void *data)
{
    struct doorbell_watcher *watcher = data;
    while (!atomic_load(&watcher->stopping)) {
        uint32_t rings = atomic_load(&watcher->doorbell->rings);
        uv_async_send(&watcher->rung);
        doorbell_sleep(watcher->doorbell, rings);
    }
    return NULL;
}

bool doorbell_watcher_start(struct doorbell_watcher *watcher, uv_loop_t *loop, int fd,
                            uv_async_cb on_ring, void *data, struct failure *failure)
{
    if (watcher->doorbell)
        return true;
    watcher->doorbell = memfd_map(fd, sizeof *watcher->doorbell, PROT_READ | PROT_WRITE, failure);
    if (!watcher->doorbell)
        return false;
    /* Without the thread, queues that wait would never go on. */
    int error = uv_async_init(loop, &watcher->rung, on_ring);
    watcher->rung.data = data;
    if (error)
        fail(failure, SYSTEM, "cannot watch counters: %s", uv_strerror(error));
    if (error || !thread_start(&watcher->thread, "xpud-doorbell", watch, watcher, failure))
        worker_abort(failure);
    return true;
}

void doorbell_watcher_stop(struct doorbell_watcher *watcher)
{
    if (!watcher->doorbell)
        return;
    atomic_store(&watcher->stopping, true);
    /* One ring may come before the thread has read the count, or a client may set that back. */
    while (pthread_tryjoin_np(watcher->thread, NULL) != 0) {
        doorbell_ring(watcher->doorbell);
        sched_yield();
    }
    uv_close((uv_handle_t *)&watcher->rung, NULL);
    munmap(watcher->doorbell, sizeof *watcher->doorbell);
}
