#include "client/runtime/submit.h"

#include "client/runtime/dependency.h"
#include "client/runtime/jobs.h"
#include "client/runtime/queue_thread.h"

/*
 * libxpud keeps the times of only the last 4096 jobs. With more jobs than this in flight, among
 * them a profiled event's, the queue's thread retires them as they end.
 */
#define UNWATCHED_JOBS 1024

/* One try at submitting an event. */
struct submit_attempt {
    struct submission submission;
    bool may_block;
    bool can_refuse; /* the enqueue call has not returned yet */
    bool inherited;
    xpud_status error;
    bool refused;
};

static _Thread_local bool is_submitting;

bool submit_is_running(void)
{
    return is_submitting;
}

bool submit_is_possible(const struct runtime_queue *queue)
{
    return !queue->submitting && dependencies_first_ready(queue);
}

/* ---- Without the queue's lock ---- */

/* Returns why the event must fail without reaching the device, if it must. */
static xpud_status check_event(struct submit_attempt *attempt)
{
    struct submission *submission = &attempt->submission;
    struct runtime_queue *queue = submission->event->queue;
    if (attempt->inherited)
        return XPUD_ERROR_DISCONNECTED;
    if (dependencies_have_failed(submission->event))
        return RUNTIME_ERROR_DEPENDENCY;
    xpud_status status = runtime_context_loss(queue->context);
    if (status || submission->backing)
        return status;
    status = xpud_queue_open(queue->device, &queue->options, &submission->backing);
    if (status)
        context_report_failure(queue->context, status);
    return status;
}

/* Whether a submission failed because the xpud queue had stopped. */
static bool is_interruption(xpud_status status)
{
    return status == XPUD_ERROR_CANCELLED || status == XPUD_ERROR_DEVICE_FAULT ||
           status == XPUD_ERROR_JOB_TIMEOUT;
}

static void lose_context(const struct runtime_event *event, xpud_status error)
{
    struct runtime_command *command = event->command;
    if (command->loses_context && !runtime_context_loss(event->context))
        command->loses_context(command, error);
    runtime_context_lose(event->context, error);
}

/* False if it would block, and may not. */
static bool try_submit(struct submit_attempt *attempt)
{
    struct submission *submission = &attempt->submission;
    struct runtime_event *event = submission->event;
    if (event->profiled)
        event->times.submitted_ns = monotonic_ns();
    xpud_status error = check_event(attempt);
    bool interrupted = false;
    if (!error) {
        jobs_prepare(submission);
        if (!attempt->may_block && jobs_would_block(submission)) {
            jobs_postpone(submission);
            return false;
        }
        error = jobs_submit(submission);
        interrupted = is_interruption(error);
    }
    if (event->profiled)
        event->returned_ns = monotonic_ns();

    attempt->error = error;
    bool is_own_error = error && error != RUNTIME_ERROR_DEPENDENCY;
    attempt->refused = is_own_error && attempt->can_refuse && !interrupted;
    if (is_own_error && !attempt->refused)
        lose_context(event, error);
    if (error && !attempt->inherited && (!attempt->refused || runtime_context_loss(event->context)))
        jobs_fail_signals(event->command, submission->signalled, error);
    return true;
}

/* ---- With the queue's lock held ---- */

static void put_in_flight(struct runtime_event *event, xpud_event job, xpud_status error)
{
    struct runtime_queue *queue = event->queue;
    if (error)
        event->error = error;
    event->owns_job = job.queue != NULL;
    if (event->owns_job)
        queue->last_job = job;
    if (event->device_waits)
        queue->last_dependent = job;
    event->job = queue->last_job;
    list_remove(&event->node);
    queue->held_count--;
    list_append(&queue->in_flight, &event->node);
    queue_set_event_state(event, RUNTIME_SUBMITTED);
    queue_mark_first_running(queue);

    if (event->profiled)
        queue->profiled_serial = event->serial;
    const struct runtime_event *oldest = queue_first_of(&queue->in_flight);
    if (oldest->serial <= queue->profiled_serial &&
        event->job.sequence > oldest->job.sequence + UNWATCHED_JOBS)
        queue_thread_watch(event);
    if (event->serial <= queue->watched_serial)
        wakeup_all(&queue->work);
}

static bool attempt_first_held(struct runtime_queue *queue, struct submit_attempt *attempt)
{
    struct submission *submission = &attempt->submission;
    *submission = (struct submission){.event = queue_first_of(&queue->held),
                                      .backing = queue->backing,
                                      .earlier_job = queue->last_job,
                                      .last_wait = queue->last_wait,
                                      .last_dependent = queue->last_dependent};
    attempt->inherited = queue->inherited;
    bool was_submitting = is_submitting;
    queue->submitting = is_submitting = true;
    pthread_mutex_unlock(&queue->lock);
    bool submitted = try_submit(attempt);
    pthread_mutex_lock(&queue->lock);
    queue->submitting = false;
    is_submitting = was_submitting;

    queue->backing = submission->backing;
    queue->last_wait = submission->last_wait;
    if (submitted)
        put_in_flight(submission->event, submission->last_job, attempt->error);
    wakeup_all(&queue->changed);
    if (!list_is_empty(&queue->held))
        wakeup_all(&queue->work);
    return submitted;
}

bool submit_first_held(struct runtime_queue *queue, bool may_block)
{
    return attempt_first_held(queue, &(struct submit_attempt){.may_block = may_block});
}

xpud_status submit_at_once(struct runtime_queue *queue, bool may_block)
{
    struct submit_attempt attempt = {.may_block = may_block, .can_refuse = true};
    if (attempt_first_held(queue, &attempt))
        return attempt.refused ? attempt.error : XPUD_OK;
    if (queue_thread_start(queue))
        return XPUD_OK;
    put_in_flight(attempt.submission.event, (xpud_event){0}, XPUD_ERROR_OUT_OF_MEMORY);
    return XPUD_ERROR_OUT_OF_MEMORY;
}
