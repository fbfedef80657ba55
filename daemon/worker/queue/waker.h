/*
 * Wakes clients that sleep on their completion page. A wake-up costs nearly as much as a launch, so
 * while they come thick and fast, a thread of its own makes them, where there is a core to spare.
 *
 * One that is still on its way when the worker exits or the page is unmapped is lost. The client
 * then notices within the 100 ms after which it looks at its socket.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "proto/transport/queue_memory.h"

#define WAKER_RING_BYTES 4096

struct waker {
    bool may_use_thread; /* for its owner to set */
    bool started;
    uint64_t last_ns;
    unsigned streak; /* of wake-ups in quick succession */
    pthread_t thread;
    sem_t signal;
    struct ring pages; /* the writing side */
    struct ring_header header;
    uint8_t data[WAKER_RING_BYTES];
};

/* The main thread calls these. */
void waker_init(struct waker *waker);
void waker_fini(struct waker *waker);
void waker_wake(struct waker *waker, struct completion_page *page);
