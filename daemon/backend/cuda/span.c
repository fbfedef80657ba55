#include "daemon/backend/cuda/span.h"

#include <assert.h>
#include <stdatomic.h>

#include "daemon/backend/cuda/queue.h"
#include "daemon/backend/cuda/recording.h"
#include "daemon/backend/cuda/self_timing.h"

/*
 * How long a span may go without ending before its stream is asked what has happened. A fault stops
 * every queue, so the longer time holds while others make progress.
 */
#define FAULT_CHECK_NS NS_PER_MS
#define BUSY_FAULT_CHECK_NS (100 * NS_PER_MS)

/*
 * The driver blocks the caller once about 340 commands wait on a stream, for as long as the kernel
 * ahead of them runs. Once this many wait, each further span gets only one graph or job. Counting
 * each span's two events, a full queue then stays below the driver's limit.
 */
#define COMMANDS_IN_FLIGHT 48

/*
 * Treats any error as a lost device. It is for calls whose failure leaves a job running with no way
 * to learn of its end.
 */
static bool check_or_lose_device(enum cu_result result, struct failure *failure)
{
    if (result == CU_OK)
        return true;
    fail_cuda(failure, result, "the device faulted");
    failure->code = XPUD__CODE__DEVICE_FAULT;
    return false;
}

/* ---- Starting ---- */

static struct cuda_span *prepare_next_slot(struct cuda_queue *queue, bool is_timed, uint64_t now_ns)
{
    assert(queue->submitted - queue->ended < BACKEND_QUEUE_DEPTH);
    struct cuda_span *slot = &queue->slots[queue->submitted % SLOT_COUNT];
    *slot = (struct cuda_span){slot->own_start, slot->own_end, .is_timed = is_timed,
                               .submitted_ns = now_ns, .commands_before = queue->batcher.commands};
    return slot;
}

static bool make_events(struct cuda_span *slot, struct failure *failure)
{
    enum cu_result result =
        slot->own_start ? CU_OK : cuda.event_create(&slot->own_start, CU_EVENT_TIMED);
    if (result == CU_OK && !slot->own_end)
        result = cuda.event_create(&slot->own_end, CU_EVENT_TIMED);
    return result == CU_OK || fail_cuda(failure, result, "cannot create an event");
}

/* Starts jobs for the span that prepare_next_slot has just set up, and returns how many. */
static size_t start_jobs(struct cuda_queue *queue, const struct backend_job *jobs, size_t count,
                         struct failure *failure)
{
    if (jobs->kind == JOB_KIND_REPLAY)
        return cuda_recording_start((struct cuda_recording *)jobs->recording, jobs->replay_gate,
                                    queue->stream, failure);
    const struct cuda_span *oldest = &queue->slots[queue->ended % SLOT_COUNT];
    uint64_t waiting = queue->batcher.commands - oldest->commands_before;
    size_t room = waiting < COMMANDS_IN_FLIGHT ? COMMANDS_IN_FLIGHT - waiting : 1;
    return batcher_start(&queue->batcher, queue->device, jobs, NULL, count, room, queue->stream,
                         failure);
}

static size_t start_untimed_span(struct cuda_queue *queue, const struct backend_job *jobs,
                                 size_t count, struct failure *failure)
{
    /*
     * The queue is idle, so the GPU is not about to write the counter. Bring it up to date: timed
     * spans do not write it, and enough of them would make the 32-bit comparison wrap.
     */
    _Atomic uint32_t *counter = queue->reports ? &queue->reports->counter : NULL;
    if (counter && queue->submitted == queue->ended)
        atomic_store_explicit(counter, (uint32_t)queue->ended, memory_order_relaxed);
    struct cuda_span *slot = prepare_next_slot(queue, false, monotonic_ns());
    if (!counter && !make_events(slot, failure))
        return 0;
    size_t started = start_jobs(queue, jobs, count, failure);
    if (started == 0)
        return 0;
    slot->end = counter ? NULL : slot->own_end;
    enum cu_result result = slot->end ? cuda.event_record(slot->end, queue->stream)
                                      : cuda.stream_write(queue->stream, (uintptr_t)counter,
                                                          (uint32_t)(queue->submitted + 1), 0);
    if (!check_or_lose_device(result, failure))
        return 0;
    queue->submitted++;
    return started;
}

/*
 * Starts a span between two events. If `previous_end` is not NULL, it was just recorded as the
 * previous span's end, and serves as this span's start.
 */
