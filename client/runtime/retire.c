#include "client/runtime/retire.h"

#include "client/runtime/dependency.h"
#include "client/runtime/output.h"
#include "client/runtime/profiling.h"

/*
 * A long wait retires so many jobs at a time while the device runs the later ones, so that little
 * is left to do once the last has ended.
 */
#define JOBS_PER_WAIT 256

/* The events that one call of retire_ended has found to have ended. */
struct retire_batch {
    struct runtime_event *last;
    uint64_t clock_offset_ns; /* for profiling_set_times */
    bool reported;            /* a failure has been passed to the driver */
};

/* A failure is reported while retiring. The program may then ask about events, and retire again. */
static _Thread_local bool retiring;

bool retire_is_running(void)
{
    return retiring;
}

static void note_failed_job(struct runtime_event *event, xpud_status status,
                            struct retire_batch *batch)
{
    runtime_context_lose(event->context, status);
    /* One fault ends many jobs, so report only the first. */
    if (status != XPUD_ERROR_CANCELLED && event->owns_job && !batch->reported) {
        batch->reported = true;
        context_report_failure(event->context, status);
    }
    pthread_mutex_lock(&event->queue->lock);
    if (!event->error)
        event->error = status;
    pthread_mutex_unlock(&event->queue->lock);
}

/* Settles the event's outcome and adds it to the batch. False if its job has not ended. */
static bool settle_if_ended(struct runtime_event *event, struct retire_batch *batch)
{
    xpud_status status = event->job.queue ? xpud_event_test(event->job) : XPUD_OK;
    if (status == XPUD_ERROR_NOT_READY && event->behind_counter &&
        runtime_context_loss(event->context))
        status = XPUD_ERROR_CANCELLED;
    if (status == XPUD_ERROR_NOT_READY)
        return false;
    if (status)
        note_failed_job(event, status, batch);
    if (event->profiled && !event->error)
        profiling_set_times(event, &batch->clock_offset_ns);
    if (event->command->ended)
        event->command->ended(event->command);
    batch->last = event;
    return true;
}

/* Lets other threads see that the event has ended. The queue's lock is held. */
static void publish_end(struct runtime_event *event)
{
    struct runtime_queue *queue = event->queue;
    if (!event->error && dependencies_have_failed(event))
        event->error = RUNTIME_ERROR_DEPENDENCY;
    if (event->job.sequence == queue->last_job.sequence)
        queue->last_job = (xpud_event){0};
    queue->counter_waiters -= event->waits_for_counters;
    queue->pending_count--;
    queue_set_event_state(event, RUNTIME_ENDED);
}

/* Moves the events up to `last` into `ended`. The queue's lock is held. */
static void publish_up_to(struct runtime_event *last, struct list *ended)
{
    struct runtime_queue *queue = last->queue;
    for (struct runtime_event *event = NULL; event != last;) {
        event = CONTAINER_OF(list_shift(&queue->in_flight), struct runtime_event, node);
        list_append(ended, &event->node);
        publish_end(event);
    }
    queue_mark_first_running(queue);
    wakeup_all(&queue->changed);
}

/*
 * Output is written even if no event has ended: a program may have seen a command's signal before
 * the signal's job, or its submission, is over.
 */
static void move_ended_events(struct runtime_queue *queue, struct list *ended)
{
    struct retire_batch batch = {0};
    pthread_mutex_lock(&queue->retire_lock);
    pthread_mutex_lock(&queue->lock);
    struct list *node = queue->in_flight.next;
    const struct list *last = queue->in_flight.previous;
    pthread_mutex_unlock(&queue->lock);
    /* Other threads only append, so the links up to `last` stay as they are. */
    while (node != &queue->in_flight &&
           settle_if_ended(CONTAINER_OF(node, struct runtime_event, node), &batch) && node != last)
        node = node->next;
    pthread_mutex_lock(&queue->lock);
    xpud_queue *backing = queue->backing;
    pthread_mutex_unlock(&queue->lock);
    if (backing && queue->options.keep_output)
        output_print(backing);
    if (batch.last) {
        pthread_mutex_lock(&queue->lock);
        publish_up_to(batch.last, ended);
        pthread_mutex_unlock(&queue->lock);
    }
    pthread_mutex_unlock(&queue->retire_lock);
}

/* The caller has pinned the queue's backing, and this unpins it. */
static void retire_and_unpin(struct runtime_queue *queue)
{
    struct list ended;
    list_init(&ended);
    if (!retiring) {
        retiring = true;
        move_ended_events(queue, &ended);
        retiring = false;
    }
    queue_unpin(queue);
    while (!list_is_empty(&ended)) {
        struct runtime_event *event = CONTAINER_OF(list_shift(&ended), struct runtime_event, node);
        runtime_command_unref(event->command);
        dependencies_drop(event);
        runtime_event_unref(event);
    }
}

void retire_ended(struct runtime_queue *queue)
{
    if (queue->pending_count == 0)
        return;
    pthread_mutex_lock(&queue->lock);
    queue_pin(queue);
    pthread_mutex_unlock(&queue->lock);
    retire_and_unpin(queue);
}

void retire_after_waiting(const struct runtime_event *event, uint64_t timeout_ns)
{
    struct runtime_queue *queue = event->queue;
    xpud_event first = queue_first_of(&queue->in_flight)->job;
    xpud_event job = event->job.queue ? event->job : first;
    job.sequence = MIN(job.sequence, first.sequence + JOBS_PER_WAIT);
    if (event->behind_counter)
        timeout_ns = MIN(timeout_ns, LOSS_CHECK_NS);
    queue_pin(queue);
    pthread_mutex_unlock(&queue->lock);
    if (job.queue && timeout_ns > 0)
        xpud_event_wait(job, timeout_ns);
    retire_and_unpin(queue);
    pthread_mutex_lock(&queue->lock);
}
