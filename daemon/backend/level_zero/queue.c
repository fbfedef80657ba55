#include "daemon/backend/level_zero/queue.h"

#include <assert.h>
#include <stdlib.h>

#include "daemon/backend/level_zero/device.h"
#include "daemon/backend/level_zero/recording.h"

/*
 * A span's event may be reset only when the next span, which waits for it, has ended too. With one
 * slot more than there are spans in flight, that is so by the time the slot comes round again.
 */
#define SLOT_COUNT (BACKEND_QUEUE_DEPTH + 1)

/* A tape takes three submissions, and a batch without one two for each job. */
#define MIN_JOBS_ON_TAPE 3
#define BATCH_TAPES 4

_Static_assert(SEED_COUNT >= SLOT_COUNT * BACKEND_BATCH_JOBS, "each job in flight has a seed");

struct slot {
    ze_event_handle_t end;   /* signalled by the span's last command */
    ze_event_handle_t begin; /* by its first, if it is timed and has several; made on first use */
    bool end_used;           /* these two say which events have to be reset */
    bool begin_used;

    bool timed;
    ze_event_handle_t first; /* has the time of its start; NULL if `end` has */
    struct tape *tape;
    struct backend_recording *recording;
    uint64_t submitted_ns;
};

struct backend_queue {
    struct backend_device *device;
    struct list link; /* in closed_queues */
    struct job_list list;
    struct player player;
    struct tape batch_tapes[BATCH_TAPES];
    ze_event_pool_handle_t pool;
    struct seeds seeds;

    uint64_t submitted; /* spans, counted for ever */
    uint64_t ended;
    uint64_t running_ns;      /* when the oldest span was last seen running, or 0 */
    uint64_t progress_ns;     /* when a span was last seen to have ended */
    uint64_t busy_until_ns;   /* the span before the oldest did not end before this */
    uint64_t reported_end_ns; /* the best guess at when it did */
    struct slot slots[SLOT_COUNT];
};

static void queue_free(struct backend_queue *queue)
{
    if (queue->list.handle)
        zeCommandListDestroy(queue->list.handle);
    for (size_t i = 0; i < BATCH_TAPES; i++)
        tape_fini(&queue->batch_tapes[i]);
    player_fini(&queue->player);
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        if (queue->slots[i].end)
            zeEventDestroy(queue->slots[i].end);
        if (queue->slots[i].begin)
            zeEventDestroy(queue->slots[i].begin);
    }
    if (queue->pool)
        zeEventPoolDestroy(queue->pool);
    seeds_fini(&queue->seeds, &queue->device->context);
    free(queue);
}

static bool renew_list(struct backend_queue *queue, struct failure *failure)
{
    const struct context *context = &queue->device->context;
    ze_command_list_handle_t list =
        context_new_list(context, &context->compute, queue->player.priority, failure);
    if (!list)
        return false;
    if (queue->list.handle)
        zeCommandListDestroy(queue->list.handle);
    queue->list = (struct job_list){.device = queue->device, .handle = list};
    return true;
}

static bool queue_init(struct backend_queue *queue, struct failure *failure)
{
    queue->pool = context_new_event_pool(&queue->device->context, 2 * SLOT_COUNT, failure);
    if (!queue->pool)
        return false;
    for (uint32_t i = 0; i < SLOT_COUNT; i++) {
        queue->slots[i].end = context_new_event(queue->pool, i, failure);
        if (!queue->slots[i].end)
            return false;
    }
    return renew_list(queue, failure);
}

struct backend_queue *queue_open(struct backend_device *device, Xpud__Priority priority,
                                 struct failure *failure)
{
    struct player player = {device, context_priority(&device->context, priority), NULL};
    list_for_each (closed, &device->closed_queues, struct backend_queue, link) {
        if (closed->player.priority == player.priority) {
            list_remove(&closed->link);
            return closed;
        }
    }

    struct backend_queue *queue = calloc(1, sizeof *queue);
    if (!queue) {
        fail_no_memory(failure);
        return NULL;
    }
    queue->device = device;
    queue->player = player;
    if (!queue_init(queue, failure)) {
        queue_free(queue);
        return NULL;
    }
    return queue;
}

void queue_close(struct backend_queue *queue)
{
    if (queue)
        list_append(&queue->device->closed_queues, &queue->link);
}

void queue_free_closed(struct backend_device *device)
{
    while (!list_is_empty(&device->closed_queues))
        queue_free(CONTAINER_OF(list_shift(&device->closed_queues), struct backend_queue, link));
}

struct backend_recording *queue_open_recording(struct backend_queue *queue, struct failure *failure)
{
    return recording_new(&queue->player, failure);
}

/* ---- Starting spans ---- */

static uint32_t next_index(const struct backend_queue *queue)
{
    return queue->submitted % SLOT_COUNT;
}

