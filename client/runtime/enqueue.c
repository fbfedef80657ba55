/* Adds events to a queue, and submits them at once where that is possible. */
#include "client/runtime/aside.h"
#include "client/runtime/dependency.h"
#include "client/runtime/event_state.h"
#include "client/runtime/jobs.h"
#include "client/runtime/queue_thread.h"
#include "client/runtime/retire.h"
#include "client/runtime/submit.h"

/* A program may never wait, so every so many enqueue calls retire the events that have ended. */
#define RETIRE_EVERY 32

/* With more held events than this, an enqueue call helps to submit them before it returns. */
#define MAX_HELD 1024

/*
 * Submits held events until at most MAX_HELD are left. It never waits for one that is not ready,
 * nor behind a counter wait, since those may depend on what the caller does next. The lock is held.
 */
static void shorten_backlog(struct runtime_queue *queue)
{
    while (queue->held_count > MAX_HELD && queue->counter_waiters == 0 &&
           dependencies_first_ready(queue) && !submit_is_running() && !retire_is_running()) {
        if (queue->submitting)
            wakeup_sleep(&queue->changed, wakeup_count(&queue->changed), &queue->lock,
                         XPUD_FOREVER);
        else
            submit_first_held(queue, true);
    }
}

/*
 * Has the event's queue woken whenever a dependency changes, and watches the dependencies that must
 * be retired before the event can be submitted. False if a thread cannot start. No lock is held.
 */
static bool follow_dependencies(struct runtime_event *event)
{
    bool followed = true;
    for (uint32_t i = 0; i < event->dependency_count && followed; i++) {
        struct runtime_dependency *dependency = &event->dependencies[i];
        struct runtime_event *other = dependency->event;
        if (other->queue == event->queue || other->state == RUNTIME_ENDED)
            continue;
        pthread_mutex_lock(event_lock_of(other));
        list_append(&other->dependents, &dependency->node);
        dependency->linked = true;
        if (other->queue && other->state != RUNTIME_ENDED &&
            dependency_must_end_first(other, event->queue))
            followed = queue_thread_watch(other);
        pthread_mutex_unlock(event_lock_of(other));
    }
    return followed;
}

/* The lock is held. */
static void add_event(struct runtime_event *event, struct runtime_command *command, bool aside)
{
    event->command = runtime_command_ref(command);
    event->waits_for_counters = command->wait_count > 0 && !event->skips_waits;
    event->queue->pending_count++;
    if (aside)
        aside_add(runtime_event_ref(event));
    else
        queue_hold_event(runtime_event_ref(event));
}

xpud_status runtime_enqueue_event(struct runtime_event *event, struct runtime_command *command,
                                  bool may_block)
{
    struct runtime_queue *queue = event->queue;
    xpud_status error = runtime_context_loss(queue->context);
    if (error) {
        jobs_fail_signals(command, 0, error);
        return error;
    }
    if (event->profiled)
        event->times.queued_ns = monotonic_ns();
    if (!follow_dependencies(event))
        return XPUD_ERROR_OUT_OF_MEMORY;

    pthread_mutex_lock(&queue->lock);
    bool aside = aside_is_needed(event, command);
    bool at_once = !aside && list_is_empty(&queue->held) && dependencies_allow_submit(event);
    if (!at_once && !queue_thread_start(queue)) {
        pthread_mutex_unlock(&queue->lock);
        return XPUD_ERROR_OUT_OF_MEMORY;
    }
    add_event(event, command, aside);
    if (at_once)
        error = submit_at_once(queue, may_block);
    else if (!aside && queue->held_count == 1)
        wakeup_all(&queue->work);
    if (queue->dormant)
        queue_thread_watch_all(queue);
    shorten_backlog(queue);
    /* Retiring would replace the xpud_last_error() of a refusal. */
    bool retire = !error && ++queue->enqueued % RETIRE_EVERY == 0;
    pthread_mutex_unlock(&queue->lock);
    if (retire)
        retire_ended(queue);
    return error;
}

xpud_status runtime_enqueue(struct runtime_queue *queue, struct runtime_command *command,
                            bool may_block, struct runtime_event **event)
{
    struct runtime_event *made = runtime_event_new(queue);
    xpud_status error =
        made ? runtime_enqueue_event(made, command, may_block) : XPUD_ERROR_OUT_OF_MEMORY;
    if (event && !error)
        *event = made;
    else
        runtime_event_unref(made);
    return error;
}
