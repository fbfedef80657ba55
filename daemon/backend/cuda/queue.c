#include "daemon/backend/cuda/queue.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "daemon/backend/cuda/batch.h"
#include "daemon/backend/cuda/job.h"
#include "daemon/backend/cuda/recording.h"

/* Made with the device, so that its first clients do not wait for them. */
#define READY_QUEUES 8

/* A span's end may be the next one's start, so it must outlast that span too. */
#define SLOT_COUNT (BACKEND_QUEUE_DEPTH + 1)

/* A cache line for each counter. Queues past this many use an event instead. */
#define COUNTER_COUNT 1024
#define COUNTER_STRIDE 16

/* A counter does not tell of a fault, so one that stands still has its stream asked. */
#define STREAM_QUERY_NS NS_PER_MS

struct slot {
    struct cu_event *start;
    struct cu_event *end;
    bool timed;
    bool follows; /* it starts at the end of the slot before */
    uint64_t submitted_ns;
};

struct backend_queue {
    struct backend_device *device;
    struct list idle_link;
    Xpud__Priority priority;
    struct cu_stream *stream;
    _Atomic uint32_t *counter; /* the low bits of `submitted`, after an untimed span; or NULL */
    uint64_t submitted;
    uint64_t ended;
    uint64_t last_end_ns;
    uint64_t queried_ns;
    struct batcher batcher;
    struct slot slots[SLOT_COUNT];
};

static void queue_free(struct backend_queue *queue)
{
    for (struct slot *slot = queue->slots; slot < queue->slots + SLOT_COUNT; slot++) {
        if (slot->start)
            cuda.event_destroy(slot->start);
        if (slot->end)
            cuda.event_destroy(slot->end);
    }
    if (queue->stream)
        cuda.stream_destroy(queue->stream);
    free(queue);
}

static struct backend_queue *queue_new(struct backend_device *device, Xpud__Priority priority,
                                       struct failure *failure)
{
    /* The lower, the more urgent; the driver has nothing above 0. */
    static const int stream_priorities[] = {
        [XPUD__PRIORITY__PRIORITY_LOW] = 0,
        [XPUD__PRIORITY__PRIORITY_NORMAL] = -1,
        [XPUD__PRIORITY__PRIORITY_HIGH] = -2,
    };
    struct backend_queue *queue = calloc(1, sizeof *queue);
    if (!queue) {
        fail_no_memory(failure);
        return NULL;
    }
    queue->device = device;
    queue->priority = priority;
    enum cu_result result =
        cuda.stream_create(&queue->stream, CU_STREAM_NONBLOCKING, stream_priorities[priority]);
    for (size_t i = 0; result == CU_OK && i < SLOT_COUNT; i++) {
        result = cuda.event_create(&queue->slots[i].start, CU_EVENT_TIMED);
        if (result == CU_OK)
            result = cuda.event_create(&queue->slots[i].end, CU_EVENT_TIMED);
    }
    if (result != CU_OK) {
        queue_free(queue);
        fail_cuda(failure, result, "cannot create a stream and its events");
        return NULL;
    }
    if (device->counters_used < COUNTER_COUNT) {
        queue->counter = &device->counters[COUNTER_STRIDE * device->counters_used++];
        *queue->counter = 0;
    }
    return queue;
}

bool cuda_queues_init(struct backend_device *device, struct failure *failure)
{
    void *counters;
    enum cu_result result =
        cuda.host_alloc(&counters, sizeof *device->counters * COUNTER_STRIDE * COUNTER_COUNT);
    if (result != CU_OK)
        return fail_cuda(failure, result, "cannot allocate pinned memory");
    device->counters = counters;
    result = cuda.event_create(&device->anchor, CU_EVENT_TIMED);
    if (result != CU_OK)
        return fail_cuda(failure, result, "cannot create an event");
    for (int i = 0; i < READY_QUEUES; i++) {
        struct backend_queue *queue = queue_new(device, XPUD__PRIORITY__PRIORITY_NORMAL, failure);
        if (!queue)
            return false;
        list_append(&device->idle_queues, &queue->idle_link);
    }
    return true;
}

void cuda_queues_fini(struct backend_device *device)
{
    while (!list_is_empty(&device->idle_queues))
        queue_free(CONTAINER_OF(list_shift(&device->idle_queues), struct backend_queue, idle_link));
    if (device->anchor)
        cuda.event_destroy(device->anchor);
    if (device->counters)
        cuda.host_free((void *)device->counters);
}

struct backend_queue *cuda_queue_open(struct backend_device *device, Xpud__Priority priority,
                                      struct failure *failure)
{
    /* The context stays current, which saves submit and poll from asking. */
    if (!cuda_device_enter(device, failure))
        return NULL;
    /* The last to be closed is the warmest. */
    for (struct list *link = device->idle_queues.previous; link != &device->idle_queues;
         link = link->previous) {
        struct backend_queue *queue = CONTAINER_OF(link, struct backend_queue, idle_link);
        if (queue->priority == priority) {
            list_remove(link);
            return queue;
        }
    }
    return queue_new(device, priority, failure);
}

void cuda_queue_forget(struct backend_queue *queue)
{
    batcher_clear(&queue->batcher);
}

void cuda_queue_close(struct backend_queue *queue)
{
    assert(queue->submitted == queue->ended);
    cuda_queue_forget(queue);
    list_append(&queue->device->idle_queues, &queue->idle_link);
}

/* ---- Starting ---- */

/* For errors that leave a job running with no way to learn of its end. */
static void lose_device(enum cu_result result, struct failure *failure)
{
    fail_cuda(failure, result, "the device faulted");
    failure->code = XPUD__CODE__DEVICE_FAULT;
}

