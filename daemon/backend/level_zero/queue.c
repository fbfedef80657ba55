#include "daemon/backend/level_zero/queue.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/backend/level_zero/device.h"
#include "daemon/backend/level_zero/recording.h"

/*
 * A span's event may be reset only when the next span, which waits for it, has ended too. With one
 * slot more than there are spans in flight, that is so by the time the slot is reused.
 */
#define SLOT_COUNT (BACKEND_QUEUE_DEPTH + 1)

/*
 * The smallest batch for which a regular list pays. Executing one takes three submissions, while a
 * batch on the immediate list takes two for each job.
 */
#define MIN_JOBS_FOR_REGULAR_LIST 3
#define LISTS_FOR_BATCHES 4

_Static_assert(PATTERN_BUFFER_COUNT >= SLOT_COUNT * BACKEND_BATCH_JOBS,
               "each job in flight has a buffer");

/* The events and lists of one span in flight. A span is a group of jobs that end together. */
struct level_zero_span {
    ze_event_handle_t end; /* signalled by the span's last command */
    /* Signalled by the first command of a timed span that has several; made on first use. */
    ze_event_handle_t begin;
    bool end_used; /* whether `end` must be reset before the slot is reused */
    bool begin_used;

    bool timed;
    ze_event_handle_t first; /* the event with the span's start time; NULL if `end` has it */
    struct regular_list *regular;
    struct level_zero_recording *recording;
    uint64_t submitted_ns;
};

struct level_zero_queue {
    struct level_zero_device *device;
    struct list link; /* in closed_queues */
    struct job_list list;
    struct level_zero_command_queue command_queue;
    struct regular_list batch_lists[LISTS_FOR_BATCHES];
    ze_event_pool_handle_t pool;
    struct pattern_buffers pattern_buffers;

    uint64_t submitted; /* how many spans were ever submitted */
    uint64_t ended;
    uint64_t running_ns;      /* when the oldest span was last seen running, or 0 */
    uint64_t progress_ns;     /* when a span was last seen to have ended */
    uint64_t busy_until_ns;   /* the span before the oldest did not end before this */
    uint64_t reported_end_ns; /* the best estimate of when that span ended */
    struct level_zero_span slots[SLOT_COUNT];
};

static void queue_free(struct level_zero_queue *queue)
{
    if (queue->list.handle)
        zeCommandListDestroy(queue->list.handle);
    for (size_t i = 0; i < LISTS_FOR_BATCHES; i++)
        regular_list_fini(&queue->batch_lists[i]);
    level_zero_command_queue_fini(&queue->command_queue);
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        if (queue->slots[i].end)
            zeEventDestroy(queue->slots[i].end);
        if (queue->slots[i].begin)
            zeEventDestroy(queue->slots[i].begin);
    }
    if (queue->pool)
        zeEventPoolDestroy(queue->pool);
    pattern_buffers_fini(&queue->pattern_buffers, &queue->device->context);
    free(queue);
}

static bool renew_list(struct level_zero_queue *queue, struct failure *failure)
{
    const struct level_zero_context *context = &queue->device->context;
    ze_command_list_handle_t list = level_zero_context_new_immediate_list(
        context, &context->compute, queue->command_queue.priority, failure);
    if (!list)
        return false;
    if (queue->list.handle)
        zeCommandListDestroy(queue->list.handle);
    queue->list = (struct job_list){.device = queue->device, .handle = list};
    return true;
}

static bool queue_init(struct level_zero_queue *queue, struct failure *failure)
{
    queue->pool =
        level_zero_context_new_event_pool(&queue->device->context, 2 * SLOT_COUNT, failure);
    if (!queue->pool)
        return false;
    for (uint32_t i = 0; i < SLOT_COUNT; i++) {
        queue->slots[i].end = level_zero_context_new_event(queue->pool, i, failure);
        if (!queue->slots[i].end)
            return false;
    }
    return renew_list(queue, failure);
}

