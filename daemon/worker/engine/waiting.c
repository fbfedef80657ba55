#include "daemon/worker/engine/waiting.h"

static struct worker_queue *find_awaited_queue(const struct worker_queue *queue)
{
    return map_find(&queue->context->queues, queue->deferred.wait.queue);
}

/* How a wait that has begun stands. */
static enum job_outcome check_wait(const struct worker_queue *queue)
{
    const struct job_wait *wait = &queue->deferred.wait;
    if (wait->kind == WAIT_FOR_QUEUE)
        return context_job_outcome(queue->context, wait->queue, wait->sequence);
    enum counter_outcome outcome = counter_wait_check(&wait->progress, NULL);
    if (outcome == COUNTER_PENDING)
        return JOB_PENDING;
    return outcome == COUNTER_REACHED ? JOB_SUCCEEDED : JOB_FAILED;
}

/* Whether the queue has reached a wait, and that is not over yet. */
static bool is_waiting(const struct worker_queue *queue)
{
    return queue->deferred.wait.begun && !queue_is_cancelling(queue) &&
           check_wait(queue) == JOB_PENDING;
}

/* Whether the queue waits for a counter set, by itself or through the queues that it waits for. */
static bool is_stalled(const struct worker_queue *queue)
{
    /* A client can make its queues wait for each other in a circle. */
    for (size_t left = queue->context->queues.count; left > 0 && is_waiting(queue); left--) {
        if (queue->deferred.wait.kind != WAIT_FOR_QUEUE)
            return queue->deferred.wait.kind == WAIT_FOR_COUNTER;
        queue = find_awaited_queue(queue);
    }
    return false;
}

/* The question is read first, so the answer takes in all that the client did before it asked. */
static void answer_if_stalled(const struct worker_queue *queue)
{
    struct queue_ring *memory = queue->ring_memory;
    uint64_t question = atomic_load(&memory->stall_question);
    if (question != atomic_load(&memory->stall_answer) && is_stalled(queue))
        atomic_store(&memory->stall_answer, question);
}

/* ---- Closing a queue that waits ---- */

static bool client_is_closing(const struct worker_queue *queue)
{
    return atomic_load(&queue->ring_memory->closing) != 0;
}

/*
 * Whether a queue that is being closed should give its wait up. The jobs that the context's other
 * queues had when the closing began may still signal the counter, so they run first, up to their
 * own waits. Later jobs do not count, or a queue that is kept busy would delay the closing for
 * ever.
 */
static bool closing_ends_wait(struct worker_queue *queue)
{
    const struct map *queues = &queue->context->queues;
    bool may_be_signalled = false;
    for (size_t i = 0; i < queues->count; i++) {
        struct worker_queue *other = queues->entries[i].value;
        if (!queue->closing_noticed)
            other->cursor_at_closing = ring_end(&other->jobs);
        may_be_signalled |= other->ended_cursor < other->cursor_at_closing && !is_waiting(other);
    }
    queue->closing_noticed = true;
    return !may_be_signalled && is_stalled(queue);
}

/* ---- Looking at a wait ---- */

/* A wait that an earlier worker began goes on, so it misses no pulse that came in between. */
static void begin_counter_wait(struct worker_queue *queue)
{
    struct job_wait *wait = &queue->deferred.wait;
    struct queue_state *state = queue->state;
    wait->progress = counter_wait_begin(wait->counter.counter, wait->counter.value);
    if (atomic_load(&state->wait_sequence) == queue->deferred.job.sequence)
        wait->progress.resets = atomic_load(&state->wait_resets);
    atomic_store_explicit(&state->wait_resets, wait->progress.resets, memory_order_relaxed);
    atomic_store_explicit(&state->wait_sequence, queue->deferred.job.sequence,
                          memory_order_release);
}

bool waiting_is_over(struct worker_queue *queue)
{
    static const char *const subjects[] = {
        [WAIT_FOR_QUEUE] = "the job that this queue waited for",
        [WAIT_FOR_COUNTER] = "the signal that this queue waited for",
        [WAIT_FOR_HOST] = "a host task, or a job that this queue waited for,",
    };
    struct job_wait *wait = &queue->deferred.wait;
    if (wait->kind == WAIT_NONE)
        return true;
    if (!wait->begun && wait->kind != WAIT_FOR_QUEUE)
        begin_counter_wait(queue);
    wait->begun = true;

    enum job_outcome outcome = check_wait(queue);
    if (outcome == JOB_SUCCEEDED)
        return true;
    if (outcome == JOB_FAILED || queue_is_cancelling(queue)) {
        fail(&queue->deferred.failure, CANCELLED, "%s did not succeed", subjects[wait->kind]);
        return true;
    }
    answer_if_stalled(queue);
    if (!client_is_closing(queue) || !closing_ends_wait(queue))
        return false;
    fail(&queue->deferred.failure, CANCELLED, "the queue was closed while it waited for a counter");
    return true;
}

void waiting_try_park(struct worker_queue *queue)
{
    const struct job_wait *wait = &queue->deferred.wait;
    /* What ends the wait of a closing queue activates nothing, so such a queue is polled. */
    if (!is_waiting(queue) || (wait->kind != WAIT_FOR_HOST && client_is_closing(queue)) ||
        !queue_can_move(queue))
        return;
    if (wait->kind == WAIT_FOR_QUEUE)
        queue_park(queue, &find_awaited_queue(queue)->waiters);
    else if (counter_wait_request_notice(&wait->progress))
        queue_park(queue, &queue->set->counter_waiters);
}
