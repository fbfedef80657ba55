#include "daemon/backend/cuda/queue.h"

#include <assert.h>
#include <stdlib.h>

/* How many queues are made when the device opens, so that the first clients need not wait. */
#define READY_QUEUES 8

/* How many queues get pinned memory for their reports. Later ones use events. */
#define REPORTING_QUEUES 2048

static void queue_free(struct cuda_queue *queue)
{
    for (struct cuda_span *slot = queue->slots; slot < queue->slots + SLOT_COUNT; slot++) {
        if (slot->own_start)
            cuda.event_destroy(slot->own_start);
        if (slot->own_end)
            cuda.event_destroy(slot->own_end);
    }
    batcher_fini(&queue->batcher);
    if (queue->stream)
        cuda.stream_destroy(queue->stream);
    queue->device->slots.taken--;
    free(queue);
}

static struct cuda_queue *queue_new(struct cuda_device *device, Xpud__Priority priority,
                                    struct failure *failure)
{
    /* A lower number is more urgent, and 0 is the driver's least urgent. */
    static const int stream_priorities[] = {
        [XPUD__PRIORITY__PRIORITY_LOW] = 0,
        [XPUD__PRIORITY__PRIORITY_NORMAL] = -1,
        [XPUD__PRIORITY__PRIORITY_HIGH] = -2,
    };
    struct cuda_queue *queue = calloc(1, sizeof *queue);
    if (!queue) {
        fail_no_memory(failure);
        return NULL;
    }
    queue->device = device;
    queue->priority = priority;
    device->slots.taken++;
    enum cu_result result =
        cuda.stream_create(&queue->stream, CU_STREAM_NONBLOCKING, stream_priorities[priority]);
    if (result != CU_OK) {
        queue_free(queue);
        fail_cuda(failure, result, "cannot create a stream");
        return NULL;
    }
    if (device->reports_used < REPORTING_QUEUES) {
        queue->reports = &device->reports[device->reports_used++];
        queue->reports->counter = 0;
    }
    return queue;
}

bool cuda_queues_init(struct cuda_device *device, struct failure *failure)
{
    void *reports;
    enum cu_result result = cuda.host_alloc(&reports, REPORTING_QUEUES * sizeof *device->reports);
    if (result != CU_OK)
        return fail_cuda(failure, result, "cannot allocate pinned memory");
    device->reports = reports;
    result = cuda.event_create(&device->anchor, CU_EVENT_TIMED);
    if (result != CU_OK)
        return fail_cuda(failure, result, "cannot create an event");
    stream_slots_top_up(&device->slots);
    for (int i = 0; i < READY_QUEUES; i++) {
        struct cuda_queue *queue = queue_new(device, XPUD__PRIORITY__PRIORITY_NORMAL, failure);
        if (!queue)
            return false;
        list_append(&device->idle_queues, &queue->idle_link);
    }
    return true;
}

void cuda_queues_fini(struct cuda_device *device)
{
    while (!list_is_empty(&device->idle_queues))
        queue_free(CONTAINER_OF(list_shift(&device->idle_queues), struct cuda_queue, idle_link));
    if (device->anchor)
        cuda.event_destroy(device->anchor);
    if (device->reports)
        cuda.host_free(device->reports);
}

struct cuda_queue *cuda_queue_open(struct cuda_device *device, Xpud__Priority priority,
                                   struct failure *failure)
{
    /* The context stays current on this thread, so cuda_submit and cuda_poll need not set it. */
    if (!cuda_device_enter(device, failure))
        return NULL;
    /* Reuse the most recently closed queue, which is the likeliest to be in the caches. */
    for (struct list *link = device->idle_queues.previous; link != &device->idle_queues;
         link = link->previous) {
        struct cuda_queue *queue = CONTAINER_OF(link, struct cuda_queue, idle_link);
        if (queue->priority == priority) {
            list_remove(link);
            return queue;
        }
    }
    return queue_new(device, priority, failure);
}

void cuda_queue_forget(struct cuda_queue *queue)
{
    batcher_clear(&queue->batcher);
}

/*
 * The driver prints its buffer only in a call that synchronizes. The result is ignored, because the
 * next job reports the same fault.
 */
void cuda_queue_flush_output(struct cuda_queue *queue)
{
    assert(queue->submitted == queue->ended);
    cuda.stream_wait(queue->stream);
}

void cuda_queue_close(struct cuda_queue *queue)
{
    assert(queue->submitted == queue->ended);
    cuda_queue_forget(queue);
    list_append(&queue->device->idle_queues, &queue->idle_link);
}