struct level_zero_queue *level_zero_queue_open(struct level_zero_device *device,
                                               Xpud__Priority priority, struct failure *failure)
{
    struct level_zero_command_queue command_queue = {
        device, level_zero_context_priority(&device->context, priority), NULL};
    list_for_each (closed, &device->closed_queues, struct level_zero_queue, link) {
        if (closed->command_queue.priority == command_queue.priority) {
            list_remove(&closed->link);
            return closed;
        }
    }

    struct level_zero_queue *queue = calloc(1, sizeof *queue);
    if (!queue) {
        fail_no_memory(failure);
        return NULL;
    }
    queue->device = device;
    queue->command_queue = command_queue;
    if (!queue_init(queue, failure)) {
        queue_free(queue);
        return NULL;
    }
    return queue;
}

void level_zero_queue_close(struct level_zero_queue *queue)
{
    if (queue)
        list_append(&queue->device->closed_queues, &queue->link);
}

void level_zero_queue_free_closed(struct level_zero_device *device)
{
    while (!list_is_empty(&device->closed_queues))
        queue_free(CONTAINER_OF(list_shift(&device->closed_queues), struct level_zero_queue, link));
}

struct level_zero_recording *level_zero_queue_open_recording(struct level_zero_queue *queue,
                                                             struct failure *failure)
{
    return level_zero_recording_new(&queue->command_queue, failure);
}

/* ---- Starting spans ---- */

static struct level_zero_recording *recording_of(const struct backend_job *replay)
{
    return (struct level_zero_recording *)replay->recording;
}

static uint32_t next_index(const struct level_zero_queue *queue)
{
    return queue->submitted % SLOT_COUNT;
}

/*
 * The index of the pattern buffer for a job of the next span. Spans of one job all use the first
 * block of buffers, so that the other blocks are often never allocated.
 */
static uint32_t pattern_buffer_index(const struct level_zero_queue *queue, size_t job)
{
    return (uint32_t)job * SLOT_COUNT + next_index(queue);
}

static bool reset_event(ze_event_handle_t event, bool *used, struct failure *failure)
{
    if (*used && !api_check(zeEventHostReset(event), "reset an event", failure))
        return false;
    *used = false;
    return true;
}

/* Resets the next slot's events, and sets up `chain` on the immediate list to use them. */
static bool prepare_slot(struct level_zero_queue *queue, bool needs_begin, struct job_chain *chain,
                         struct failure *failure)
{
    assert(queue->submitted - queue->ended < BACKEND_QUEUE_DEPTH);
    struct level_zero_span *slot = &queue->slots[next_index(queue)];
    if (!reset_event(slot->end, &slot->end_used, failure) ||
        !reset_event(slot->begin, &slot->begin_used, failure))
        return false;
    if (needs_begin && !slot->begin) {
        slot->begin =
            level_zero_context_new_event(queue->pool, SLOT_COUNT + next_index(queue), failure);
        if (!slot->begin)
            return false;
    }
    slot->end_used = true;
    slot->begin_used = needs_begin;
    slot->submitted_ns = monotonic_ns();

    *chain = (struct job_chain){
        .list = &queue->list, .begin = needs_begin ? slot->begin : NULL, .end = slot->end};
    if (queue->submitted > queue->ended)
        chain->wait = queue->slots[(queue->submitted - 1) % SLOT_COUNT].end;
    return true;
}

/* Writes the jobs to a free regular list. Returns NULL if none is free, or if writing fails. */
static struct regular_list *write_batch(struct level_zero_queue *queue,
                                        const struct backend_job *jobs, size_t count,
                                        struct failure *failure)
{
    struct regular_list *regular = queue->batch_lists;
    while (regular->in_flight) {
        if (++regular == queue->batch_lists + LISTS_FOR_BATCHES) {
            fail(failure, LIMIT, "all of the queue's command lists are in use");
            return NULL;
        }
    }
    bool written = regular_list_begin(regular, &queue->command_queue, failure);
    for (size_t i = 0; written && i < count; i++)
        written = job_chain_add(&regular->chain, &jobs[i], &queue->pattern_buffers,
                                pattern_buffer_index(queue, i), failure);
    if (written && regular_list_finish(regular, failure))
        return regular;
    regular_list_clear(regular);
    return NULL;
}

/*
 * Sets `*regular` to a regular list that holds the jobs, or to NULL if they are to go on the
 * immediate list. That is also the fallback when writing a regular list fails: a lasting error is
 * then reported from there. A job that prints has no fallback, because before release 23.13 Intel's
 * driver never prints for an immediate list. Such a job is alone on its queue, so a list is free.
 */
