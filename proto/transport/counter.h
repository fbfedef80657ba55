/*
 * Counters in shared memory, which clients, workers and the supervisor all write. The layout is
 * part of the protocol. There is no lock, since any of those processes may die at any point, and
 * no content can do more harm than to end a wait or to prolong it.
 *
 * A host thread sleeps on its counter's futex. A worker may wait for many counters at once, so it
 * sleeps on its tenant's doorbell, a futex that comes with every counter set.
 */
#pragma once

#include "proto/base/failure.h"
#include "proto/transport/ring.h"

/* The bits of `sleepers`. */
enum {
    COUNTER_HOST_SLEEPS = 1 << 0,
    COUNTER_WORKER_SLEEPS = 1 << 1,
};

struct counter {
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t value;
    _Atomic uint32_t failure; /* 0, or an Xpud__Code with an Xpud__Fault in the upper 16 bits */
    _Atomic uint32_t sleepers;
    _Atomic uint32_t wakeups; /* the futex on which host threads sleep */
    /*
     * A reset lowers the value or clears a failure. What the counter held before the last one lets
     * a waiter that was slow to look still see it.
     */
    _Atomic uint32_t resets;
    _Atomic uint64_t value_before_reset;
    _Atomic uint32_t failure_before_reset;
    _Atomic int64_t started_ns; /* Unix times, of the job before the last signal */
    _Atomic int64_t ended_ns;
};

struct doorbell {
    _Atomic uint32_t rings; /* a futex */
};

/* One process's mapping of a counter set. */
struct counter_memory {
    struct counter *counters;
    uint32_t count;
    struct doorbell *doorbell;
};

/* The order of the descriptors that come with a counter set. */
enum counter_fd {
    COUNTER_FD_SET,
    COUNTER_FD_DOORBELL,
    COUNTER_FD_COUNT,
};

bool counter_memory_map(struct counter_memory *memory, const int fds[COUNTER_FD_COUNT],
                        uint32_t count, struct failure *failure);

/* Also accepts memory that is zeroed, or that could not be mapped. */
void counter_memory_unmap(struct counter_memory *memory);

/* ---- Changing a counter. Each wakes the host's threads, and says whether a worker sleeps. ---- */

bool counter_set(struct counter *counter, uint64_t value, int64_t started_ns, int64_t ended_ns);
bool counter_fail(struct counter *counter, Xpud__Code code, Xpud__Fault fault);

/* Has the tenant's workers look at the counters that they wait for. */
void doorbell_ring(struct doorbell *doorbell);

/* Sleeps while `rings` has this value. It may also return early. */
void doorbell_sleep(struct doorbell *doorbell, uint32_t rings);

/* ---- Reading and waiting ---- */

/* Fails if the counter has failed. */
bool counter_read(const struct counter *counter, uint64_t *value, struct failure *failure);

/* A wait for a counter to be at least `value`. */
struct counter_wait {
    struct counter *counter;
    uint64_t value;
    uint32_t resets; /* the counter's, when the wait began */
};

enum counter_outcome {
    COUNTER_PENDING,
    COUNTER_REACHED,
    COUNTER_FAILED,
};

struct counter_wait counter_wait_begin(struct counter *counter, uint64_t value);

/* Fills in `failure`, unless that is NULL, for COUNTER_FAILED. */
enum counter_outcome counter_wait_check(const struct counter_wait *wait, struct failure *failure);

/* For a host thread: sleeps until the counter changes or the timeout. It may also return early. */
void counter_wait_sleep(const struct counter_wait *wait, uint64_t timeout_ns);

/* For a worker: asks to be told of the next change. False if the wait is over already. */
bool counter_wait_request_notice(const struct counter_wait *wait);
