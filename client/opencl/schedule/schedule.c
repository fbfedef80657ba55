#include "client/opencl/schedule/schedule.h"

#include "client/opencl/context/context.h"
#include "client/opencl/schedule/queue_list.h"
#include "client/opencl/schedule/queue_thread.h"
#include "client/opencl/schedule/retire.h"

/* For a program that never waits, every so many enqueue calls retire what has ended. */
#define RETIRE_EVERY 32

/* libxpud keeps the times of 4096 jobs, so a longer backlog is retired as it ends. */
#define UNWATCHED_JOBS 1024

/* A program that enqueues faster than that many held commands can be submitted is made to wait. */
#define MAX_HELD 1024

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static uint64_t last_ticket;

/* This thread is giving a command to the device, which may call the program. */
static _Thread_local bool is_submitting;

void schedule_lock(void)
{
    pthread_mutex_lock(&lock);
}

void schedule_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

/* ---- In this part the lock is held. Functions that submit or wait give it up meanwhile. ---- */

void schedule_restart_after_fork(void)
{
    pthread_cond_init(&changed, NULL);
}

uint64_t schedule_last_ticket(void)
{
    return last_ticket;
}

void schedule_sleep(cl_command_queue queue)
{
    /* Held commands may wait for any event. */
    pthread_cond_wait(list_is_empty(&queue->held) ? &queue->wake : &changed, &lock);
}

void schedule_announce(void)
{
    pthread_cond_broadcast(&changed);
}

void schedule_wake(cl_command_queue queue)
{
    pthread_cond_signal(&queue->wake);
    schedule_announce();
}

void schedule_set_status(cl_event event, cl_int status)
{
    cl_command_queue queue = event->queue;
    event_set_status(event, status, &queue->due_callbacks);
    if (!list_is_empty(&queue->due_callbacks))
        schedule_wake(queue);
}

void schedule_note_running(cl_command_queue queue)
{
    cl_event first = event_first_of(&queue->in_flight);
    if (first && first->status == CL_SUBMITTED && !first->error && !first->command->joined)
        schedule_set_status(first, CL_RUNNING);
}

bool schedule_watch(cl_event event)
{
    cl_command_queue queue = event->queue;
    if (!queue_thread_start(queue))
        return false;
    if (queue->watched_ticket < event->ticket) {
        queue->watched_ticket = event->ticket;
        schedule_wake(queue);
    }
    return true;
}

static bool is_on_other_device(cl_event event, cl_command_queue queue)
{
    return event->queue && event->queue->device_index != queue->device_index;
}

static bool has_failed_dependency(const struct command *command)
{
    for (cl_uint i = 0; i < command->wait_count; i++) {
        if (command->waits[i]->error)
            return true;
    }
    return false;
}

/* A device can wait by itself for a job of its own, but for nothing else. */
static bool is_ready(const struct command *command, cl_command_queue queue)
{
    for (cl_uint i = 0; i < command->wait_count && !queue->inherited; i++) {
        cl_event other = command->waits[i];
        if (other->status != CL_COMPLETE &&
            (!other->queue || other->status == CL_QUEUED || is_on_other_device(other, queue)))
            return has_failed_dependency(command);
    }
    return true;
}

cl_event schedule_next_ready(cl_command_queue queue)
{
    cl_event first = event_first_of(&queue->held);
    return first && is_ready(first->command, queue) ? first : NULL;
}

bool schedule_can_submit(cl_command_queue queue)
{
    return !queue->submitting && schedule_next_ready(queue);
}

static void put_in_flight(cl_event event, xpud_event job)
{
    cl_command_queue queue = event->queue;
    event->owns_job = job.queue != NULL;
    if (event->owns_job)
        queue->last_job = job;
    event->job = queue->last_job;
    list_remove(&event->node);
    queue->held_count--;
    list_append(&queue->in_flight, &event->node);
    if (!event->error)
        schedule_set_status(event, CL_SUBMITTED);
    else
        event->status = CL_SUBMITTED; /* its callbacks are to hear of the failure */
    schedule_note_running(queue);

    uint64_t oldest = event_first_of(&queue->in_flight)->job.sequence;
    if (event->profiled && event->job.sequence > oldest + UNWATCHED_JOBS)
        schedule_watch(event);
    else if (event->ticket <= queue->watched_ticket)
        schedule_wake(queue);
    schedule_announce();
}

