/*
 * No wake-up is lost. The worker stores its progress and then loads the client's request; the
 * client stores its request and then loads the progress. Those accesses are sequentially
 * consistent, so at least one side sees the other's store.
 */
#include "proto/transport/queue_memory.h"

#include <assert.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "proto/base/text.h"
#include "proto/base/util.h"

static_assert(offsetof(struct queue_ring, header.written) == 0, "layout 1");
static_assert(offsetof(struct queue_ring, header.read) == 64, "layout 1");
static_assert(offsetof(struct queue_ring, header.reader_asleep) == 128, "layout 1");
static_assert(offsetof(struct queue_ring, wake_at) == 192, "layout 1");
static_assert(offsetof(struct queue_ring, notify_at) == 200, "layout 1");
static_assert(offsetof(struct queue_ring, closing) == 208, "layout 1");
static_assert(offsetof(struct queue_ring, stall_question) == 216, "layout 1");
static_assert(offsetof(struct queue_ring, stall_answer) == 224, "layout 1");
static_assert(offsetof(struct queue_ring, host_counter) == 256, "layout 1");
static_assert(offsetof(struct queue_ring, data) == 4096, "layout 1");
static_assert(offsetof(struct completion_page, failure_code) == 8, "layout 1");
static_assert(offsetof(struct completion_page, wakeups) == 12, "layout 1");
static_assert(offsetof(struct completion_page, fault) == 16, "layout 1");
static_assert(offsetof(struct completion_page, failure_message) == 64, "layout 1");
static_assert(offsetof(struct completion_page, timings) == 1088, "layout 1");
static_assert(sizeof(struct job_timing) == 24, "layout 1");

/* A sequence lock: whoever acquires a new time also sees that `sequence` has changed. */
void completion_set_timing(struct completion_page *page, uint64_t sequence, int64_t started_ns,
                           uint64_t duration_ns)
{
    struct job_timing *timing = &page->timings[sequence % QUEUE_TIMINGS];
    atomic_store_explicit(&timing->sequence, 0, memory_order_relaxed);
    atomic_store_explicit(&timing->started_ns, started_ns, memory_order_release);
    atomic_store_explicit(&timing->duration_ns, duration_ns, memory_order_release);
    atomic_store_explicit(&timing->sequence, sequence, memory_order_release);
}

bool completion_get_timing(const struct completion_page *page, uint64_t sequence,
                           int64_t *started_ns, uint64_t *duration_ns)
{
    const struct job_timing *timing = &page->timings[sequence % QUEUE_TIMINGS];
    if (sequence == 0 || atomic_load_explicit(&timing->sequence, memory_order_acquire) != sequence)
        return false;
    *started_ns = atomic_load_explicit(&timing->started_ns, memory_order_acquire);
    *duration_ns = atomic_load_explicit(&timing->duration_ns, memory_order_acquire);
    return atomic_load_explicit(&timing->sequence, memory_order_relaxed) == sequence;
}

void completion_succeed(struct completion_page *page, uint64_t sequence)
{
    atomic_store(&page->completed, sequence);
}

uint64_t completion_count(const struct completion_page *page)
{
    return atomic_load(&page->completed);
}

void completion_fail(struct completion_page *page, const struct failure *failure)
{
    text_copy(page->failure_message, sizeof page->failure_message, failure->message);
    atomic_store(&page->fault, failure->fault);
    atomic_store(&page->failure_code, failure->code);
}

bool completion_get_failure(const struct completion_page *page, struct failure *failure)
{
    /* Pairs with the store in completion_fail: the message is whole. */
    uint32_t code = atomic_load(&page->failure_code);
    if (code == 0)
        return false;
    failure_set(failure, (Xpud__Code)code, "%.*s", (int)sizeof page->failure_message,
                page->failure_message);
    failure_set_fault(failure, atomic_load(&page->fault));
    return true;
}

bool completion_reached(const struct completion_page *page, uint64_t sequence)
{
    return completion_count(page) >= sequence || atomic_load(&page->failure_code) != 0;
}

static bool take_request(const struct completion_page *page, _Atomic uint64_t *request)
{
    uint64_t sequence = atomic_load(request);
    if (sequence == 0 || !completion_reached(page, sequence))
        return false;
    atomic_store(request, 0);
    return true;
}

/* Clearing wake_at forgets later requests too, so all sleepers are woken to make theirs again. */
bool completion_take_wake_request(struct completion_page *page, struct queue_ring *ring)
{
    if (!take_request(page, &ring->wake_at))
        return false;
    atomic_fetch_add(&page->wakeups, 1);
    return true;
}

bool completion_take_notice_request(const struct completion_page *page, struct queue_ring *ring)
{
    return take_request(page, &ring->notify_at);
}

void completion_wake(struct completion_page *page)
{
    syscall(SYS_futex, &page->wakeups, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void completion_sleep(const struct completion_page *page, struct queue_ring *ring,
                      uint64_t sequence, uint64_t timeout_ns)
{
    /* Read first: if the worker clears the request after this, the futex will not sleep. */
    uint32_t wakeups = atomic_load(&page->wakeups);
    uint64_t earliest = atomic_load(&ring->wake_at);
    while ((earliest == 0 || earliest > sequence) &&
           !atomic_compare_exchange_weak(&ring->wake_at, &earliest, sequence))
        ;
    if (completion_reached(page, sequence))
        return;
    struct timespec timeout = timespec_from_ns(timeout_ns);
    syscall(SYS_futex, &page->wakeups, FUTEX_WAIT, wakeups, &timeout, NULL, 0);
}

uint64_t completion_request_notice(const struct completion_page *page, struct queue_ring *ring)
{
    uint64_t completed = completion_count(page);
    for (;;) {
        atomic_store(&ring->notify_at, completed + 1);
        uint64_t now = completion_count(page);
        if (now == completed)
            return completed;
        completed = now;
    }
}
