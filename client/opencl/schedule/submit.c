#include "client/opencl/schedule/submit.h"

#include "client/opencl/context/context.h"
#include "client/opencl/schedule/dependency.h"
#include "client/opencl/schedule/lock.h"

/*
 * libxpud keeps the times of only the last 4096 jobs. With more profiled jobs than this in flight,
 * the queue's thread retires them as they end.
 */
#define UNWATCHED_JOBS 1024

static _Thread_local bool is_submitting;

bool submit_is_running(void)
{
    return is_submitting;
}

/* ---- Without the schedule's lock ---- */

static cl_int translate_failure(struct opencl_command *command, cl_context context,
                                xpud_status status)
{
    /* Do not report a cancellation: the job that stopped the queue reports the reason. */
    cl_int nearest = status == XPUD_ERROR_CANCELLED ? CL_SUCCESS : context_report(context, status);
    switch (status) {
    case XPUD_ERROR_CANCELLED:
    case XPUD_ERROR_DEVICE_FAULT:
    case XPUD_ERROR_JOB_TIMEOUT:
        command->interrupted = true;
        return CL_OUT_OF_RESOURCES;
    case XPUD_ERROR_BAD_POINTER:
        return command->runs_kernel ? CL_INVALID_KERNEL_ARGS : CL_INVALID_VALUE;
    case XPUD_ERROR_OUT_OF_MEMORY:
    case XPUD_ERROR_LIMIT:
        return CL_OUT_OF_RESOURCES;
    default:
        return nearest;
    }
}

/* Makes the device wait for the command's unfinished dependencies on other queues. */
static cl_int submit_waits(struct opencl_command *command, cl_command_queue queue)
{
    for (cl_uint i = 0; i < command->wait_count; i++) {
        cl_event other = command->waits[i];
        schedule_lock();
        bool pending = other->status != CL_COMPLETE && other->queue != queue && other->job.queue;
        schedule_unlock();
        if (!pending)
            continue;
        xpud_status status = xpud_queue_wait_for_event(queue->backing, other->job);
        if (status && xpud_event_test(other->job) == status)
            return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
        if (status)
            return translate_failure(command, queue->context, status);
        command->device_waits = true;
    }
    return CL_SUCCESS;
}

static cl_int submit_command(struct opencl_command *command, cl_command_queue queue,
                             xpud_event *job)
{
    cl_int error = submit_waits(command, queue);
    for (size_t i = 0; i < command->use_count && !error; i++) {
        const struct buffer_use *use = &command->uses[i];
        error = storage_migrate(use->storage, queue->device_index, use->storage_offset, use->size,
                                use->writes);
    }
    xpud_status status = XPUD_OK;
    if (!error && command->run)
        status = command->run(command, queue->backing, job);
    if (status)
        error = translate_failure(command, queue->context, status);
    /* A wait has no xpud event, so a command that only waits gets an empty copy as its job. */
    if (command->device_waits && !job->queue) {
        status = xpud_copy(queue->backing, NULL, NULL, 0, job);
        if (status && !error)
            error = translate_failure(command, queue->context, status);
    }
    return error;
}

/* ---- With the schedule's lock held ---- */

bool submit_is_possible(cl_command_queue queue)
{
    return !queue->submitting && dependencies_first_ready(queue);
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
        queue_set_event_status(event, CL_SUBMITTED);
    else
        event->status = CL_SUBMITTED; /* no callbacks yet: they will be given the error */
    queue_mark_first_running(queue);

    uint64_t oldest = event_first_of(&queue->in_flight)->job.sequence;
    if (event->profiled && event->job.sequence > oldest + UNWATCHED_JOBS)
        queue_watch_up_to(queue, event->serial);
    else if (event->serial <= queue->watched_serial)
        queue_wake(queue);
    schedule_announce_change();
}

static cl_int submit_unlocked(cl_event event, xpud_event *job)
{
    cl_command_queue queue = event->queue;
    bool was_submitting = is_submitting;
    queue->submitting = is_submitting = true;
    schedule_unlock();
    if (event->profiled)
        event->times.submitted_ns = monotonic_ns();
    cl_int error = submit_command(event->command, queue, job);
    if (event->profiled)
        event->command->returned_ns = monotonic_ns();
    schedule_lock();
    queue->submitting = false;
    is_submitting = was_submitting;
    return error;
}

cl_int submit_first_held(cl_command_queue queue, bool can_refuse)
{
    cl_event event = event_first_of(&queue->held);
    struct opencl_command *command = event->command;
    xpud_event job = {0};
    cl_int error;
    if (!queue->inherited && dependencies_have_failed(command))
        error = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    else if (queue->inherited || queue->context->lost)
        error = CL_OUT_OF_RESOURCES;
    else
        error = submit_unlocked(event, &job);
    event->error = error;
    bool refused = can_refuse && error && !command->interrupted &&
                   error != CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    if (error && !refused && error != CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
        queue->context->lost = true;
    put_in_flight(event, job);
    return refused ? error : CL_SUCCESS;
}