static bool choose_regular_list(struct level_zero_queue *queue, const struct backend_job *jobs,
                                size_t count, struct regular_list **regular,
                                struct failure *failure)
{
    bool is_replay = jobs->kind == JOB_KIND_REPLAY;
    bool prints = is_replay ? level_zero_recording_prints(recording_of(jobs)) : jobs->prints;
    *regular = NULL;
    if (is_replay)
        *regular = level_zero_recording_find_list(recording_of(jobs), failure);
    else if (prints || count >= MIN_JOBS_FOR_REGULAR_LIST)
        *regular = write_batch(queue, jobs, count, failure);
    return *regular || !prints;
}

/* Appends jobs to the immediate list, and returns how many of them it appended. */
static size_t append_jobs(struct level_zero_queue *queue, struct job_chain *chain,
                          const struct backend_job *jobs, size_t count, struct failure *failure)
{
    if (jobs->kind == JOB_KIND_REPLAY) {
        if (level_zero_recording_write(recording_of(jobs), chain, jobs->replay_gate, failure))
            return job_chain_finish(chain, failure);
        return chain->job_count == 0 ? 0 : job_list_fail_as_device_lost(failure);
    }
    if (count == 1)
        return job_chain_add_only(chain, jobs, &queue->pattern_buffers,
                                  pattern_buffer_index(queue, 0), failure);

    size_t added = 0;
    while (added < count && job_chain_add(chain, &jobs[added], &queue->pattern_buffers,
                                          pattern_buffer_index(queue, added), failure))
        added++;
    if (added == 0 || (added < count && failure->code == XPUD__CODE__DEVICE_FAULT))
        return 0;
    return job_chain_finish(chain, failure) ? added : 0;
}

static void set_replay_gate(struct regular_list *regular, struct start_gate *gate)
{
    regular->gate.stamps = gate ? gate->stamps : NULL;
    if (gate) {
        regular->gate.sequence = gate->sequence;
        gate->accepted = regular->gate.accepted;
    }
}

static size_t start_span(struct level_zero_queue *queue, const struct backend_job *jobs,
                         size_t count, bool timed, struct failure *failure)
{
    bool is_replay = jobs->kind == JOB_KIND_REPLAY;
    bool may_be_long = count > 1 || is_replay || jobs->kind == JOB_KIND_FILL;
    struct job_chain chain;
    if (!prepare_slot(queue, timed && may_be_long, &chain, failure))
        return 0;

    struct level_zero_span *slot = &queue->slots[next_index(queue)];
    if (!choose_regular_list(queue, jobs, count, &slot->regular, failure))
        return 0;
    if (slot->regular) {
        if (is_replay)
            set_replay_gate(slot->regular, jobs->replay_gate);
        if (!regular_list_execute(slot->regular, &queue->command_queue, &queue->list, chain.wait,
                                  chain.end, failure))
            return 0;
        slot->first = slot->regular->chain.begin;
    } else {
        count = append_jobs(queue, &chain, jobs, count, failure);
        if (count == 0)
            return 0;
        slot->first = chain.signals_begin ? chain.begin : NULL;
    }

    slot->timed = timed;
    slot->recording = is_replay ? recording_of(jobs) : NULL;
    if (is_replay)
        level_zero_recording_ref(recording_of(jobs));
    queue->submitted++;
    queue->device->spans_in_flight++;
    return count;
}

size_t level_zero_queue_submit(struct level_zero_queue *queue, const struct backend_job *jobs,
                               size_t count, Xpud__Timing timing, struct failure *failure)
{
    /*
     * Replace a list that is full of wide fills, but only on an idle device: destroying the old
     * list waits for all running work.
     */
    struct failure ignored;
    if (queue->list.wide_fills >= WIDE_FILLS_PER_LIST && queue->device->spans_in_flight == 0)
        renew_list(queue, &ignored);

    if (timing != XPUD__TIMING__TIMING_JOBS)
        return start_span(queue, jobs, count, timing == XPUD__TIMING__TIMING_BATCHES, failure);
    size_t started = 0;
    while (started < count && start_span(queue, &jobs[started], 1, true, failure))
        started++;
    return started;
}

/* ---- Ending spans ---- */

/*
 * Reads when an ended span ran. It uses the global ticks, which are the device's wall clock; the
 * context's ticks stop while it is preempted.
 */
