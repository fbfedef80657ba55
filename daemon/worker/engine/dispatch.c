#include "daemon/worker/engine/dispatch.h"

#include "daemon/worker/engine/deadline.h"
#include "daemon/worker/engine/pace.h"
#include "daemon/worker/engine/pause.h"
#include "daemon/worker/engine/signals.h"
#include "daemon/worker/engine/stepping.h"
#include "daemon/worker/engine/turns.h"
#include "daemon/worker/queue/job_intake.h"

/* How many steps of recordings a queue may set in one visit. */
#define STEPS_PER_VISIT 256

/* The jobs that one queue is about to start. */
static struct {
    size_t count;
    bool was_in_line;                   /* the queue has waited for its turn to print */
    struct recording_cursor first_step; /* if the only job is a replay */
    struct backend_job jobs[BACKEND_BATCH_JOBS];
    struct taken_job taken[BACKEND_BATCH_JOBS];
    uint64_t cursors[BACKEND_BATCH_JOBS]; /* where each is in the ring, should it have to wait */
    struct launch_plan plans[BACKEND_BATCH_JOBS];
    struct start_gate gates[BACKEND_BATCH_JOBS];
} batch;

static struct journal_writer *journal_of(const struct worker_queue *queue)
{
    return &queue->set->journal;
}

/*
 * Whether the queue may take a job from its ring. That needs two free slots in the journal: one for
 * the job, and one for its batch or its first step.
 */
static bool may_take_job(const struct worker_queue *queue)
{
    return !queue->deferred.job.sequence && !stepping_has_more(queue) &&
           queue->jobs.cursor < queue->last_cursor && queue->signal_count < QUEUE_PENDING_SIGNALS &&
           journal_writer_can_begin(journal_of(queue), 2);
}

/* How many jobs the queue may take now. */
static size_t count_allowed_jobs(const struct worker_queue *queue,
                                 const struct retirement *retirement)
{
    if (queue_is_cancelling(queue))
        return 1;
    if (queue->context->paused || queue->set->pause.on ||
        retirement_holds_back(retirement, queue) || turns_hold_back(queue) ||
        printing_holds_back(&queue->printing, queue->span_count > 0) ||
        (queue->span_count > 0 &&
         (queue->copy_sources.hold_back || queue->recordings.needs_compaction)))
        return 0;
    return pace_allowance(queue);
}

/* Leaves the batch's jobs from `first` on in the ring, with the signals behind them. */
static void batch_return_to_ring(struct worker_queue *queue, size_t first)
{
    if (first >= batch.count)
        return;
    queue->jobs.cursor = batch.cursors[first];
    signals_drop_after(queue, batch.taken[first].sequence);
    while (batch.count > first)
        journal_writer_cancel(journal_of(queue), batch.taken[--batch.count].entry);
}

/*
 * Makes the batch's only job the queue's deferred job, which ends without the device.
 * `queue->deferred.failure` already says how it ends.
 */
static void batch_defer_only_job(struct worker_queue *queue)
{
    queue->deferred.job = batch.taken[0];
    batch.count = 0;
}

/* The batch's only job may print, so it goes back to the ring unless it is its turn to. */
static void batch_ask_to_print(struct worker_queue *queue)
{
    if (!printing_begin(&queue->printing, queue->span_count > 0, batch.was_in_line))
        batch_return_to_ring(queue, 0);
}

/*
 * Records that the driver is about to see the batch's first `count` jobs, so that a job on which
 * the driver crashes is not given to one worker after another.
 */
static void note_handed_over(struct worker_queue *queue, size_t count)
{
    atomic_store_explicit(&queue->state->handed_over, batch.taken[count - 1].sequence,
                          memory_order_release);
}

/*
 * Prepares the recording that the batch's only job replays. This takes numbers and
 * not the message, because preparing frees all decoded messages.
 */