static cl_int submit_unlocked(cl_event event, xpud_event *job)
{
    cl_command_queue queue = event->queue;
    bool was_submitting = is_submitting;
    queue->submitting = is_submitting = true;
    schedule_unlock();
    if (event->profiled)
        event->times.submitted_ns = monotonic_ns();
    cl_int error = command_submit(event->command, queue, job);
    if (event->profiled)
        event->command->returned_ns = monotonic_ns();
    schedule_lock();
    queue->submitting = false;
    is_submitting = was_submitting;
    return error;
}

cl_int schedule_submit_first(cl_command_queue queue, bool can_refuse)
{
    cl_event event = event_first_of(&queue->held);
    struct command *command = event->command;
    xpud_event job = {0};
    cl_int error;
    if (queue->inherited)
        error = CL_OUT_OF_RESOURCES;
    else if (has_failed_dependency(command))
        error = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    else if (queue->context->lost)
        error = CL_OUT_OF_RESOURCES;
    else
        error = submit_unlocked(event, &job);
    event->error = error;
    command->refused = can_refuse && error && !command->interrupted &&
                       error != CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    if (error && !command->refused && error != CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
        queue->context->lost = true;
    put_in_flight(event, job);
    return command->refused ? error : CL_SUCCESS;
}

void schedule_wait_and_retire(cl_event event)
{
    cl_command_queue queue = event->queue;
    xpud_event job = event->job;
    if (!job.queue)
        job = event_first_of(&queue->in_flight)->job;
    schedule_unlock();
    if (job.queue)
        xpud_event_wait(job, XPUD_FOREVER);
    retire_ended(queue);
    schedule_lock();
}

/* Starts the threads that a held command relies on. */
static bool arrange_for_later(const struct command *command, cl_command_queue queue)
{
    for (cl_uint i = 0; i < command->wait_count; i++) {
        cl_event other = command->waits[i];
        if (other->status > CL_COMPLETE && is_on_other_device(other, queue) &&
            !schedule_watch(other))
            return false;
    }
    return queue_thread_start(queue);
}

/* It never waits for a command that is not ready, which may depend on the caller. */
static void shorten_backlog(cl_command_queue queue)
{
    while (queue->held_count > MAX_HELD && schedule_next_ready(queue) && schedule_can_wait()) {
        if (queue->submitting)
            pthread_cond_wait(&changed, &lock);
        else
            schedule_submit_first(queue, false);
    }
}

/* ---- Taking the lock ---- */

cl_int schedule_enqueue(cl_event event, struct command *command, bool may_block)
{
    cl_command_queue queue = event->queue;
    schedule_lock();
    bool at_once =
        list_is_empty(&queue->held) && (may_block || !command->blocks) && is_ready(command, queue);
    if (!at_once && !arrange_for_later(command, queue)) {
        schedule_unlock();
        command_free(command);
        return CL_OUT_OF_HOST_MEMORY;
    }
    event->command = command;
    event->ticket = ++last_ticket;
    list_append(&queue->held, &event->node);
    queue->held_count++;
    object_ref(event);
    cl_int error = CL_SUCCESS;
    if (at_once)
        error = schedule_submit_first(queue, true);
    else
        schedule_wake(queue);
    shorten_backlog(queue);
    bool retire = ++queue->enqueued % RETIRE_EVERY == 0 || error;
    schedule_unlock();
    if (retire)
        retire_ended(queue);
    return error;
}

void schedule_wait(cl_event event)
{
    cl_command_queue queue = event->queue;
    schedule_lock();
    while (event->status > CL_COMPLETE) {
        if (queue && event->status != CL_QUEUED)
            schedule_wait_and_retire(event);
        else if (queue && schedule_can_submit(queue))
            schedule_submit_first(queue, false);
        else
            pthread_cond_wait(&changed, &lock);
    }
    schedule_unlock();
}

cl_int schedule_finish(cl_command_queue queue)
{
    schedule_lock();
    cl_event last = object_ref(queue_last_pending(queue));
    schedule_unlock();
    if (last)
        schedule_wait(last);
    object_unref(last);
    return queue_list_find_loss(queue->context) ? CL_OUT_OF_RESOURCES : CL_SUCCESS;
}

void schedule_watch_queue(cl_command_queue queue)
{
    retire_ended(queue);
    schedule_lock();
    if (queue_last_pending(queue))
        schedule_watch(queue_last_pending(queue));
    schedule_unlock();
}

bool schedule_can_wait(void)
{
    return !is_submitting && !retire_is_running();
}