static struct backend_times measure_span(struct level_zero_queue *queue,
                                         const struct level_zero_span *slot, uint64_t now_ns)
{
    ze_kernel_timestamp_result_t last;
    if (zeEventQueryKernelTimestamp(slot->end, &last) != ZE_RESULT_SUCCESS)
        return (struct backend_times){.measured = false};
    ze_kernel_timestamp_result_t first = last;
    if (slot->first && zeEventQueryKernelTimestamp(slot->first, &first) != ZE_RESULT_SUCCESS)
        return (struct backend_times){.measured = false};

    struct timeline_observation job = {
        .start_ticks = first.global.kernelStart,
        .end_ticks = last.global.kernelEnd,
        .earliest_ns = MIN(MAX(slot->submitted_ns, queue->busy_until_ns), now_ns),
        .running_ns = queue->running_ns,
        .ended_ns = now_ns,
    };
    level_zero_timeline_refresh(&queue->device->timeline, now_ns);
    struct backend_times times = level_zero_timeline_place(&queue->device->timeline, &job);
    if (!times.measured)
        return times;

    /* A small error in placing them must not make the jobs of one queue overlap. */
    uint64_t latest_start_ns = now_ns - MIN(times.duration_ns, now_ns);
    times.started_ns = MAX(times.started_ns, MIN(queue->reported_end_ns, latest_start_ns));
    queue->reported_end_ns = MIN(times.started_ns + times.duration_ns, now_ns);
    queue->busy_until_ns = MIN(job.earliest_ns + times.duration_ns, queue->reported_end_ns);
    return times;
}

static void retire_span(struct level_zero_queue *queue)
{
    queue->ended++;
    queue->busy_until_ns = MAX(queue->busy_until_ns, queue->running_ns);
    queue->running_ns = 0;
    queue->device->spans_in_flight--;
}

/* Resets or frees an ended span's lists, so that they no longer refer to modules and memory. */
static bool release_span_lists(struct level_zero_span *slot, struct failure *failure)
{
    if (slot->regular && !regular_list_reset_events(slot->regular, failure))
        return job_list_fail_as_device_lost(failure);
    if (slot->recording)
        level_zero_recording_unref(slot->recording);
    else if (slot->regular)
        regular_list_clear(slot->regular);
    return true;
}

enum backend_progress level_zero_queue_poll(struct level_zero_queue *queue,
                                            struct backend_times *times, struct failure *failure)
{
    assert(queue->ended < queue->submitted);
    struct level_zero_span *slot = &queue->slots[queue->ended % SLOT_COUNT];
    *times = (struct backend_times){.measured = false};
    uint64_t asked_ns = monotonic_ns();
    ze_result_t status = zeEventQueryStatus(slot->end);
    if (status == ZE_RESULT_NOT_READY)
        queue->running_ns = asked_ns;
    /* A regular list can be reused only once its fence says that the device has finished it. */
    if (status == ZE_RESULT_SUCCESS && slot->regular)
        status = zeFenceQueryStatus(slot->regular->fence);

    if (status == ZE_RESULT_SUCCESS) {
        queue->progress_ns = monotonic_ns();
        if (slot->timed)
            *times = measure_span(queue, slot, queue->progress_ns);
        retire_span(queue);
        return release_span_lists(slot, failure) ? BACKEND_DONE : BACKEND_FAILED;
    }
    if (status == ZE_RESULT_NOT_READY) {
        uint64_t since_ns = MAX(slot->submitted_ns, queue->progress_ns);
        if (loss_detector_check(&queue->device->loss_detector, since_ns, asked_ns, failure))
            return BACKEND_RUNNING;
    } else {
        /* Whatever the error, nobody can tell any more when the job's memory is free. */
        api_set_failure(status, "finish the job", failure);
        failure->code = XPUD__CODE__DEVICE_FAULT;
    }
    retire_span(queue);
    return BACKEND_FAILED;
}

/*
 * Intel's driver prints when a command queue is synchronized, and not in a call that queries. The
 * work has ended, so this does not wait.
 */
void level_zero_queue_flush_output(struct level_zero_queue *queue)
{
    if (queue->command_queue.handle)
        zeCommandQueueSynchronize(queue->command_queue.handle, 0);
}
