#include "daemon/backend/cuda/queue.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/backend/cuda/device.h"
#include "daemon/backend/cuda/module.h"

/* Made with the device, so that its first clients do not wait for them. */
#define READY_QUEUES 8

struct slot {
    struct cu_event *start;
    struct cu_event *end;
    uint64_t submitted_ns;
};

struct backend_queue {
    struct backend_device *device;
    struct list idle_link;
    struct cu_stream *stream;
    uint64_t submitted;
    uint64_t ended;
    uint64_t last_end_ns;
    struct slot slots[BACKEND_QUEUE_DEPTH];
};

static void queue_free(struct backend_queue *queue)
{
    for (struct slot *slot = queue->slots; slot < queue->slots + BACKEND_QUEUE_DEPTH; slot++) {
        if (slot->start)
            cuda.event_destroy(slot->start);
        if (slot->end)
            cuda.event_destroy(slot->end);
    }
    if (queue->stream)
        cuda.stream_destroy(queue->stream);
    free(queue);
}

static bool add_idle_queue(struct backend_device *device, struct failure *failure)
{
    struct backend_queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return fail_no_memory(failure);
    queue->device = device;
    enum cu_result result = cuda.stream_create(&queue->stream, CU_STREAM_NONBLOCKING, 0);
    for (size_t i = 0; result == CU_OK && i < BACKEND_QUEUE_DEPTH; i++) {
        result = cuda.event_create(&queue->slots[i].start, CU_EVENT_TIMED);
        if (result == CU_OK)
            result = cuda.event_create(&queue->slots[i].end, CU_EVENT_TIMED);
    }
    if (result != CU_OK) {
        queue_free(queue);
        return fail_cuda(failure, result, "cannot create a stream and its events");
    }
    list_append(&device->idle_queues, &queue->idle_link);
    return true;
}

bool cuda_queues_init(struct backend_device *device, struct failure *failure)
{
    enum cu_result result = cuda.event_create(&device->anchor, CU_EVENT_TIMED);
    if (result != CU_OK)
        return fail_cuda(failure, result, "cannot create an event");
    for (int i = 0; i < READY_QUEUES; i++) {
        if (!add_idle_queue(device, failure))
            return false;
    }
    return true;
}

void cuda_queues_fini(struct backend_device *device)
{
    while (!list_is_empty(&device->idle_queues))
        queue_free(CONTAINER_OF(list_shift(&device->idle_queues), struct backend_queue, idle_link));
    if (device->anchor)
        cuda.event_destroy(device->anchor);
}

struct backend_queue *cuda_queue_open(struct backend_device *device, struct failure *failure)
{
    /* The context stays current, which saves submit and poll from asking. */
    if (!cuda_device_enter(device, failure) ||
        (list_is_empty(&device->idle_queues) && !add_idle_queue(device, failure)))
        return NULL;
    struct list *warmest = device->idle_queues.previous;
    list_remove(warmest);
    return CONTAINER_OF(warmest, struct backend_queue, idle_link);
}

void cuda_queue_close(struct backend_queue *queue)
{
    assert(queue->submitted == queue->ended);
    list_append(&queue->device->idle_queues, &queue->idle_link);
}

static enum cu_result launch(const struct backend_job *job, struct cu_stream *stream)
{
    const struct launch_plan *plan = job->launch.plan;
    const struct cuda_kernel *kernel = &job->launch.module->kernels[job->launch.kernel];
    void *params[LIMIT_ARGS];
    uint64_t local_offsets[LIMIT_ARGS];
    uint64_t local_bytes = plan->local_bytes ? kernel->first_local_offset : 0;
    for (uint32_t i = 0; i < plan->arg_count; i++) {
        const struct launch_arg *arg = &plan->args[i];
        if (arg->kind == XPUD__ARG_KIND__ARG_LOCAL) {
            local_offsets[i] = local_bytes;
            local_bytes += round_up(arg->size, LOCAL_ARG_ALIGNMENT);
            params[i] = &local_offsets[i];
        } else {
            params[i] = (void *)arg->data;
        }
    }
    const uint32_t *count = plan->group_count;
    const uint32_t *size = plan->group_size;
    return cuda.launch(kernel->function, count[0], count[1], count[2], size[0], size[1], size[2],
                       (unsigned)local_bytes, stream, params, NULL);
}

static enum cu_result start_job(struct backend_queue *queue, const struct backend_job *job)
{
    if (job->kind == JOB_KIND_KERNEL)
        return launch(job, queue->stream);
    if (job->kind == JOB_KIND_COPY)
        return transfer_copy(&queue->device->transfer, job->copy, queue->stream);
    return transfer_fill(&queue->device->transfer, job->fill, queue->stream);
}

/* Our own fill and copy kernels would fault on it, and take the whole context along. */
static bool check_writable(const struct backend_job *job, struct failure *failure)
{
    if (job->kind == JOB_KIND_KERNEL)
        return true;
    uint64_t address = job->kind == JOB_KIND_COPY ? job->copy->destination : job->fill->destination;
    int access;
    if (cuda.pointer_attribute(&access, CU_POINTER_ACCESS, address) == CU_OK &&
        access == CU_ACCESS_READ)
        return fail(failure, BAD_POINTER, "the %s's destination is read-only for the device",
                    job_kind_name(job->kind));
    return true;
}

/* For errors that leave a job running with no way to learn of its end. */
static void lose_device(enum cu_result result, struct failure *failure)
{
    fail_cuda(failure, result, "the device faulted");
    failure->code = XPUD__CODE__DEVICE_FAULT;
}

bool cuda_submit(struct backend_queue *queue, const struct backend_job *job,
                 struct failure *failure)
{
    assert(queue->submitted - queue->ended < BACKEND_QUEUE_DEPTH);
    if (!check_writable(job, failure))
        return false;
    struct slot *slot = &queue->slots[queue->submitted % BACKEND_QUEUE_DEPTH];
    slot->submitted_ns = monotonic_ns();
    enum cu_result result = cuda.event_record(slot->start, queue->stream);
    if (result == CU_OK)
        result = start_job(queue, job);
    if (result != CU_OK)
        return fail_cuda(failure, result, "cannot start the %s", job_kind_name(job->kind));
    result = cuda.event_record(slot->end, queue->stream);
    if (result != CU_OK) {
        lose_device(result, failure);
        return false;
    }
    queue->submitted++;
    return true;
}

static struct backend_times measure(struct backend_queue *queue, struct slot *slot,
                                    float duration_ms)
{
    struct backend_device *device = queue->device;
    struct timeline_job job = {
        .duration_ns = (uint64_t)((double)MAX(duration_ms, 0) * NS_PER_MS),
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
    queue->last_end_ns = started_ns + job.duration_ns;
    return (struct backend_times){true, started_ns, job.duration_ns};
}

enum backend_progress cuda_poll(struct backend_queue *queue, struct backend_times *times,
                                struct failure *failure)
{
    assert(queue->ended < queue->submitted);
    struct slot *slot = &queue->slots[queue->ended % BACKEND_QUEUE_DEPTH];
    /* This also tells whether the job has ended, which saves a call that is nearly as slow. */
    float duration_ms;
    enum cu_result result = cuda.event_elapsed(&duration_ms, slot->start, slot->end);
    if (result == CU_NOT_READY)
        return BACKEND_RUNNING;
    queue->ended++;
    if (result != CU_OK) {
        *times = (struct backend_times){.measured = false};
        lose_device(result, failure);
        return BACKEND_FAILED;
    }
    *times = measure(queue, slot, duration_ms);
    return BACKEND_DONE;
}
