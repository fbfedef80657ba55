#include "daemon/worker/engine/signals.h"

static const struct job_times unmeasured;

/* ---- Taking ---- */

/*
 * Whether a wait comes straight after a pending signal that satisfies it. It would look at the
 * counter just as that is set, so it need not hold back the jobs behind it.
 */
static bool follows_its_signal(struct worker_queue *queue, const struct counter_use *wait,
                               uint64_t sequence)
{
    for (size_t i = queue->signal_count; i-- > 0;) {
        const struct pending_signal *signal = queue_signal_at(queue, i);
        if (signal->sequence != --sequence)
            return false;
        if (signal->use.counter == wait->counter)
            return signal->use.value >= wait->value;
    }
    return false;
}

bool signals_take(struct worker_queue *queue, const Xpud__Job *message, uint64_t sequence)
{
    if (!job_names_counter_set(message) || queue_is_cancelling(queue))
        return false;
    bool is_wait = message->body_case == XPUD__JOB__BODY_WAIT_COUNTER;
    struct failure ignored; /* the job is checked again when it is deferred */
    struct pending_signal signal = {.sequence = sequence, .end_cursor = queue->jobs.cursor};
    if (!grants_use_counter(&queue->context->grants,
                            is_wait ? message->wait_counter : message->signal, &signal.use,
                            &ignored))
        return false;
    bool is_pending = !is_wait || follows_its_signal(queue, &signal.use, signal.sequence);
    if (is_wait)
        counter_use_release(&signal.use);
    if (is_pending)
        *queue_signal_at(queue, queue->signal_count++) = signal;
    return is_pending;
}

void signals_drop_after(struct worker_queue *queue, uint64_t sequence)
{
    while (queue->signal_count > 0 &&
           queue_signal_at(queue, queue->signal_count - 1)->sequence > sequence)
        counter_use_release(&queue_signal_at(queue, --queue->signal_count)->use);
}

/* ---- Ending ---- */

/* Queues of this worker that wait for the counter need not wait for the doorbell's thread. */
static void wake_counter_waiters(struct worker_queue *queue, const struct counter_use *signal)
{
    queue_wake_counter_waiters(queue->set);
    doorbell_ring(signal->set->memory.doorbell);
}

void signals_fail_counter(struct worker_queue *queue, const struct counter_use *signal,
                          const struct failure *why)
{
    if (signal->counter && counter_fail(signal->counter, why->code, why->fault))
        wake_counter_waiters(queue, signal);
}

static void set_counter(struct worker_queue *queue, const struct pending_signal *signal)
{
    struct job_times times = queue->last_times;
    if (!times.measured)
        times = (struct job_times){.started_ns = (int64_t)unix_ns()};
    /* The counter may be reset at once, so the next worker must not repeat the signal. */
    queue_forbid_repeating(queue, signal->sequence);
    if (counter_set(signal->use.counter, signal->use.value, times.started_ns,
                    times.started_ns + (int64_t)times.duration_ns))
        wake_counter_waiters(queue, &signal->use);
}

/* Whoever sees a signal end finds its counter set. */
void signals_end_due(struct worker_queue *queue)
{
    while (queue->signal_count > 0 && queue_signal_at(queue, 0)->sequence == queue->ended + 1) {
        struct pending_signal *signal = queue_signal_at(queue, 0);
        struct failure cancelled;
        if (queue->stopped) {
            fail(&cancelled, CANCELLED, "not run, because an earlier job of its queue failed");
            signals_fail_counter(queue, &signal->use, &cancelled);
        } else if (signal->use.counter) {
            set_counter(queue, signal);
        } else {
            queue->last_times = unmeasured;
        }
        queue_end_jobs(queue, 1, signal->end_cursor, &unmeasured,
                       queue->stopped ? &cancelled : NULL);
        counter_use_release(&signal->use);
        queue->first_signal = (queue->first_signal + 1) % QUEUE_PENDING_SIGNALS;
        queue->signal_count--;
    }
}
