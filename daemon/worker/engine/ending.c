#include "daemon/worker/engine/ending.h"

#include <string.h>

#include "daemon/worker/engine/history.h"
#include "daemon/worker/engine/pace.h"
#include "daemon/worker/engine/signals.h"
#include "daemon/worker/engine/stepping.h"
#include "daemon/worker/engine/turns.h"
#include "daemon/worker/engine/waiting.h"

static const struct job_times unmeasured;

/* Ends the next `count` jobs, with no signal between them, and then the signals behind them. */
static void end_run_of_jobs(struct worker_queue *queue, size_t count, uint64_t end_cursor,
                            const struct job_times *times, const struct failure *failure)
{
    queue_end_jobs(queue, count, end_cursor, times, failure);
    queue->last_times = *times;
    signals_end_due(queue);
}

/* The journal comes first, so that a client that sees a job end finds it in the history. */
static void end_job(struct worker_queue *queue, struct taken_job job, const struct failure *failure)
{
    if (job.entry) {
        job.entry->status = (uint8_t)(failure ? failure->code : XPUD__CODE__OK);
        history_write(queue->set, &job.entry, 1);
    }
    end_run_of_jobs(queue, 1, job.end_cursor, &unmeasured, failure);
}

static void end_oldest_job(struct worker_queue *queue, const struct failure *failure)
{
    end_job(queue, *queue_job_in_flight(queue, 0), failure);
    queue_drop_oldest_jobs(queue, 1);
}

static void forget_jobs_of(struct worker_queue *queue, struct job_span *span)
{
    if (span->batch)
        journal_writer_cancel(&queue->set->journal, span->batch);
    span->batch = NULL;
    span->job_count = 0;
}

bool ending_can_cancel(const struct worker_queue *queue)
{
    /* A launch that waits on a GPU will run, whether or not its gate is closed. */
    return queue_activity(queue) == ACTIVITY_WAITING && !queue->device_stamp;
}

/* A client with a ring takes a job that timed out to be on the device until its socket ends. */
static void tell_client_device_is_clear(struct worker_queue *queue)
{
    if (queue->page && queue->channel)
        channel_stop_sending(queue->channel);
}

/* Once the jobs that were given up can no longer touch memory, tells the supervisor and client. */
static void clear_runaway_if_gone(struct worker_queue *queue)
{
    if (!atomic_load_explicit(&queue->state->has_runaway, memory_order_relaxed) ||
        (queue->span_count > 0 && !ending_can_cancel(queue)))
        return;
    history_charge_overrun(queue);
    atomic_store(&queue->state->has_runaway, false);
    tell_client_device_is_clear(queue);
}

void ending_give_up(struct worker_queue *queue, const struct failure *why)
{
    atomic_store(&queue->state->has_runaway, true);
    signals_end_due(queue);
    struct failure cancelled;
    fail(&cancelled, CANCELLED, "not run, because an earlier job of its queue failed");
    if (queue->printing.state == PRINTING_RUNNING)
        printing_collect(&queue->printing);
    history_charge_stopped_job(queue, why->code);
    for (const struct failure *failure = why; queue->job_count > 0; failure = &cancelled)
        end_oldest_job(queue, failure);
    for (size_t i = 0; i < queue->span_count; i++)
        forget_jobs_of(queue, &queue->spans[(queue->first_span + i) % BACKEND_QUEUE_DEPTH]);
    queue_announce(queue);
    clear_runaway_if_gone(queue);
}

/* How many of the span's jobs ran. With the gates closed, the driver skips the rest. */
static size_t count_jobs_that_ran(struct worker_queue *queue, const struct job_span *span)
{
    if (!start_stamps_are_closed(&queue->state->stamps))
        return span->job_count;
    uint64_t begun = queue_last_begun(queue);
    size_t count = 0;
    while (count < span->job_count && !queue->stopped &&
           (queue_job_in_flight(queue, count)->sequence <= begun ||
            !queue_job_in_flight(queue, count)->gated))
        count++;
    return count;
}

/* The last job that ran gets the time of the whole span. */
static void end_partly_run_span(struct worker_queue *queue, struct job_span *span, size_t ran,
                                struct job_times times)
{
    if (ran > 0)
        history_set_times(queue_job_in_flight(queue, ran - 1)->entry, times);
    struct failure cancelled;
    fail(&cancelled, CANCELLED, "not run, because its queue was closed");
    for (size_t i = 0; i < span->job_count; i++)
        end_oldest_job(queue, i < ran ? NULL : &cancelled);
    forget_jobs_of(queue, span);
}

/*
 * Fills in a batch's journal entry. It gets its jobs' kernel and label, if they all have the same.
 */
