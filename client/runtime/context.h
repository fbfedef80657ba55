/* The state of a context, and the process's list of contexts, which fork() needs. */
#pragma once

#include "client/runtime/runtime.h"
#include "client/runtime/wakeup.h"

/* How often a thread that waits behind a counter wait looks whether the context is lost. */
#define LOSS_CHECK_NS (100 * NS_PER_MS)

struct runtime_context {
    atomic_uint refs;
    atomic_uint thread_count; /* of its queues */
    atomic_uint host_work;    /* commands that may be using the program's memory */
    runtime_report_fn *report;
    void *report_data;
    _Atomic xpud_status loss;
    _Atomic uint64_t last_serial;
    struct list node;      /* in the list of contexts, and guarded by that list's lock */
    struct wakeup changed; /* a host event, a thread, or host work has ended */

    pthread_mutex_t lock; /* guards `queues`, and the context's host events */
    struct list queues;
};

struct runtime_context *context_ref(struct runtime_context *context);

/*
 * Call these around work on the program's memory. The first returns the context's loss, and the
 * work must then be left out. The second is called either way.
 */
xpud_status context_begin_host_work(struct runtime_context *context);
void context_end_host_work(struct runtime_context *context);

/*
 * Tells the driver that the libxpud call which this thread has just made has failed. A cancellation
 * is left out, since the job that stopped the queue reports the reason.
 */
void context_report_failure(const struct runtime_context *context, xpud_status status);