/* The seed of a job of the next span. Spans of one job all use the first block. */
static uint32_t seed_of(const struct backend_queue *queue, size_t job)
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

/* Readies the next slot, and a chain on the immediate list that has its events. */
static bool prepare_slot(struct backend_queue *queue, bool needs_begin, struct chain *chain,
                         struct failure *failure)
{
    assert(queue->submitted - queue->ended < BACKEND_QUEUE_DEPTH);
    struct slot *slot = &queue->slots[next_index(queue)];
    if (!reset_event(slot->end, &slot->end_used, failure) ||
        !reset_event(slot->begin, &slot->begin_used, failure))
        return false;
    if (needs_begin && !slot->begin) {
        slot->begin = context_new_event(queue->pool, SLOT_COUNT + next_index(queue), failure);
        if (!slot->begin)
            return false;
    }
    slot->end_used = true;
    slot->begin_used = needs_begin;
    slot->submitted_ns = monotonic_ns();

    *chain = (struct chain){
        .list = &queue->list, .begin = needs_begin ? slot->begin : NULL, .end = slot->end};
    if (queue->submitted > queue->ended)
        chain->wait = queue->slots[(queue->submitted - 1) % SLOT_COUNT].end;
    return true;
}

/* NULL if none is free, or one cannot be written. */
static struct tape *write_batch(struct backend_queue *queue, const struct backend_job *jobs,
                                size_t count, struct failure *failure)
{
    struct tape *tape = queue->batch_tapes;
    while (tape->in_flight) {
        if (++tape == queue->batch_tapes + BATCH_TAPES) {
            fail(failure, LIMIT, "all of the queue's command lists are in use");
            return NULL;
        }
    }
    bool written = tape_start(tape, &queue->player, failure);
    for (size_t i = 0; written && i < count; i++)
        written = chain_add(&tape->chain, &jobs[i], &queue->seeds, seed_of(queue, i), failure);
    if (written && tape_finish(tape, failure))
        return tape;
    tape_erase(tape);
    return NULL;
}

/*
 * Without a tape the jobs go to the immediate list, which meets any lasting cause again. But before
 * 23.13 Intel's driver never prints for that list, so a job that prints fails instead. Such a job
 * is alone on its queue, and finds a tape free.
 */
static bool choose_tape(struct backend_queue *queue, const struct backend_job *jobs, size_t count,
                        struct tape **tape, struct failure *failure)
{
    bool is_replay = jobs->kind == JOB_KIND_REPLAY;
    bool prints = is_replay ? recording_prints(jobs->recording) : jobs->prints;
    *tape = NULL;
    if (is_replay)
        *tape = recording_find_tape(jobs->recording, failure);
    else if (prints || count >= MIN_JOBS_ON_TAPE)
        *tape = write_batch(queue, jobs, count, failure);
    return *tape || !prints;
}

/* Returns how many of the jobs it took. */
static size_t append_jobs(struct backend_queue *queue, struct chain *chain,
                          const struct backend_job *jobs, size_t count, struct failure *failure)
{
    if (jobs->kind == JOB_KIND_REPLAY) {
        if (recording_write(jobs->recording, chain, jobs->replay_gate, failure))
            return chain_finish(chain, failure);
        return chain->job_count == 0 ? 0 : job_list_give_up(failure);
    }
    if (count == 1)
        return chain_add_only(chain, jobs, &queue->seeds, seed_of(queue, 0), failure);

    size_t added = 0;
    while (added < count &&
           chain_add(chain, &jobs[added], &queue->seeds, seed_of(queue, added), failure))
        added++;
    if (added == 0 || (added < count && failure->code == XPUD__CODE__DEVICE_FAULT))
        return 0;
    return chain_finish(chain, failure) ? added : 0;
}

static void set_replay_gate(struct tape *tape, struct start_gate *gate)
{
    tape->gate.stamps = gate ? gate->stamps : NULL;
    if (gate) {
        tape->gate.sequence = gate->sequence;
        gate->accepted = tape->gate.accepted;
    }
}

static size_t start_span(struct backend_queue *queue, const struct backend_job *jobs, size_t count,
                         bool timed, struct failure *failure)
{
    bool is_replay = jobs->kind == JOB_KIND_REPLAY;
    bool may_be_long = count > 1 || is_replay || jobs->kind == JOB_KIND_FILL;
    struct chain chain;
    if (!prepare_slot(queue, timed && may_be_long, &chain, failure))
        return 0;

    struct slot *slot = &queue->slots[next_index(queue)];
    if (!choose_tape(queue, jobs, count, &slot->tape, failure))
        return 0;
    if (slot->tape) {
        if (is_replay)
            set_replay_gate(slot->tape, jobs->replay_gate);
        if (!tape_play(slot->tape, &queue->player, &queue->list, chain.wait, chain.end, failure))
            return 0;
        slot->first = slot->tape->chain.begin;
    } else {
        count = append_jobs(queue, &chain, jobs, count, failure);
        if (count == 0)
            return 0;
        slot->first = chain.signals_begin ? chain.begin : NULL;
    }

    slot->timed = timed;
    slot->recording = is_replay ? jobs->recording : NULL;
    if (is_replay)
        recording_ref(jobs->recording);
    queue->submitted++;
    queue->device->spans_in_flight++;
    return count;
}