static size_t start_jobs(struct backend_queue *queue, const struct backend_job *jobs, size_t count,
                         struct failure *failure)
{
    if (jobs->kind == JOB_KIND_REPLAY)
        return cuda_recording_start(jobs->recording, queue->device, queue->stream, failure);
    return batcher_start(&queue->batcher, queue->device, jobs, count, queue->stream, failure);
}

static size_t start_span(struct backend_queue *queue, const struct backend_job *jobs, size_t count,
                         bool timed, bool follows, struct failure *failure)
{
    assert(queue->submitted - queue->ended < BACKEND_QUEUE_DEPTH);
    struct slot *slot = &queue->slots[queue->submitted % SLOT_COUNT];
    slot->timed = timed;
    slot->follows = follows;
    slot->submitted_ns = monotonic_ns();
    enum cu_result result =
        timed && !follows ? cuda.event_record(slot->start, queue->stream) : CU_OK;
    if (result != CU_OK)
        return fail_cuda(failure, result, "cannot start the %s", job_kind_name(jobs->kind));
    size_t started = start_jobs(queue, jobs, count, failure);
    if (started == 0)
        return 0;

    if (timed || !queue->counter)
        result = cuda.event_record(slot->end, queue->stream);
    else
        result = cuda.stream_write(queue->stream, (uintptr_t)queue->counter,
                                   (uint32_t)(queue->submitted + 1), 0);
    if (result != CU_OK) {
        lose_device(result, failure);
        return 0;
    }
    queue->submitted++;
    return started;
}

size_t cuda_submit(struct backend_queue *queue, const struct backend_job *jobs, size_t count,
                   Xpud__Timing timing, struct failure *failure)
{
    if (jobs->kind == JOB_KIND_REPLAY && !cuda_recording_finish(jobs->recording, failure))
        return 0;
    /* A queue that is used again may have counted timed spans for long enough to wrap. */
    if (queue->counter && queue->submitted == queue->ended)
        atomic_store_explicit(queue->counter, (uint32_t)queue->ended, memory_order_relaxed);
    if (timing != XPUD__TIMING__TIMING_JOBS)
        return start_span(queue, jobs, count, timing == XPUD__TIMING__TIMING_BATCHES, false,
                          failure);
    size_t started = 0;
    while (started < count && start_span(queue, &jobs[started], 1, true, started > 0, failure))
        started++;
    return started;
}

/* ---- Ending ---- */

static uint64_t place_by_anchor(struct backend_queue *queue, struct slot *slot,
                                uint64_t duration_ns)
{
    struct backend_device *device = queue->device;
    struct timeline_job job = {
        .duration_ns = duration_ns,
        .earliest_start_ns = MAX(slot->submitted_ns, queue->last_end_ns),
        .latest_end_ns = monotonic_ns(),
    };
    if (timeline_needs_anchor(&device->timeline, &job) &&
        cuda.event_elapsed(&job.since_anchor_ms, device->anchor, slot->start) != CU_OK)
        device->timeline.anchored = false;

    bool becomes_anchor;
    uint64_t started_ns = timeline_place(&device->timeline, &job, &becomes_anchor);
    if (becomes_anchor) {
        struct cu_event *spare = device->anchor;
        device->anchor = slot->start;
        slot->start = spare;
    }
    return started_ns;
}

/* Asking for the duration also tells whether it has ended, and saves a call nearly as slow. */
static enum cu_result poll_timed(struct backend_queue *queue, struct slot *slot,
                                 struct backend_times *times)
{
    struct cu_event *start =
        slot->follows ? queue->slots[(queue->ended - 1) % SLOT_COUNT].end : slot->start;
    float duration_ms;
    enum cu_result result = cuda.event_elapsed(&duration_ms, start, slot->end);
    if (result != CU_OK)
        return result;
    uint64_t duration_ns = (uint64_t)((double)MAX(duration_ms, 0) * NS_PER_MS);
    uint64_t started_ns = slot->follows ? MAX(queue->last_end_ns, slot->submitted_ns)
                                        : place_by_anchor(queue, slot, duration_ns);
    queue->last_end_ns = started_ns + duration_ns;
    *times = (struct backend_times){true, started_ns, duration_ns};
    return CU_OK;
}

static enum cu_result poll_untimed(struct backend_queue *queue, const struct slot *slot)
{
    if (!queue->counter)
        return cuda.event_query(slot->end);
    /* Pairs with the stream's write, which follows a barrier: the jobs' own writes are visible. */
    uint32_t counted = atomic_load_explicit(queue->counter, memory_order_acquire);
    if ((int32_t)(counted - (uint32_t)queue->ended) > 0)
        return CU_OK;
    uint64_t now_ns = monotonic_ns();
    if (now_ns - MAX(slot->submitted_ns, queue->queried_ns) < STREAM_QUERY_NS)
        return CU_NOT_READY;
    queue->queried_ns = now_ns;
    return cuda.stream_query(queue->stream);
}

enum backend_progress cuda_poll(struct backend_queue *queue, struct backend_times *times,
                                struct failure *failure)
{
    assert(queue->ended < queue->submitted);
    struct slot *slot = &queue->slots[queue->ended % SLOT_COUNT];
    *times = (struct backend_times){.measured = false};
    enum cu_result result =
        slot->timed ? poll_timed(queue, slot, times) : poll_untimed(queue, slot);
    if (result == CU_NOT_READY)
        return BACKEND_RUNNING;
    queue->ended++;
    if (result == CU_OK)
        return BACKEND_DONE;
    lose_device(result, failure);
    return BACKEND_FAILED;
}
