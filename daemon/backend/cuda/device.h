/* An open device: its context, and what its memory, modules and queues share. */
#pragma once

#include <pthread.h>

#include "daemon/backend/backend.h"
#include "daemon/backend/cuda/addresses.h"
#include "daemon/backend/cuda/api.h"
#include "daemon/backend/cuda/stamps.h"
#include "daemon/backend/cuda/stream_slots.h"
#include "daemon/backend/cuda/timeline.h"
#include "daemon/backend/cuda/transfer.h"
#include "proto/base/list.h"

struct cuda_device {
    int handle;
    uint32_t multiprocessors;
    struct cu_context *context;
    struct cu_stream *zeroing_stream;
    struct cuda_addresses addresses;
    struct cuda_transfer_kernels transfer;
    pthread_mutex_t stack_lock;      /* guards the context's stack size and the next list */
    struct list large_stack_modules; /* modules that need more than the default stack */

    /* Only the thread that makes queue calls uses the rest. */
    struct list idle_queues;
    size_t spans_in_flight;
    struct stream_slots slots;
    struct cuda_reports *reports; /* pinned memory for each queue's `reports` */
    size_t reports_used;
    uint64_t sound_at_ns; /* when a span last ended, or the driver was last asked about a fault */
    struct cuda_clock clock;
    struct cuda_stamps stamps;
    struct cuda_timeline timeline;
    struct cu_event *anchor; /* the event that `timeline` measures from */
};

/* Makes the device's context current on this thread. The driver keeps one for each thread. */
static inline bool cuda_device_enter(struct cuda_device *device, struct failure *failure)
{
    enum cu_result result = cuda.context_set(device->context);
    return result == CU_OK || fail_cuda(failure, result, "cannot use the device's context");
}

/*
 * Waits for all running jobs. Call it before loading a module, resizing the stack or unregistering
 * memory. Each of those also waits for running jobs, but holds a driver lock meanwhile that
 * submitting needs; after this wait, only jobs submitted since can stall the queues. The result is
 * ignored, because the next driver call reports the same error.
 */
static inline void cuda_device_wait_idle(void)
{
    cuda.context_wait();
}