size_t queue_submit(struct backend_queue *queue, const struct backend_job *jobs, size_t count,
                    Xpud__Timing timing, struct failure *failure)
{
    /* Only on an idle device has destroying the old list nothing to wait for. */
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

/* The global ticks are the device's wall clock. Those of the context stop while it is preempted. */
static struct backend_times measure(struct backend_queue *queue, const struct slot *slot,
                                    uint64_t now_ns)
{
    ze_kernel_timestamp_result_t last;
    if (zeEventQueryKernelTimestamp(slot->end, &last) != ZE_RESULT_SUCCESS)
        return (struct backend_times){.measured = false};
    ze_kernel_timestamp_result_t first = last;
    if (slot->first && zeEventQueryKernelTimestamp(slot->first, &first) != ZE_RESULT_SUCCESS)
        return (struct backend_times){.measured = false};

    struct observation job = {
        .start_ticks = first.global.kernelStart,
        .end_ticks = last.global.kernelEnd,
        .earliest_ns = MIN(MAX(slot->submitted_ns, queue->busy_until_ns), now_ns),
        .running_ns = queue->running_ns,
        .ended_ns = now_ns,
    };
    timeline_refresh(&queue->device->timeline, now_ns);
    struct backend_times times = timeline_place(&queue->device->timeline, &job);
    if (!times.measured)
        return times;

    /* A small error in placing them must not make the jobs of one queue overlap. */
    uint64_t latest_start_ns = now_ns - MIN(times.duration_ns, now_ns);
    times.started_ns = MAX(times.started_ns, MIN(queue->reported_end_ns, latest_start_ns));
    queue->reported_end_ns = MIN(times.started_ns + times.duration_ns, now_ns);
    queue->busy_until_ns = MIN(job.earliest_ns + times.duration_ns, queue->reported_end_ns);
    return times;
}

static void retire(struct backend_queue *queue)
{
    queue->ended++;
    queue->busy_until_ns = MAX(queue->busy_until_ns, queue->running_ns);
    queue->running_ns = 0;
    queue->device->spans_in_flight--;
}

/* Lets go of the modules and the memory that the span's lists name. */
static bool release(struct slot *slot, struct failure *failure)
{
    if (slot->tape && !tape_rewind(slot->tape, failure))
        return job_list_give_up(failure);
    if (slot->recording)
        recording_unref(slot->recording);
    else if (slot->tape)
        tape_erase(slot->tape);
    return true;
}

enum backend_progress queue_poll(struct backend_queue *queue, struct backend_times *times,
                                 struct failure *failure)
{
    assert(queue->ended < queue->submitted);
    struct slot *slot = &queue->slots[queue->ended % SLOT_COUNT];
    *times = (struct backend_times){.measured = false};
    uint64_t asked_ns = monotonic_ns();
    ze_result_t status = zeEventQueryStatus(slot->end);
    if (status == ZE_RESULT_NOT_READY)
        queue->running_ns = asked_ns;
    /* Only the fence says that the device has left the list. */
    if (status == ZE_RESULT_SUCCESS && slot->tape)
        status = zeFenceQueryStatus(slot->tape->fence);

    if (status == ZE_RESULT_SUCCESS) {
        queue->progress_ns = monotonic_ns();
        if (slot->timed)
            *times = measure(queue, slot, queue->progress_ns);
        retire(queue);
        return release(slot, failure) ? BACKEND_DONE : BACKEND_FAILED;
    }
    if (status == ZE_RESULT_NOT_READY) {
        uint64_t since_ns = MAX(slot->submitted_ns, queue->progress_ns);
        if (health_check(&queue->device->health, since_ns, asked_ns, failure))
            return BACKEND_RUNNING;
    } else {
        /* Whatever the error, nobody can tell any more when the job's memory is free. */
        api_set_failure(status, "finish the job", failure);
        failure->code = XPUD__CODE__DEVICE_FAULT;
    }
    retire(queue);
    return BACKEND_FAILED;
}

/*
 * Intel's driver prints when a command queue is synchronized, and not in a call that queries. The
 * work has ended, so this does not wait.
 */
void queue_flush_output(struct backend_queue *queue)
{
    if (queue->player.handle)
        zeCommandQueueSynchronize(queue->player.handle, 0);
}