static void batch_prepare_replay(struct worker_queue *queue, uint32_t number, uint32_t first_step)
{
    struct backend_job *job = &batch.jobs[0];
    note_handed_over(queue, 1);
    batch.first_step = (struct recording_cursor){number, first_step, first_step};
    batch.taken[0].is_stepped = queue_steps_replays(queue);
    if (!recordings_prepare(&queue->recordings, batch.first_step, &job->recording,
                            &queue->deferred.failure) ||
        !recordings_find_step(&queue->recordings, &batch.first_step))
        batch_defer_only_job(queue);
    else if (recordings_may_print(&queue->recordings, number))
        batch_ask_to_print(queue);
}

/* Notes what the job that has just been deferred waits for, if anything. */
static void set_deferred_wait(struct worker_queue *queue, const Xpud__Job *message)
{
    struct job_wait *wait = &queue->deferred.wait;
    if (message->body_case == XPUD__JOB__BODY_WAIT) {
        wait->kind = WAIT_FOR_QUEUE;
        wait->queue = message->wait->queue;
        wait->sequence = message->wait->sequence;
    } else if (message->body_case != XPUD__JOB__BODY_WAIT_COUNTER) {
        wait->kind = WAIT_NONE;
    } else if (message->wait_counter->counters) {
        wait->kind = WAIT_FOR_COUNTER; /* note_deferred_counter finds the counter */
    } else {
        wait->kind = WAIT_FOR_HOST;
        wait->counter = (struct counter_use){.counter = &queue->ring_memory->host_counter,
                                             .value = message->wait_counter->value};
    }
}

/*
 * Deals with a job that cannot share a batch, and is the only one in this batch. `message` is NULL
 * if the job failed its checks.
 */
static void batch_handle_lone_job(struct worker_queue *queue, const Xpud__Job *message)
{
    enum job_kind kind = batch.jobs[0].kind;
    if (queue->clocks.waited_too_long) {
        deadline_fail_unstarted(queue, &queue->deferred.failure);
        batch_defer_only_job(queue);
    } else if (queue_is_cancelling(queue)) {
        fail(&queue->deferred.failure, CANCELLED, "not run, because %s",
             queue->stopped ? "an earlier job of its queue failed" : "its queue was closed");
        batch_defer_only_job(queue);
    } else if (!message) {
        batch_defer_only_job(queue);
    } else if (kind == JOB_KIND_REPLAY) {
        batch_prepare_replay(queue, message->replay->recording, message->replay->first_step);
    } else if (intake_needs_device(batch.taken[0].entry)) {
        batch_ask_to_print(queue);
    } else {
        batch_defer_only_job(queue);
        set_deferred_wait(queue, message);
    }
}

/*
 * Finishes deferring a signal that will not run, or a wait for a counter set. Neither is in the
 * history, unless it names no counter.
 */
static void note_deferred_counter(struct worker_queue *queue, const Xpud__Job *message)
{
    struct deferred_job *deferred = &queue->deferred;
    bool is_signal = message->body_case == XPUD__JOB__BODY_SIGNAL;
    struct failure failure;
    if (grants_use_counter(
            &queue->context->grants, is_signal ? message->signal : message->wait_counter,
            is_signal ? &deferred->lost_signal : &deferred->wait.counter, &failure)) {
        journal_writer_cancel(journal_of(queue), deferred->job.entry);
        deferred->job.entry = NULL;
    } else if (deferred->failure.code == XPUD__CODE__OK) {
        deferred->failure = failure;
        deferred->wait.kind = WAIT_NONE;
    }
}

/* ---- Filling and starting a batch ---- */

