/*
 * The two memfds of a queue: the ring of packed Job messages, which both sides write, and the
 * completion page, which only the daemon can. Their layouts are part of the protocol.
 *
 * Jobs end in order, so one number says which have succeeded. The first job that fails stops the
 * queue for good; the client goes on by opening another.
 */
#pragma once

#include "proto/base/failure.h"
#include "proto/transport/counter.h"
#include "proto/transport/ring.h"

#define QUEUE_LAYOUT_VERSION 1
#define QUEUE_RING_BYTES (256U << 10)
#define QUEUE_TIMINGS 4096

struct queue_ring {
    struct ring_header header;
    /* Once this job has ended, the worker zeroes the field and wakes the page's futex. */
    alignas(CACHE_LINE_BYTES) _Atomic uint64_t wake_at;
    /* Once this job has ended, the worker zeroes the field and sends `progress` on the socket. */
    _Atomic uint64_t notify_at;
    /* Unless 0, the client is closing the queue, and a wait for a counter set is to give way. */
    _Atomic uint32_t closing;
    /*
     * The client asks with a new number whether the queue is stalled: it waits for a counter set,
     * by itself or through other queues. If the worker then finds it so, it repeats the number.
     */
    _Atomic uint64_t stall_question;
    _Atomic uint64_t stall_answer;
    /* Only the client sets this counter, and wakes the worker through the socket. */
    struct counter host_counter;
    alignas(4096) uint8_t data[QUEUE_RING_BYTES];
};

struct job_timing {
    _Atomic uint64_t sequence; /* whose times these are; 0 while they change */
    _Atomic int64_t started_ns;
    _Atomic uint64_t duration_ns;
};

struct completion_page {
    _Atomic uint64_t completed;    /* every job up to this one has succeeded */
    _Atomic uint32_t failure_code; /* unless 0, the job after `completed` has failed */
    _Atomic uint32_t wakeups;      /* the futex on which waiting clients sleep */
    _Atomic uint32_t fault;        /* an Xpud__Fault, which is set before `failure_code` */
    alignas(CACHE_LINE_BYTES) char failure_message[1024];
    struct job_timing timings[QUEUE_TIMINGS]; /* by sequence number, modulo the count */
};

/* ---- The worker's side ---- */

void completion_set_timing(struct completion_page *page, uint64_t sequence, int64_t started_ns,
                           uint64_t duration_ns);
void completion_succeed(struct completion_page *page, uint64_t sequence);
void completion_fail(struct completion_page *page, const struct failure *failure);

/*
 * Whether the job in `wake_at` has ended. If so, this clears the request, and the caller must call
 * completion_wake. Call it after completion_succeed or completion_fail.
 */
bool completion_take_wake_request(struct completion_page *page, struct queue_ring *ring);

/* Works like completion_take_wake_request, for `notify_at` and a `progress` message. */
bool completion_take_notice_request(const struct completion_page *page, struct queue_ring *ring);

/* Wakes the sleepers. It does not touch the page, which may be unmapped by now. */
void completion_wake(struct completion_page *page);

/* ---- The client's side ---- */

/* The last job that has succeeded. */
uint64_t completion_count(const struct completion_page *page);

/* Whether the job has succeeded, or the queue has stopped. */
bool completion_reached(const struct completion_page *page, uint64_t sequence);

/*
 * Gives the failure that stopped the queue, or returns false if it has not stopped. Once this is
 * true, completion_count is final.
 */
bool completion_get_failure(const struct completion_page *page, struct failure *failure);

bool completion_get_timing(const struct completion_page *page, uint64_t sequence,
                           int64_t *started_ns, uint64_t *duration_ns);

/* Sleeps until completion_reached is true or the timeout has passed. It may also return early. */
void completion_sleep(const struct completion_page *page, struct queue_ring *ring,
                      uint64_t sequence, uint64_t timeout_ns);

/* Asks for a `progress` message when the next job ends. Returns the last that has succeeded. */
uint64_t completion_request_notice(const struct completion_page *page, struct queue_ring *ring);
