/*
 * No wake-up is lost. A setter stores the value and then loads `sleepers`; a waiter sets its bit
 * there and then loads the value. Those accesses are sequentially consistent, so at least one side
 * sees the other's store.
 */
#include "proto/transport/counter.h"

#include <assert.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "proto/base/file.h"
#include "proto/base/util.h"

#define FAULT_SHIFT 16

static_assert(offsetof(struct counter, failure) == 8, "layout 1");
static_assert(offsetof(struct counter, sleepers) == 12, "layout 1");
static_assert(offsetof(struct counter, wakeups) == 16, "layout 1");
static_assert(offsetof(struct counter, resets) == 20, "layout 1");
static_assert(offsetof(struct counter, value_before_reset) == 24, "layout 1");
static_assert(offsetof(struct counter, failure_before_reset) == 32, "layout 1");
static_assert(offsetof(struct counter, started_ns) == 40, "layout 1");
static_assert(offsetof(struct counter, ended_ns) == 48, "layout 1");
static_assert(sizeof(struct counter) == 64, "layout 1");

bool counter_memory_map(struct counter_memory *memory, const int fds[COUNTER_FD_COUNT],
                        uint32_t count, struct failure *failure)
{
    const int protection = PROT_READ | PROT_WRITE;
    *memory = (struct counter_memory){.count = count};
    return (memory->counters = memfd_map(fds[COUNTER_FD_SET], count * sizeof(struct counter),
                                         protection, failure)) &&
           (memory->doorbell =
                memfd_map(fds[COUNTER_FD_DOORBELL], sizeof(struct doorbell), protection, failure));
}

void counter_memory_unmap(struct counter_memory *memory)
{
    if (memory->counters)
        munmap(memory->counters, memory->count * sizeof(struct counter));
    if (memory->doorbell)
        munmap(memory->doorbell, sizeof(struct doorbell));
}

/* ---- Changing a counter ---- */

static void bump_and_wake(_Atomic uint32_t *futex)
{
    atomic_fetch_add(futex, 1);
    syscall(SYS_futex, futex, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

static bool wake_sleepers(struct counter *counter)
{
    uint32_t sleepers =
        atomic_load(&counter->sleepers) ? atomic_exchange(&counter->sleepers, 0) : 0;
    if (sleepers & COUNTER_HOST_SLEEPS)
        bump_and_wake(&counter->wakeups);
    return sleepers & COUNTER_WORKER_SLEEPS;
}

/* The stores are in the reverse order of counter_wait_check's loads. */
bool counter_set(struct counter *counter, uint64_t value, int64_t started_ns, int64_t ended_ns)
{
    uint32_t old_failure = atomic_load(&counter->failure);
    uint64_t old_value = atomic_load(&counter->value);
    if (old_failure || value < old_value) {
        atomic_store_explicit(&counter->value_before_reset, old_value, memory_order_relaxed);
        atomic_store_explicit(&counter->failure_before_reset, old_failure, memory_order_relaxed);
        atomic_fetch_add(&counter->resets, 1);
    }
    atomic_store_explicit(&counter->started_ns, started_ns, memory_order_relaxed);
    atomic_store_explicit(&counter->ended_ns, ended_ns, memory_order_relaxed);
    atomic_store(&counter->value, value);
    if (old_failure)
        atomic_store(&counter->failure, 0);
    return wake_sleepers(counter);
}

bool counter_fail(struct counter *counter, Xpud__Code code, Xpud__Fault fault)
{
    atomic_store(&counter->failure, (uint32_t)code | (uint32_t)fault << FAULT_SHIFT);
    return wake_sleepers(counter);
}

void doorbell_ring(struct doorbell *doorbell)
{
    bump_and_wake(&doorbell->rings);
}

void doorbell_sleep(struct doorbell *doorbell, uint32_t rings)
{
    syscall(SYS_futex, &doorbell->rings, FUTEX_WAIT, rings, NULL, NULL, 0);
}

/* ---- Reading and waiting ---- */

static void describe_failure(uint32_t word, struct failure *failure)
{
    Xpud__Code code = (Xpud__Code)(word & ((1U << FAULT_SHIFT) - 1));
    if (code == XPUD__CODE__OK || code == XPUD__CODE__NOT_READY || !code_is_known(code))
        code = XPUD__CODE__SYSTEM;
    failure_set(failure, code, "the counter has failed, because its signal ended with %s",
                code_name(code));
    failure_set_fault(failure, word >> FAULT_SHIFT);
}

bool counter_read(const struct counter *counter, uint64_t *value, struct failure *failure)
{
    uint32_t word = atomic_load(&counter->failure);
    if (word)
        describe_failure(word, failure);
    else
        *value = atomic_load(&counter->value);
    return !word;
}

struct counter_wait counter_wait_begin(struct counter *counter, uint64_t value)
{
    return (struct counter_wait){counter, value, atomic_load(&counter->resets)};
}

enum counter_outcome counter_wait_check(const struct counter_wait *wait, struct failure *failure)
{
    const struct counter *counter = wait->counter;
    uint32_t word = atomic_load(&counter->failure);
    uint64_t value = atomic_load(&counter->value);
    if (atomic_load(&counter->resets) != wait->resets) {
        uint32_t earlier_word = atomic_load(&counter->failure_before_reset);
        if (earlier_word)
            word = earlier_word;
        else if (atomic_load(&counter->value_before_reset) >= wait->value)
            return COUNTER_REACHED;
    }
    if (!word)
        return value >= wait->value ? COUNTER_REACHED : COUNTER_PENDING;
    if (failure)
        describe_failure(word, failure);
    return COUNTER_FAILED;
}

void counter_wait_sleep(const struct counter_wait *wait, uint64_t timeout_ns)
{
    /* Read first: if a setter clears our bit after this, the futex will not sleep. */
    uint32_t wakeups = atomic_load(&wait->counter->wakeups);
    atomic_fetch_or(&wait->counter->sleepers, COUNTER_HOST_SLEEPS);
    const struct timespec timeout = timespec_from_ns(timeout_ns);
    if (counter_wait_check(wait, NULL) == COUNTER_PENDING)
        syscall(SYS_futex, &wait->counter->wakeups, FUTEX_WAIT, wakeups, &timeout, NULL, 0);
}

bool counter_wait_request_notice(const struct counter_wait *wait)
{
    atomic_fetch_or(&wait->counter->sleepers, COUNTER_WORKER_SLEEPS);
    return counter_wait_check(wait, NULL) == COUNTER_PENDING;
}