/* Checks a job and adds it to the batch. Returns whether another job may follow in this visit. */
static bool batch_add_job(struct worker_queue *queue, const Xpud__Job *message, uint64_t cursor)
{
    size_t index = batch.count++;
    struct journal_entry *entry = journal_writer_begin(journal_of(queue));
    batch.taken[index] = (struct taken_job){.entry = entry,
                                            .sequence = queue_next_sequence(queue) + index,
                                            .end_cursor = queue->jobs.cursor};
    batch.cursors[index] = cursor;
    entry->context = queue->context->id;
    entry->queue = queue->id;
    entry->submitted_ns =
        (int64_t)(message && message->submitted_ns ? message->submitted_ns : unix_ns());

    struct failure *failure = &queue->deferred.failure;
    failure->code = XPUD__CODE__OK;
    bool valid = intake_check(&queue->context->grants, message, &batch.jobs[index],
                              &batch.plans[index], entry, failure);
    bool will_run = valid && !queue_is_cancelling(queue);
    bool is_replay = batch.jobs[index].kind == JOB_KIND_REPLAY;
    if (will_run && (is_replay || intake_needs_device(entry)) &&
        !turns_admit(queue, &batch.jobs[index])) {
        batch_return_to_ring(queue, index);
        return false;
    }
    bool can_join = will_run && intake_needs_device(entry) && !batch.jobs[index].prints;
    if (can_join && copy_sources_admit(&queue->copy_sources, &batch.jobs[index]))
        return true;
    if (can_join || index > 0) {
        batch_return_to_ring(queue, index);
        return false;
    }
    bool names_counter_set = message && job_names_counter_set(message);
    batch_handle_lone_job(queue, valid ? message : NULL);
    if (names_counter_set)
        note_deferred_counter(queue, message);
    return false;
}

/* Takes up to `allowance` jobs for the device, and the steps and signals that come before them. */
static void batch_fill(struct worker_queue *queue, size_t allowance)
{
    static uint8_t packed[LIMIT_JOB_BYTES];
    size_t size;
    size_t steps = 0;
    intake_reset();
    while (batch.count < allowance && steps < STEPS_PER_VISIT && intake_has_room() &&
           may_take_job(queue)) {
        uint64_t cursor = queue->jobs.cursor;
        if (!queue_take_job(queue, packed, &size))
            return;
        const Xpud__Job *message = intake_decode(packed, size);
        if (!message || message->body_case != XPUD__JOB__BODY_STEP) {
            recordings_commit(&queue->recordings);
            uint64_t sequence = queue_next_sequence(queue) + batch.count;
            if (!(message && signals_take(queue, message, sequence)) &&
                !batch_add_job(queue, message, cursor))
                return;
        } else if (batch.count > 0) {
            queue->jobs.cursor = cursor;
            return;
        } else {
            recordings_set_step(&queue->recordings, message->step, packed, size,
                                queue->jobs.cursor);
            intake_reset();
            steps++;
        }
    }
}

/* The last of the batch's first `count` jobs that runs a kernel with no gate; else `earlier`. */
static uint64_t batch_last_unstamped(size_t count, uint64_t earlier)
{
    for (size_t i = count; i-- > 0;) {
        enum job_kind kind = batch.jobs[i].kind;
        if ((kind == JOB_KIND_KERNEL || kind == JOB_KIND_REPLAY) && !batch.gates[i].accepted)
            return batch.gates[i].sequence;
    }
    return earlier;
}

static void batch_set_gates(const struct worker_queue *queue)
{
    const bool is_one_span = queue->timing != XPUD__TIMING__TIMING_JOBS;
    bool has_launch = false;
    for (size_t i = 0; i < batch.count; i++) {
        batch.gates[i] = queue_make_gate(queue, batch.taken[i].sequence, is_one_span && has_launch);
        batch.plans[i].start_gate = batch.jobs[i].replay_gate = &batch.gates[i];
        has_launch |= batch.jobs[i].kind == JOB_KIND_KERNEL;
    }
}

/*
 * Gives the batch to the driver, and returns how many jobs started. If the worker dies meanwhile,
 * every kernel must count as running. So all are noted as unstamped first, and afterwards only
 * those whose gate the driver did not accept.
 */
