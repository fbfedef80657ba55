/*
 * Wakes clients that sleep on their completion page. A wake-up costs nearly as much as a launch. So
 * while many follow each other closely, and there is a core to spare, a second thread makes them.
 *
 * A wake-up that is still queued when the worker exits, or when the page is unmapped, is lost. The
 * client then notices within 100 ms, since it looks at its socket that often.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "proto/transport/queue_memory.h"

#define WAKER_RING_BYTES 4096

struct waker {
    bool may_use_thread; /* the owner sets this if there is a core to spare */
    bool started;        /* the thread runs */
    uint64_t last_ns;    /* when the last wake-up was asked for */
    unsigned streak;     /* of wake-ups in quick succession */
    pthread_t thread;
    sem_t signal;
    struct ring pages; /* the writing side of the ring of pages that the thread is to wake */
    struct ring_header header;
    uint8_t data[WAKER_RING_BYTES];
};

/* Only the main thread calls these functions. */
void waker_init(struct waker *waker);
void waker_fini(struct waker *waker);
void waker_wake(struct waker *waker, struct completion_page *page);
