#include "daemon/worker/engine/dispatch.h"

#include "daemon/worker/engine/pace.h"
#include "daemon/worker/queue/job_intake.h"

/* How many steps of recordings a queue may set in one turn. */
#define STEPS_PER_TURN 256

/* The jobs that one queue is about to start. */
static struct {
    size_t count;
    bool was_in_line; /* the queue has waited for its turn to print */
    struct backend_job jobs[BACKEND_BATCH_JOBS];
    struct taken_job taken[BACKEND_BATCH_JOBS];
    uint64_t cursors[BACKEND_BATCH_JOBS]; /* where each is in the ring, should it have to wait */
    struct launch_plan plans[BACKEND_BATCH_JOBS];
    struct start_gate gates[BACKEND_BATCH_JOBS];
} batch;

static struct journal_writer *journal_of(const struct queue *queue)
{
    return &queue->context->worker->journal;
}

/* One slot of the journal is for the job, and one for its batch. */
static bool may_take(const struct queue *queue)
{
    return !queue->held.job.entry && queue->jobs.cursor < queue->last_cursor &&
           journal_writer_can_begin(journal_of(queue), 2);
}

/* How many jobs the queue may take now. */
static size_t allowance_of(const struct queue *queue)
{
    if (queue_is_cancelling(queue))
        return 1;
    if (queue->context->paused || retirement_holds_back(queue) || printing_holds_back(queue) ||
        (queue->copy_sources.hold_back && queue->span_count > 0))
        return 0;
    return pace_allowance(queue);
}

/* Leaves the batch's jobs from `first` on in the ring, for a later turn. */
static void put_back(struct queue *queue, size_t first)
{
    if (first < batch.count)
        queue->jobs.cursor = batch.cursors[first];
    while (batch.count > first)
        journal_writer_cancel(journal_of(queue), batch.taken[--batch.count].entry);
}

/* The batch's only job ends without the device, and `queue->held.failure` says how. */
static void hold(struct queue *queue, const Xpud__Wait *wait)
{
    queue->held.job = batch.taken[0];
    queue->held.wait_queue = wait ? wait->queue : 0;
    queue->held.wait_sequence = wait ? wait->sequence : 0;
    batch.count = 0;
}

/* The batch's only job may print. It stays in the ring unless it can start now. */
static void take_printing(struct queue *queue)
{
    if (!printing_begin(queue, batch.was_in_line))
        put_back(queue, 0);
}

/* So that a job on which the driver crashes is not given to one worker after another. */
static void note_handed_over(struct queue *queue, size_t count)
{
    atomic_store_explicit(&queue->state->handed_over, queue_next_sequence(queue) + count - 1,
                          memory_order_release);
}

/* `number` is a copy, since preparing a recording ends the message that it came in. */
static void take_replay(struct queue *queue, uint32_t number)
{
    struct backend_job *job = &batch.jobs[0];
    note_handed_over(queue, 1);
    if (!recordings_prepare(queue, number, &job->recording, &queue->held.failure) ||
        !job->recording)
        hold(queue, NULL);
    else if (recordings_may_print(queue, number))
        take_printing(queue);
}

/* For a job that cannot be one of a batch, and has none before it. NULL if it was refused. */
static void take_single(struct queue *queue, const Xpud__Job *message)
{
    enum job_kind kind = batch.jobs[0].kind;
    if (queue->deadline.waited_too_long) {
        deadline_fail_unstarted(queue, &queue->held.failure);
        hold(queue, NULL);
    } else if (queue_is_cancelling(queue)) {
        fail(&queue->held.failure, CANCELLED, "not run, because %s",
             queue->stopped ? "an earlier job of its queue failed" : "its queue was closed");
        hold(queue, NULL);
    } else if (!message) {
        hold(queue, NULL);
    } else if (kind == JOB_KIND_REPLAY) {
        take_replay(queue, message->replay->recording);
    } else if (intake_needs_device(batch.taken[0].entry)) {
        take_printing(queue);
    } else {
        hold(queue, kind == JOB_KIND_WAIT ? message->wait : NULL);
    }
}

/* Adds the job to the batch, or deals with it. False if no other can follow in this turn. */
static bool take_job(struct queue *queue, const Xpud__Job *message, uint64_t cursor)
{
    size_t index = batch.count++;
    struct journal_entry *entry = journal_writer_begin(journal_of(queue));
    batch.taken[index] = (struct taken_job){.entry = entry, .end_cursor = queue->jobs.cursor};
    batch.cursors[index] = cursor;
    entry->context = queue->context->id;
    entry->queue = queue->id;
    entry->submitted_ns =
        (int64_t)(message && message->submitted_ns ? message->submitted_ns : unix_ns());

    struct failure *failure = &queue->held.failure;
    failure->code = XPUD__CODE__OK;
    bool valid = intake_check(queue->context, message, &batch.jobs[index], &batch.plans[index],
                              entry, failure);
    bool can_join = valid && !queue_is_cancelling(queue) && intake_needs_device(entry) &&
                    !batch.jobs[index].prints;
    if (can_join && copy_sources_admit(&queue->copy_sources, &batch.jobs[index]))
        return true;
    if (can_join || index > 0)
        put_back(queue, index);
    else
        take_single(queue, valid ? message : NULL);
    return false;
}