static size_t batch_submit(struct worker_queue *queue, struct failure *failure)
{
    struct queue_state *state = queue->state;
    batch_set_gates(queue);
    uint64_t earlier = atomic_load_explicit(&state->unstamped, memory_order_relaxed);
    note_handed_over(queue, batch.count);
    atomic_store(&state->unstamped, batch_last_unstamped(batch.count, earlier));
    size_t started =
        batch.taken[0].is_stepped
            ? stepping_start(queue, &batch.taken[0], batch.first_step, &batch.gates[0], failure)
            : queue->set->device->backend->submit(queue->backend_queue, batch.jobs, batch.count,
                                                  queue->timing, failure);
    bool is_lost = started < batch.count && failure->code == XPUD__CODE__DEVICE_FAULT;
    atomic_store_explicit(&state->unstamped,
                          batch_last_unstamped(is_lost ? batch.count : started, earlier),
                          memory_order_release);
    if (is_lost)
        worker_abort(failure);
    for (size_t i = 0; i < started; i++)
        batch.taken[i].gated = batch.gates[i].accepted;
    return started;
}

/* A job that the driver refuses is tried again as the first of a batch, and only fails there. */
static void batch_start(struct worker_queue *queue)
{
    size_t started = batch_submit(queue, &queue->deferred.failure);
    batch_return_to_ring(queue, MAX(started, 1));
    if (started == 0) {
        queue_finish_printing(queue);
        batch_defer_only_job(queue);
    } else if (queue->timing == XPUD__TIMING__TIMING_JOBS) {
        for (size_t i = 0; i < started; i++)
            queue_add_span(queue, &batch.taken[i], 1, NULL);
    } else {
        bool own_row = started > 1 && queue->timing == XPUD__TIMING__TIMING_BATCHES;
        queue_add_span(queue, batch.taken, started,
                       own_row ? journal_writer_begin(journal_of(queue)) : NULL);
    }
    batch.count = 0;
}

bool dispatch_start_jobs(struct worker_queue *queue, const struct retirement *retirement)
{
    if (stepping_has_more(queue))
        return stepping_continue(queue);
    uint64_t cursor = queue->jobs.cursor;
    if (queue->span_count == 0)
        ring_prefetch(&queue->jobs);
    if (queue->channel && cursor == queue->jobs.peer_cursor && cursor == ring_end(&queue->jobs))
        return false;
    if (queue->set->pause.on && !queue_is_cancelling(queue) && may_take_job(queue)) {
        queue->turns.waiting_width = 0; /* a turn would be of no use */
        pause_report_waiting_job(queue->set);
    }
    size_t allowance = count_allowed_jobs(queue, retirement);
    if (allowance == 0 || !may_take_job(queue))
        return false;
    queue->turns.waiting_width = 0;
    batch.was_in_line =
        queue->printing.state != PRINTING_RUNNING && printing_stop_waiting(&queue->printing);
    if (queue->span_count == 0)
        copy_sources_clear(&queue->copy_sources);
    /* count_allowed_jobs has waited for the device to empty, unless nothing will be repeated. */
    if (queue->recordings.needs_compaction)
        recordings_compact(&queue->recordings);
    batch_fill(queue, allowance);
    recordings_commit(&queue->recordings);
    if (batch.count > 0)
        batch_start(queue);
    queue_release_steps(queue);
    return queue->jobs.cursor != cursor;
}

bool dispatch_has_room(const struct worker_queue *queue, const struct retirement *retirement)
{
    return may_take_job(queue) && count_allowed_jobs(queue, retirement) > 0;
}

bool dispatch_is_busy(const struct worker_queue *queue)
{
    return queue->span_count > 0 || queue->signal_count > 0 || queue->deferred.job.sequence ||
           (!queue->channel && queue->jobs.cursor < queue->last_cursor);
}
