/* Waits for events, queues and contexts, or leaves the waiting to the queues' threads. */
#include "client/runtime/aside.h"
#include "client/runtime/dependency.h"
#include "client/runtime/event_state.h"
#include "client/runtime/jobs.h"
#include "client/runtime/queue_thread.h"
#include "client/runtime/retire.h"
#include "client/runtime/submit.h"

/* False in a callback from inside submitting or retiring, where a wait would wait for itself. */
static bool can_wait(void)
{
    return !submit_is_running() && !retire_is_running();
}

/* ---- Events ---- */

static uint64_t time_left(uint64_t started_ns, uint64_t timeout_ns)
{
    if (timeout_ns == 0 || timeout_ns == XPUD_FOREVER)
        return timeout_ns;
    uint64_t passed_ns = monotonic_ns() - started_ns;
    return timeout_ns - MIN(passed_ns, timeout_ns);
}

/*
 * Brings the event nearer to its end, or sleeps until another thread may have. A submission may
 * take any time, so only a wait without a timeout helps with it. The event's lock is held.
 */
static void advance_event(struct runtime_event *event, uint64_t timeout_ns)
{
    struct runtime_queue *queue = event->queue;
    struct wakeup *changed = queue ? &queue->changed : &event->context->changed;
    unsigned seen = wakeup_count(changed);
    if (queue && queue->inherited)
        aside_bring_back_all(queue);
    if (queue && event->state != RUNTIME_HELD)
        retire_after_waiting(event, timeout_ns);
    else if (queue && (timeout_ns == XPUD_FOREVER || queue->inherited) && submit_is_possible(queue))
        submit_first_held(queue, true);
    else if (timeout_ns > 0)
        wakeup_sleep(changed, seen, event_lock_of(event), timeout_ns);
}

xpud_status runtime_event_wait(struct runtime_event *event, uint64_t timeout_ns)
{
    if (event->state == RUNTIME_ENDED)
        return event->error;
    if (timeout_ns == 0 && event->queue && event->state == RUNTIME_HELD)
        retire_ended(event->queue); /* so that a loss ahead of the event is noticed */
    uint64_t started_ns = monotonic_ns();
    pthread_mutex_lock(event_lock_of(event));
    for (uint64_t left_ns = XPUD_FOREVER; left_ns > 0 && event->state != RUNTIME_ENDED;) {
        left_ns = time_left(started_ns, timeout_ns);
        advance_event(event, left_ns);
    }
    pthread_mutex_unlock(event_lock_of(event));
    return event->state == RUNTIME_ENDED ? event->error : XPUD_ERROR_NOT_READY;
}

/* ---- Queues ---- */

/* Returns a reference to the first event aside, up to `serial`, or else to the last pending one. */
static struct runtime_event *next_to_wait_for(struct runtime_queue *queue, uint64_t serial,
                                              bool *is_last)
{
    pthread_mutex_lock(&queue->lock);
    struct runtime_event *first = queue_first_of(&queue->aside);
    *is_last = !first || first->serial > serial;
    struct runtime_event *event = runtime_event_ref(*is_last ? queue_last_pending(queue) : first);
    pthread_mutex_unlock(&queue->lock);
    return event;
}

xpud_status runtime_queue_wait(struct runtime_queue *queue, uint64_t timeout_ns)
{
    uint64_t serial = queue->context->last_serial;
    for (bool is_last = false; !is_last;) {
        struct runtime_event *event = next_to_wait_for(queue, serial, &is_last);
        bool ended = !event || runtime_event_wait(event, timeout_ns) != XPUD_ERROR_NOT_READY;
        runtime_event_unref(event);
        if (!ended)
            return XPUD_ERROR_NOT_READY;
    }
    return runtime_context_poll(queue->context);
}

void runtime_queue_set_dormant(struct runtime_queue *queue, bool dormant)
{
    if (dormant)
        retire_ended(queue);
    pthread_mutex_lock(&queue->lock);
    queue->dormant = dormant;
    if (dormant)
        queue_thread_watch_all(queue);
    queue_pin(queue);
    pthread_mutex_unlock(&queue->lock);
    queue_unpin(queue);
}

void runtime_queue_close(struct runtime_queue *queue)
{
    if (queue)
        runtime_queue_set_dormant(queue, true);
    queue_unref(queue);
}

/* ---- Contexts ---- */

xpud_status runtime_context_poll(struct runtime_context *context)
{
    for (struct runtime_queue *queue = NULL;
         can_wait() && (queue = queue_next_busy(context, queue));)
        retire_ended(queue);
    return runtime_context_loss(context);
}

void runtime_context_watch(struct runtime_context *context)
{
    for (struct runtime_queue *queue = NULL; (queue = queue_next_busy(context, queue));) {
        pthread_mutex_lock(&queue->lock);
        queue_thread_watch_all(queue);
        pthread_mutex_unlock(&queue->lock);
    }
}

void runtime_context_cancel_waits(struct runtime_context *context)
{
    for (struct runtime_queue *queue = NULL; (queue = queue_next_busy(context, queue));) {
        retire_ended(queue);
        pthread_mutex_lock(&queue->lock);
        if (queue->counter_waiters > 0)
            runtime_context_lose(context, XPUD_ERROR_CANCELLED);
        pthread_mutex_unlock(&queue->lock);
    }
}

/* Returns a reference to the queue's first event, up to `serial`, unless the program holds it up.
 */
static struct runtime_event *find_unblocked_event(struct runtime_queue *queue, uint64_t serial)
{
    pthread_mutex_lock(&queue->lock);
    struct runtime_event *first = queue_first_of(&queue->in_flight);
    if (!first)
        first = dependencies_first_ready(queue);
    if (!first || first->serial > serial) {
        pthread_mutex_unlock(&queue->lock);
        return NULL;
    }
    runtime_event_ref(first);
    struct runtime_command *command = runtime_command_ref(first->command);
    pthread_mutex_unlock(&queue->lock);
    bool is_unblocked = jobs_counters_are_reached(command);
    runtime_command_unref(command);
    if (is_unblocked)
        return first;
    runtime_event_unref(first);
    return NULL;
}

/* One queue's events may unblock another's, so this goes round until it finds nothing. */
void runtime_context_drain(struct runtime_context *context)
{
    uint64_t serial = context->last_serial;
    for (bool waited = can_wait(); waited;) {
        waited = false;
        for (struct runtime_queue *queue = NULL; (queue = queue_next_busy(context, queue));) {
            retire_ended(queue);
            for (struct runtime_event *event; (event = find_unblocked_event(queue, serial));) {
                runtime_event_wait(event, XPUD_FOREVER);
                runtime_event_unref(event);
                waited = true;
            }
        }
    }
}