static void gather(struct queue *queue, size_t allowance)
{
    static uint8_t packed[LIMIT_JOB_BYTES];
    size_t size;
    size_t steps = 0;
    intake_reset();
    while (batch.count < allowance && steps < STEPS_PER_TURN && intake_has_room() &&
           may_take(queue)) {
        uint64_t cursor = queue->jobs.cursor;
        if (!queue_take_job(queue, packed, &size))
            return;
        const Xpud__Job *message = intake_decode(packed, size);
        if (!message || message->body_case != XPUD__JOB__BODY_STEP) {
            recordings_commit(queue);
            if (!take_job(queue, message, cursor))
                return;
        } else if (batch.count > 0) {
            queue->jobs.cursor = cursor;
            return;
        } else {
            recordings_set_step(queue, message->step, packed, size);
            intake_reset();
            steps++;
        }
    }
}

/* The last of the batch's first `count` jobs that runs a kernel with no gate; else `earlier`. */
static uint64_t last_unstamped(size_t count, uint64_t earlier)
{
    for (size_t i = count; i-- > 0;) {
        enum job_kind kind = batch.jobs[i].kind;
        if ((kind == JOB_KIND_KERNEL || kind == JOB_KIND_REPLAY) && !batch.gates[i].accepted)
            return batch.gates[i].sequence;
    }
    return earlier;
}

static void set_gates(const struct queue *queue)
{
    const bool is_one_span = queue->timing != XPUD__TIMING__TIMING_JOBS;
    bool has_launch = false;
    for (size_t i = 0; i < batch.count; i++) {
        batch.gates[i] = (struct start_gate){.stamps = &queue->state->stamps,
                                             .sequence = queue_next_sequence(queue) + i,
                                             .device_stamp = queue->device_stamp,
                                             .follows_launch = is_one_span && has_launch};
        batch.plans[i].start_gate = batch.jobs[i].replay_gate = &batch.gates[i];
        has_launch |= batch.jobs[i].kind == JOB_KIND_KERNEL;
    }
}

/* Each kernel counts as running from before the driver sees it, until its gate is accepted. */
static size_t submit_batch(struct queue *queue, struct failure *failure)
{
    struct queue_state *state = queue->state;
    set_gates(queue);
    uint64_t earlier = atomic_load_explicit(&state->unstamped, memory_order_relaxed);
    note_handed_over(queue, batch.count);
    atomic_store(&state->unstamped, last_unstamped(batch.count, earlier));
    size_t started = queue->context->worker->backend->submit(queue->backend_queue, batch.jobs,
                                                             batch.count, queue->timing, failure);
    if (started < batch.count)
        worker_abort_if_lost(failure);
    atomic_store_explicit(&state->unstamped, last_unstamped(started, earlier),
                          memory_order_release);
    for (size_t i = 0; i < started; i++)
        batch.taken[i].gated = batch.gates[i].accepted;
    return started;
}

/* A job that the driver refuses is tried again as the first of a batch, and only fails there. */
static void start_batch(struct queue *queue)
{
    size_t started = submit_batch(queue, &queue->held.failure);
    put_back(queue, MAX(started, 1));
    if (started == 0) {
        if (queue->printing.state == PRINTING_RUNNING)
            printing_end(queue);
        hold(queue, NULL);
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

bool dispatch_step(struct queue *queue)
{
    uint64_t cursor = queue->jobs.cursor;
    if (queue->channel && cursor == queue->jobs.peer_cursor && cursor == ring_end(&queue->jobs))
        return false;
    size_t allowance = allowance_of(queue);
    if (allowance == 0 || !may_take(queue))
        return false;
    batch.was_in_line = queue->printing.state != PRINTING_RUNNING && printing_stop_waiting(queue);
    if (queue->span_count == 0)
        copy_sources_clear(&queue->copy_sources);
    gather(queue, allowance);
    recordings_commit(queue);
    if (batch.count > 0)
        start_batch(queue);
    queue_release_steps(queue);
    return queue->jobs.cursor != cursor;
}

bool dispatch_has_room(const struct queue *queue)
{
    return may_take(queue) && allowance_of(queue) > 0;
}

bool dispatch_is_busy(const struct queue *queue)
{
    return queue->span_count > 0 || queue->held.job.entry ||
           (!queue->channel && queue->jobs.cursor < queue->last_cursor);
}
