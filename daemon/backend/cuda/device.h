/* An open device: its context, and what its memory, modules and queues share. */
#pragma once

#include <pthread.h>

#include "daemon/backend/backend.h"
#include "daemon/backend/cuda/addresses.h"
#include "daemon/backend/cuda/api.h"
#include "daemon/backend/cuda/stamps.h"
#include "daemon/backend/cuda/timeline.h"
#include "daemon/backend/cuda/transfer.h"
#include "proto/base/list.h"

struct backend_device {
    int handle;
    struct cu_context *context;
    struct cu_stream *zeroing_stream;
    struct addresses addresses;
    struct transfer_kernels transfer;
    pthread_mutex_t stack_lock; /* guards the context's stack size, and `deep_modules` */
    struct list deep_modules;   /* those that need more than the usual stack */

    /* Only the thread that makes queue calls uses the rest. */
    struct list idle_queues;
    _Atomic uint32_t *counters; /* pinned; the queues' counters */
    size_t counters_used;
    struct stamps stamps;
    struct timeline timeline;
    struct cu_event *anchor; /* the timeline's */
};

/* The driver keeps a current context for each thread. */
static inline bool cuda_device_enter(struct backend_device *device, struct failure *failure)
{
    enum cu_result result = cuda.context_set(device->context);
    return result == CU_OK || fail_cuda(failure, result, "cannot use the device's context");
}

/*
 * Loading a module, resizing the stack and unregistering memory each wait for every running job,
 * and hold a lock meanwhile that submit needs. This comes before them and waits without the lock,
 * so that only jobs submitted since can stall the queues. An error shows again in the next call.
 */
static inline void cuda_device_settle(void)
{
    cuda.context_wait();
}
