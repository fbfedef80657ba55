#include "daemon/backend/cuda/span.h"

#include <assert.h>
#include <stdatomic.h>

#include "daemon/backend/cuda/queue.h"
#include "daemon/backend/cuda/recording.h"

#define FAULT_CHECK_NS NS_PER_MS

/*
 * The driver blocks the caller once about 340 commands wait, for as long as the kernel ahead of
 * them runs. Past this many, a span gets one chain or job, and with its two events all stay below
 * that.
 */
#define COMMANDS_IN_FLIGHT 128

/* For errors that leave a job running with no way to learn of its end. */
static bool check_or_lose_device(enum cu_result result, struct failure *failure)
{
    if (result == CU_OK)
        return true;
    fail_cuda(failure, result, "the device faulted");
    failure->code = XPUD__CODE__DEVICE_FAULT;
    return false;
}

/* ---- Starting ---- */

static struct slot *next_slot(struct backend_queue *queue, uint64_t now_ns)
{
    assert(queue->submitted - queue->ended < BACKEND_QUEUE_DEPTH);
    struct slot *slot = &queue->slots[queue->submitted % SLOT_COUNT];
    *slot = (struct slot){slot->own_start, slot->own_end, .submitted_ns = now_ns,
                          .commands_before = queue->batcher.commands};
    return slot;
}

/* Follows next_slot. */
static size_t start_jobs(struct backend_queue *queue, const struct backend_job *jobs, size_t count,
                         struct failure *failure)
{
    if (jobs->kind == JOB_KIND_REPLAY)
        return cuda_recording_start(jobs->recording, jobs->replay_gate, queue->device,
                                    queue->stream, failure);
    const struct slot *oldest = &queue->slots[queue->ended % SLOT_COUNT];
    uint64_t waiting = queue->batcher.commands - oldest->commands_before;
    size_t room = waiting < COMMANDS_IN_FLIGHT ? COMMANDS_IN_FLIGHT - waiting : 1;
    return batcher_start(&queue->batcher, queue->device, jobs, count, room, queue->stream, failure);
}

static size_t start_untimed(struct backend_queue *queue, const struct backend_job *jobs,
                            size_t count, struct failure *failure)
{
    /* No write is on its way, and the count may have gone far enough without one to wrap. */
    if (queue->counter && queue->submitted == queue->ended)
        atomic_store_explicit(queue->counter, (uint32_t)queue->ended, memory_order_relaxed);
    struct slot *slot = next_slot(queue, monotonic_ns());
    size_t started = start_jobs(queue, jobs, count, failure);
    if (started == 0)
        return 0;
    slot->end = queue->counter ? NULL : slot->own_end;
    enum cu_result result = slot->end ? cuda.event_record(slot->end, queue->stream)
                                      : cuda.stream_write(queue->stream, (uintptr_t)queue->counter,
                                                          (uint32_t)(queue->submitted + 1), 0);
    if (!check_or_lose_device(result, failure))
        return 0;
    queue->submitted++;
    return started;
}

/* `previous_end` is the event that was recorded just now, or NULL. */
static size_t start_timed(struct backend_queue *queue, const struct backend_job *jobs, size_t count,
                          struct cu_event *previous_end, struct failure *failure)
{
    struct slot *slot = next_slot(queue, monotonic_ns());
    slot->follows = previous_end != NULL;
    slot->start = previous_end ? previous_end : slot->own_start;
    slot->end = slot->own_end;
    enum cu_result result = previous_end ? CU_OK : cuda.event_record(slot->start, queue->stream);
    if (result != CU_OK)
        return fail_cuda(failure, result, "cannot start the %s", job_kind_name(jobs->kind));
    size_t started = start_jobs(queue, jobs, count, failure);
    if (started == 0 || !check_or_lose_device(cuda.event_record(slot->end, queue->stream), failure))
        return 0;
    queue->submitted++;
    return started;
}

static size_t start_timed_chain(struct backend_queue *queue, const struct backend_job *jobs,
                                size_t count)
{
    uint64_t now_ns = monotonic_ns();
    struct timed_chain *chain = batcher_start_timed(&queue->batcher, jobs, count, queue->stream);
    if (!chain)
        return 0;
    for (size_t i = 0; i < TIMED_CHAIN_LAUNCHES; i++) {
        struct slot *slot = next_slot(queue, now_ns);
        slot->follows = i > 0;
        slot->start = chain->events[i];
        slot->end = chain->events[i + 1];
        slot->chain = i + 1 == TIMED_CHAIN_LAUNCHES ? chain : NULL;
        queue->submitted++;
    }
    return TIMED_CHAIN_LAUNCHES;
}

