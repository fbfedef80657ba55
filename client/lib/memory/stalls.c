#include "client/lib/memory/stalls.h"

/* Asking wakes the worker, and most waits are over sooner than this. */
#define LOOK_INTERVAL_NS NS_PER_MS

void stalls_reset(struct stall_watch *watch)
{
    *watch = (struct stall_watch){.question = watch->question, .progress = UINT64_MAX};
}

/* Tells whether the queue has answered the question, and asks again if it has not. */
static bool has_answered(xpud_queue *queue, uint64_t question)
{
    struct ring_connection *ring = queue_get_ring(queue);
    bool answered = atomic_load(&ring->memory->stall_answer) == question;
    if (!answered && queue->last_barrier > completion_count(ring->page))
        ring_connection_ask_if_stalled(ring, question);
    ring_connection_unref(ring);
    return answered;
}

static bool all_are_stalled_or_done(struct list *queues, uint64_t question)
{
    bool all = true;
    list_for_each (queue, queues, xpud_queue, retire.node) {
        queue->retire.is_stalled = !queue_is_done_with(queue, queue->retire.last_job);
        if (queue->retire.is_stalled)
            all &= has_answered(queue, question);
    }
    return all;
}

static uint64_t count_progress(struct list *queues)
{
    uint64_t progress = 0;
    list_for_each (queue, queues, xpud_queue, retire.node) {
        struct ring_connection *ring = queue_get_ring(queue);
        progress += MIN(completion_count(ring->page), queue->retire.last_job);
        ring_connection_unref(ring);
    }
    return progress;
}

/* Takes a new question if any job has ended since the last, as that may have ended a stall. */
static bool renew_question(struct stall_watch *watch, struct list *queues)
{
    uint64_t progress = count_progress(queues);
    if (progress == watch->progress)
        return false;
    watch->progress = progress;
    watch->question++;
    watch->is_answered = false;
    return true;
}

/* A queue that goes from one stall to the next must still give up what it has left behind. */
static void note_passed_jobs(xpud_queue *queue, uint64_t sealed_tick)
{
    struct queue_retire_state *state = &queue->retire;
    if (!queue_is_done_with(queue, state->next_job))
        return;
    state->passed_tick = state->next_tick;
    state->next_tick = sealed_tick;
    state->next_job = state->last_job;
}

bool stalls_confirm(struct stall_watch *watch, struct list *queues, uint64_t sealed_tick)
{
    uint64_t now_ns = monotonic_ns();
    if (now_ns < watch->next_look_ns)
        return false;
    bool is_first_look = watch->next_look_ns == 0;
    watch->next_look_ns = now_ns + LOOK_INTERVAL_NS;
    if (is_first_look)
        return false;
    renew_question(watch, queues);
    if (watch->is_answered || !all_are_stalled_or_done(queues, watch->question) ||
        renew_question(watch, queues))
        return false;
    watch->is_answered = true;
    list_for_each (queue, queues, xpud_queue, retire.node) {
        queue->retire.is_stalled &= !queue_is_done_with(queue, queue->retire.last_user);
        note_passed_jobs(queue, sealed_tick);
    }
    return true;
}

bool stalls_allow_release(const struct lifetime *lifetime, void *queues)
{
    list_for_each (queue, (struct list *)queues, xpud_queue, retire.node) {
        const struct queue_retire_state *state = &queue->retire;
        if (state->is_stalled && lifetime->made_tick <= queue->submitted_at_tick &&
            lifetime->freed_tick > state->passed_tick)
            return false;
    }
    return true;
}