static void describe_batch(struct journal_entry *batch, struct journal_entry *const *jobs,
                           size_t count)
{
    bool one_kernel = true;
    bool one_label = true;
    for (size_t i = 1; i < count; i++) {
        one_kernel &= jobs[i]->module == jobs[0]->module && jobs[i]->kernel == jobs[0]->kernel;
        one_label &= strncmp(jobs[i]->label, jobs[0]->label, LIMIT_LABEL_BYTES) == 0;
    }
    batch->kind = JOB_KIND_BATCH;
    batch->queue = jobs[0]->queue;
    batch->submitted_ns = jobs[0]->submitted_ns;
    batch->module = one_kernel ? jobs[0]->module : 0;
    batch->kernel = one_kernel ? jobs[0]->kernel : 0;
    if (one_label)
        memcpy(batch->label, jobs[0]->label, sizeof batch->label);
    batch->context = jobs[0]->context;
}

static void end_span(struct worker_queue *queue, const struct job_span *span,
                     struct job_times times)
{
    struct journal_entry *entries[BACKEND_BATCH_JOBS + 1];
    size_t count = 0;
    do
        entries[count] = queue_job_in_flight(queue, count)->entry;
    while (++count < span->job_count);

    struct journal_entry *timed = count == 1 ? entries[0] : NULL;
    if (span->batch) {
        describe_batch(span->batch, entries, count);
        timed = entries[count++] = span->batch;
    }
    /* The history has a replay's time once: in its steps' rows, if they have any. */
    if (timed && !span->is_stepped)
        history_set_times(timed, times);
    if (!times.measured && !span->is_stepped)
        history_set_watched_times(queue, entries[0]);
    history_write(queue->set, entries, count);
    /* Signals divide the span's end into several checkpoints, though all of its jobs have run. */
    if (queue->signal_count > 0)
        queue_forbid_repeating(queue, queue_job_in_flight(queue, span->job_count - 1)->sequence);
    for (size_t i = 0; i < span->job_count; i++) {
        const struct taken_job *job = queue_job_in_flight(queue, i);
        if (i + 1 == span->job_count ||
            queue_job_in_flight(queue, i + 1)->sequence != job->sequence + 1)
            end_run_of_jobs(queue, job->sequence - queue->ended, job->end_cursor,
                            span->job_count == 1 ? &times : &unmeasured, NULL);
    }
    queue_drop_oldest_jobs(queue, span->job_count);
}

/* Polls the device, and ends the oldest span's jobs if it has finished. False if it has not. */
static bool end_oldest_span(struct worker_queue *queue, uint64_t now_ns)
{
    const struct backend *backend = queue->set->device->backend;
    struct job_span *span = &queue->spans[queue->first_span];
    struct backend_times times = {0};
    struct failure failure;
    enum backend_progress progress =
        span->is_stepped ? stepping_poll(queue, span->first_sequence, &times, &failure)
                         : backend->poll(queue->backend_queue, &times, &failure);
    /* Jobs behind a failed one are already on the device, and only exiting takes them back. */
    if (progress == BACKEND_FAILED)
        worker_abort(&failure);
    if (progress == BACKEND_RUNNING) {
        queue->seen_running_ns = now_ns;
        if (queue->printing.state == PRINTING_RUNNING)
            printing_trim(&queue->printing, now_ns);
        return false;
    }

    uint64_t seen_ns = monotonic_ns();
    uint64_t watched_ns = MAX(queue->seen_running_ns, queue->oldest_since_ns);
    pace_learn(queue, times.measured ? times.duration_ns : watched_ns - queue->oldest_since_ns,
               MAX(span->job_count, 1));
    if (!span->is_stepped)
        turns_note_end(queue, seen_ns);
    queue->oldest_since_ns = seen_ns;
    queue_finish_printing(queue);
    size_t ran_count = count_jobs_that_ran(queue, span);
    if (ran_count > 0 && span->is_stepped && failure.code != XPUD__CODE__OK)
        end_oldest_job(queue, &failure);
    else if (ran_count > 0 && ran_count == span->job_count)
        end_span(queue, span, history_convert_times(&times));
    else
        end_partly_run_span(queue, span, ran_count, history_convert_times(&times));
    queue_drop_oldest_span(queue);
    clear_runaway_if_gone(queue);
    return true;
}

static void end_deferred_job(struct worker_queue *queue)
{
    struct deferred_job *deferred = &queue->deferred;
    if (deferred->job.sequence != queue->ended + 1 || !waiting_is_over(queue))
        return;
    if (deferred->failure.code == XPUD__CODE__OK && queue->stopped)
        fail(&deferred->failure, CANCELLED, "not run, because an earlier job of its queue failed");
    signals_fail_counter(queue, &deferred->lost_signal, &deferred->failure);
    end_job(queue, deferred->job,
            deferred->failure.code == XPUD__CODE__OK ? NULL : &deferred->failure);
    if (deferred->failure.code == XPUD__CODE__JOB_TIMEOUT && queue->span_count == 0)
        tell_client_device_is_clear(queue);
    queue_clear_deferred(queue);
}

bool ending_collect_jobs(struct worker_queue *queue, uint64_t now_ns)
{
    uint64_t ended_before = queue->ended;
    signals_end_due(queue);
    while (queue->span_count > 0 && end_oldest_span(queue, now_ns))
        ;
    end_deferred_job(queue);
    if (queue->ended == ended_before)
        return false;
    queue_release_steps(queue);
    queue_announce(queue);
    return true;
}