static size_t start_each_timed(struct backend_queue *queue, const struct backend_job *jobs,
                               size_t count, struct failure *failure)
{
    /* The batcher checks the count too, but this spares a single job a reading of the clock. */
    size_t started = count >= TIMED_CHAIN_LAUNCHES ? start_timed_chain(queue, jobs, count) : 0;
    struct cu_event *previous_end = NULL;
    while (started < count && start_timed(queue, &jobs[started], 1, previous_end, failure)) {
        previous_end = queue->slots[(queue->submitted - 1) % SLOT_COUNT].end;
        started++;
    }
    return started;
}

size_t cuda_submit(struct backend_queue *queue, const struct backend_job *jobs, size_t count,
                   Xpud__Timing timing, struct failure *failure)
{
    if (jobs->kind == JOB_KIND_REPLAY && !cuda_recording_finish(jobs->recording, failure))
        return 0;
    if (timing == XPUD__TIMING__TIMING_JOBS)
        return start_each_timed(queue, jobs, count, failure);
    if (timing == XPUD__TIMING__TIMING_BATCHES)
        return start_timed(queue, jobs, count, NULL, failure);
    return start_untimed(queue, jobs, count, failure);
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

    /* A chain's event cannot become the anchor, since the chain will record it again. */
    struct timeline timeline = device->timeline;
    bool becomes_anchor;
    uint64_t started_ns = timeline_place(&timeline, &job, &becomes_anchor);
    if (becomes_anchor && slot->start != slot->own_start)
        return started_ns;
    device->timeline = timeline;
    if (becomes_anchor) {
        slot->own_start = device->anchor;
        device->anchor = slot->start;
    }
    return started_ns;
}

static enum cu_result measure(struct backend_queue *queue, struct slot *slot,
                              struct backend_times *times)
{
    float duration_ms;
    enum cu_result result = cuda.event_elapsed(&duration_ms, slot->start, slot->end);
    if (result != CU_OK)
        return result;
    uint64_t duration_ns = (uint64_t)((double)MAX(duration_ms, 0) * NS_PER_MS);
    uint64_t started_ns = slot->follows ? MAX(queue->last_end_ns, slot->submitted_ns)
                                        : place_by_anchor(queue, slot, duration_ns);
    queue->last_end_ns = started_ns + duration_ns;
    *times = (struct backend_times){true, started_ns, duration_ns};
    return CU_OK;
}

static enum cu_result query(struct backend_queue *queue, struct slot *slot,
                            struct backend_times *times)
{
    if (slot->start)
        return measure(queue, slot, times);
    if (slot->end)
        return cuda.event_query(slot->end);
    /* Pairs with the stream's write, which follows a barrier: the jobs' own writes are visible. */
    uint32_t counted = atomic_load_explicit(queue->counter, memory_order_acquire);
    return (int32_t)(counted - (uint32_t)queue->ended) > 0 ? CU_OK : CU_NOT_READY;
}

/* For a span that has not ended. If the stream has finished since, the next poll tells. */
static enum cu_result look_for_fault(struct backend_queue *queue, const struct slot *slot)
{
    uint64_t now_ns = monotonic_ns();
    if (now_ns - MAX(slot->submitted_ns, queue->queried_ns) < FAULT_CHECK_NS)
        return CU_NOT_READY;
    queue->queried_ns = now_ns;
    enum cu_result result = cuda.stream_query(queue->stream);
    return result == CU_OK ? CU_NOT_READY : result;
}

enum backend_progress cuda_poll(struct backend_queue *queue, struct backend_times *times,
                                struct failure *failure)
{
    assert(queue->ended < queue->submitted);
    struct slot *slot = &queue->slots[queue->ended % SLOT_COUNT];
    *times = (struct backend_times){.measured = false};
    enum cu_result result = query(queue, slot, times);
    if (result == CU_NOT_READY)
        result = look_for_fault(queue, slot);
    if (result == CU_NOT_READY)
        return BACKEND_RUNNING;
    if (slot->chain)
        slot->chain->in_use = false;
    queue->ended++;
    return check_or_lose_device(result, failure) ? BACKEND_DONE : BACKEND_FAILED;
}
