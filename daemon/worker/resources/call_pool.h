/*
 * Runs driver calls that may block on libuv's thread pool, so that the main thread never waits for
 * the device, and notices a call that hangs.
 *
 * CUDA loads a module, or unpins memory, only once every running kernel has ended. So each class of
 * call has its own share of the threads, and such calls cannot hold up an allocation.
 */
#pragma once

#include <stdatomic.h>
#include <uv.h>

#include "daemon/worker/process/device.h"
#include "proto/base/list.h"

enum call_class {
    CALL_CLASS_MEMORY, /* making, zeroing, writing and moving slabs */
    CALL_CLASS_LOAD,   /* loading modules */
    CALL_CLASS_DESTROY,
    CALL_CLASS_COUNT
};

#define THREADS_PER_CALL_CLASS 2
#define CALL_POOL_THREADS (CALL_CLASS_COUNT * THREADS_PER_CALL_CLASS)

struct call_pool {
    uv_loop_t *loop;
    const struct worker_device *device;
    struct list waiting[CALL_CLASS_COUNT];
    struct list running[CALL_CLASS_COUNT];
};

/* The caller embeds this in its own record, zeroed but for the first three fields. */
struct blocking_call {
    enum call_class class;
    void (*run)(struct blocking_call *call);    /* on a thread of the pool */
    void (*finish)(struct blocking_call *call); /* then on the main thread; it may free the call */

    struct call_pool *pool; /* NULL until the call is submitted */
    uv_work_t work;
    struct list link;       /* in the pool's `waiting` or `running` */
    uint64_t since_ns;      /* the time from which the call's timeout counts */
    uint64_t spans_before;  /* the device's `spans_started` when the call began */
    atomic_bool progressed; /* `run` sets it between steps, and each step has the whole timeout */
};

void call_pool_init(struct call_pool *pool, uv_loop_t *loop, const struct worker_device *device);

/* Runs the call once its class has a free thread. */
void call_pool_submit(struct call_pool *pool, struct blocking_call *call);

/*
 * Exits the worker if a call has run for longer than the timeout. A call may have to wait for the
 * jobs that were on the device when it began, so that time does not count. `oldest_span` is the
 * number of the oldest span that is on the device now, or UINT64_MAX.
 */
void call_pool_abort_if_hung(struct call_pool *pool, uint64_t timeout_ns, uint64_t oldest_span);