static size_t start_timed_span(struct cuda_queue *queue, const struct backend_job *jobs,
                               size_t count, struct cu_event *previous_end, struct failure *failure)
{
    struct cuda_span *slot = prepare_next_slot(queue, true, monotonic_ns());
    if (!make_events(slot, failure))
        return 0;
    slot->follows_previous = previous_end != NULL;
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

static bool start_timed_graph(struct cuda_queue *queue, const struct backend_job *jobs,
                              size_t count)
{
    uint64_t now_ns = monotonic_ns();
    struct timed_graph *graph =
        batcher_start_timed(&queue->batcher, queue->device, jobs, count, queue->stream);
    if (!graph)
        return false;
    for (size_t i = 0; i < TIMED_GRAPH_LAUNCHES; i++) {
        struct cuda_span *slot = prepare_next_slot(queue, true, now_ns);
        slot->follows_previous = i > 0;
        slot->start = graph->events[i];
        slot->end = graph->events[i + 1];
        slot->graph = i + 1 == TIMED_GRAPH_LAUNCHES ? graph : NULL;
        queue->submitted++;
    }
    return true;
}

static size_t count_self_timed(const struct cuda_queue *queue, const struct backend_job *jobs,
                               size_t count)
{
    size_t suited = 0;
    while (queue->reports && suited < count && self_timing_suits(&jobs[suited]))
        suited++;
    return suited;
}

/* Starts launches that time themselves, each as a span of its own. */
static size_t start_self_timed(struct cuda_queue *queue, const struct backend_job *jobs,
                               size_t count, bool is_timed, struct failure *failure)
{
    uint64_t now_ns = monotonic_ns();
    struct ptx_times *times[BACKEND_BATCH_JOBS];
    for (size_t i = 0; i < count; i++) {
        times[i] = &queue->reports->times[(queue->submitted + i) % SLOT_COUNT];
        atomic_store_explicit(&times[i]->ended_ns, 0, memory_order_relaxed);
    }
    size_t started = batcher_start(&queue->batcher, queue->device, jobs, times, count, count,
                                   queue->stream, failure);
    for (size_t i = 0; i < started; i++) {
        prepare_next_slot(queue, is_timed, now_ns)->times = times[i];
        queue->submitted++;
    }
    return started;
}

/*
 * Starts the next jobs in the quickest way that gives each its own times. `*last_end` is the end
 * event that has just been recorded, or NULL.
 */
static size_t start_some_timed(struct cuda_queue *queue, const struct backend_job *jobs,
                               size_t count, struct cu_event **last_end, struct failure *failure)
{
    struct cu_event *previous_end = *last_end;
    *last_end = NULL;
    size_t self_timed = count_self_timed(queue, jobs, count);
    if (self_timed < SMALLEST_GRAPH && count >= TIMED_GRAPH_LAUNCHES &&
        start_timed_graph(queue, jobs, count))
        return TIMED_GRAPH_LAUNCHES;
    if (self_timed > 0)
        return start_self_timed(queue, jobs, self_timed, true, failure);
    if (!start_timed_span(queue, jobs, 1, previous_end, failure))
        return 0;
    *last_end = queue->slots[(queue->submitted - 1) % SLOT_COUNT].end;
    return 1;
}

static size_t start_each_timed(struct cuda_queue *queue, const struct backend_job *jobs,
                               size_t count, struct failure *failure)
{
    struct cu_event *last_end = NULL;
    size_t started = 0;
    for (size_t more = 1; more > 0 && started < count; started += more)
        more = start_some_timed(queue, jobs + started, count - started, &last_end, failure);
    return started;
}

static size_t start_spans(struct cuda_queue *queue, const struct backend_job *jobs, size_t count,
                          Xpud__Timing timing, struct failure *failure)
{
    if (jobs->kind == JOB_KIND_REPLAY &&
        !cuda_recording_finish((struct cuda_recording *)jobs->recording, failure))
        return 0;
    if (timing == XPUD__TIMING__TIMING_JOBS)
        return start_each_timed(queue, jobs, count, failure);
    if (count == 1 && count_self_timed(queue, jobs, 1))
        return start_self_timed(queue, jobs, 1, timing != XPUD__TIMING__TIMING_NONE, failure);
    if (timing == XPUD__TIMING__TIMING_BATCHES)
        return start_timed_span(queue, jobs, count, NULL, failure);
    return start_untimed_span(queue, jobs, count, failure);
}

size_t cuda_submit(struct cuda_queue *queue, const struct backend_job *jobs, size_t count,
                   Xpud__Timing timing, struct failure *failure)
{
    struct cuda_device *device = queue->device;
    if (device->spans_in_flight == 0)
        stream_slots_top_up(&device->slots);
    uint64_t submitted_before = queue->submitted;
    size_t started = start_spans(queue, jobs, count, timing, failure);
    device->spans_in_flight += queue->submitted - submitted_before;
    return started;
}

/* ---- Ending ---- */

/* What the host knows of the time of a span that it has just found ended. */
static struct cuda_timeline_job bound_span(const struct cuda_queue *queue,
                                           const struct cuda_span *slot, uint64_t duration_ns)
{
    return (struct cuda_timeline_job){
        .duration_ns = duration_ns,
        .earliest_start_ns = MAX(slot->submitted_ns, queue->last_end_ns),
        .latest_end_ns = monotonic_ns(),
    };
}

/* Returns the span's start on CLOCK_MONOTONIC. Its start event may become the timeline's anchor. */
static uint64_t find_start_time(struct cuda_queue *queue, struct cuda_span *slot,
                                uint64_t duration_ns)
{
    struct cuda_device *device = queue->device;
    struct cuda_timeline_job job = bound_span(queue, slot, duration_ns);
    if (cuda_timeline_needs_anchor(&device->timeline, &job) &&
        cuda.event_elapsed(&job.since_anchor_ms, device->anchor, slot->start) != CU_OK)
        device->timeline.anchored = false;

    /* A graph's event cannot become the anchor, since the graph's next run records it again. */
    struct cuda_timeline timeline = device->timeline;
    bool becomes_anchor;
    uint64_t started_ns = cuda_timeline_place(&timeline, &job, &becomes_anchor);
    if (becomes_anchor && slot->start != slot->own_start)
        return started_ns;
    device->timeline = timeline;
    if (becomes_anchor) {
        slot->own_start = device->anchor;
        device->anchor = slot->start;
    }
    return started_ns;
}

static enum cu_result measure_span(struct cuda_queue *queue, struct cuda_span *slot,
                                   struct backend_times *times)
{
    float duration_ms;
    enum cu_result result = cuda.event_elapsed(&duration_ms, slot->start, slot->end);
    if (result != CU_OK)
        return result;
    uint64_t duration_ns = (uint64_t)((double)MAX(duration_ms, 0) * NS_PER_MS);
    uint64_t started_ns = slot->follows_previous ? MAX(queue->last_end_ns, slot->submitted_ns)
                                                 : find_start_time(queue, slot, duration_ns);
    queue->last_end_ns = started_ns + duration_ns;
    *times = (struct backend_times){true, started_ns, duration_ns};
    return CU_OK;
}

static enum cu_result read_own_times(struct cuda_queue *queue, const struct cuda_span *slot,
                                     struct backend_times *times)
{
    /* Pairs with the kernel's last store, which follows a fence; see `struct ptx_stamp`. */
    uint64_t ended_ns = atomic_load_explicit(&slot->times->ended_ns, memory_order_acquire);
    if (ended_ns == 0)
        return CU_NOT_READY;
    uint64_t begun_ns = atomic_load_explicit(&slot->times->started_ns, memory_order_relaxed);
    struct cuda_timeline_job job = bound_span(queue, slot, ended_ns - MIN(begun_ns, ended_ns));
    uint64_t started_ns = cuda_clock_place(&queue->device->clock, begun_ns, &job);
    queue->last_end_ns = started_ns + job.duration_ns;
    if (slot->is_timed)
        *times = (struct backend_times){true, started_ns, job.duration_ns};
    return CU_OK;
}

static enum cu_result query_span(struct cuda_queue *queue, struct cuda_span *slot,
                                 struct backend_times *times)
{
    if (slot->times)
        return read_own_times(queue, slot, times);
    if (slot->start)
        return measure_span(queue, slot, times);
    if (slot->end)
        return cuda.event_query(slot->end);
    /*
     * Pairs with the stream's write of the counter in start_untimed_span. A barrier precedes that
     * write, so what the jobs wrote is visible too.
     */
    uint32_t counted = atomic_load_explicit(&queue->reports->counter, memory_order_acquire);
    return (int32_t)(counted - (uint32_t)queue->ended) > 0 ? CU_OK : CU_NOT_READY;
}

static bool is_fault_check_due(struct cuda_queue *queue, const struct cuda_span *slot)
{
    uint64_t now_ns = monotonic_ns();
    uint64_t waited_ns = now_ns - MAX(slot->submitted_ns, queue->queried_ns);
    if (waited_ns < FAULT_CHECK_NS ||
        (now_ns - queue->device->sound_at_ns < FAULT_CHECK_NS && waited_ns < BUSY_FAULT_CHECK_NS))
        return false;
    queue->queried_ns = queue->device->sound_at_ns = now_ns;
    return true;
}

/* Asks the stream about a span that has not ended for a while. False if the device is lost. */
static bool check_stream(struct cuda_queue *queue, const struct cuda_span *slot,
                         struct failure *failure)
{
    enum cu_result result = cuda.stream_query(queue->stream);
    if (result == CU_OK && slot->times && atomic_load(&slot->times->ended_ns) == 0)
        return fail(failure, DEVICE_FAULT, "a kernel wrote outside its local memory");
    return result == CU_NOT_READY || check_or_lose_device(result, failure);
}

enum backend_progress cuda_poll(struct cuda_queue *queue, struct backend_times *times,
                                struct failure *failure)
{
    assert(queue->ended < queue->submitted);
    struct cuda_span *slot = &queue->slots[queue->ended % SLOT_COUNT];
    *times = (struct backend_times){.measured = false};
    enum cu_result result = query_span(queue, slot, times);
    if (result == CU_NOT_READY &&
        (!is_fault_check_due(queue, slot) || check_stream(queue, slot, failure)))
        return BACKEND_RUNNING;
    if (slot->graph)
        slot->graph->in_use = false;
    queue->ended++;
    queue->device->spans_in_flight--;
    queue->device->sound_at_ns = monotonic_ns();
    return result != CU_NOT_READY && check_or_lose_device(result, failure) ? BACKEND_DONE
                                                                           : BACKEND_FAILED;
}
