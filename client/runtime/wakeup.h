/*
 * Lets threads sleep until something has changed. Unlike a condition variable it belongs to no
 * lock, so a thread that holds one queue's lock can wake the sleepers of another. Zeros initialise
 * it.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

struct wakeup {
    atomic_uint count;
    atomic_uint sleepers;
};

/* Read this before looking at what you wait for, and give it to wakeup_sleep. */
static inline unsigned wakeup_count(const struct wakeup *wakeup)
{
    return wakeup->count;
}

/* Sleeps unless wakeup_all was called since `seen` was read. It releases `lock` meanwhile. */
void wakeup_sleep(struct wakeup *wakeup, unsigned seen, pthread_mutex_t *lock, uint64_t timeout_ns);

void wakeup_all(struct wakeup *wakeup);
