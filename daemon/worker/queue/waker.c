#include "daemon/worker/queue/waker.h"

#include <sched.h>

#include "proto/base/util.h"
#include "proto/transport/spin.h"

/* Wake-ups that are less than this apart form a streak, and the thread spins this long for one. */
#define QUICK_NS (100 * NS_PER_US)

/* The thread takes over once a streak is this long. */
#define STREAK_FOR_THREAD 16

/* The thread: wakes each page that arrives in the ring, and ends when NULL arrives. */
static void *run_thread(void *data)
{
    struct waker *waker = data;
    struct ring pages;
    ring_init(&pages, &waker->header, waker->data, sizeof waker->data);
    uint64_t busy_at_ns = monotonic_ns();
    for (;;) {
        struct completion_page *page;
        size_t size;
        if (ring_read(&pages, &page, sizeof page, &size)) {
            if (!page)
                return NULL;
            completion_wake(page);
            busy_at_ns = monotonic_ns();
        } else if (monotonic_ns() - busy_at_ns > QUICK_NS && ring_sleep(&pages)) {
            sem_wait(&waker->signal);
        } else {
            spin_rest();
        }
    }
}

static bool pass_to_thread(struct waker *waker, struct completion_page *page)
{
    if (!ring_has_room(&waker->pages, sizeof page))
        return false;
    ring_write(&waker->pages, &page, sizeof page);
    if (ring_publish(&waker->pages, waker->pages.cursor))
        sem_post(&waker->signal);
    return true;
}

void waker_init(struct waker *waker)
{
    sem_init(&waker->signal, 0, 0);
    ring_init(&waker->pages, &waker->header, waker->data, sizeof waker->data);
}

void waker_fini(struct waker *waker)
{
    if (waker->started) {
        while (!pass_to_thread(waker, NULL))
            sched_yield();
        pthread_join(waker->thread, NULL);
    }
    sem_destroy(&waker->signal);
}

void waker_wake(struct waker *waker, struct completion_page *page)
{
    uint64_t now_ns = monotonic_ns();
    waker->streak =
        now_ns - waker->last_ns < QUICK_NS ? MIN(waker->streak + 1, STREAK_FOR_THREAD) : 0;
    waker->last_ns = now_ns;
    bool delegate = waker->may_use_thread && waker->streak == STREAK_FOR_THREAD;
    if (delegate && !waker->started) {
        waker->started = pthread_create(&waker->thread, NULL, run_thread, waker) == 0;
        waker->may_use_thread = delegate = waker->started;
    }
    if (!delegate || !pass_to_thread(waker, page))
        completion_wake(page);
}
