/*
 * Brings the tenant's doorbell (proto/transport/counter.h) into the worker's loop, which cannot
 * wait for a futex. A thread sleeps on the doorbell, and wakes the loop each time that it rings.
 */
#pragma once

#include <pthread.h>
#include <uv.h>

#include "proto/transport/counter.h"

struct doorbell_watcher {
    struct doorbell *doorbell; /* NULL until the watcher has started */
    uv_async_t rung;
    pthread_t thread;
    atomic_bool stopping;
};

/*
 * Starts a watcher that is zeroed, and does nothing to one that runs. The loop then calls
 * `on_ring` with a handle that has `data`. `fd` stays the caller's.
 */
bool doorbell_watcher_start(struct doorbell_watcher *watcher, uv_loop_t *loop, int fd,
                            uv_async_cb on_ring, void *data, struct failure *failure);

/* Accepts a watcher that never started. */
void doorbell_watcher_stop(struct doorbell_watcher *watcher);
