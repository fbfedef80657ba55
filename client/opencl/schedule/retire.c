#include "client/opencl/schedule/retire.h"

#include <stdio.h>

#include "client/opencl/context/context.h"
#include "client/opencl/schedule/lock.h"
#include "client/opencl/schedule/profiling.h"

/* The commands that one call of retire_ended has found to have ended. */
struct retire_batch {
    cl_event last;
    bool has_kernel;
    bool reported; /* a failure has been passed to the context's callback */
};

/*
 * The context's callback runs while retiring, and may ask about events, which would retire again.
 */
static _Thread_local bool retiring;

bool retire_is_running(void)
{
    return retiring;
}

static cl_event next_in_flight(cl_command_queue queue, cl_event after)
{
    schedule_lock();
    struct list *node = after ? after->node.next : queue->in_flight.next;
    schedule_unlock();
    return node == &queue->in_flight ? NULL : CONTAINER_OF(node, struct _cl_event, node);
}

static void note_failed_job(cl_event event, xpud_status status, struct retire_batch *batch)
{
    event->context->lost = true;
    /* One fault ends many jobs, so report only the first, and none that was merely cancelled. */
    if (status != XPUD_ERROR_CANCELLED && event->owns_job && !batch->reported) {
        batch->reported = true;
        context_report(event->context, status);
    }
    schedule_lock();
    if (!event->error)
        event->error = CL_OUT_OF_RESOURCES;
    schedule_unlock();
}

/*
 * Drops the command's buffers before its status changes. A program that sees the command complete
 * can then count on the memory of the buffers that it has released.
 */
static void release_buffers_early(struct opencl_command *command)
{
    for (size_t i = 0; i < command->use_count; i++) {
        if (object_unref_without_callbacks(command->uses[i].buffer))
            command->uses[i].buffer = NULL;
    }
}

/* Settles the command's outcome and adds it to the batch. False if its job has not ended. */
static bool settle_if_ended(cl_event event, struct retire_batch *batch)
{
    xpud_status status = event->job.queue ? xpud_event_test(event->job) : XPUD_OK;
    if (status == XPUD_ERROR_NOT_READY)
        return false;
    if (status)
        note_failed_job(event, status, batch);
    if (event->profiled && !event->error)
        profiling_set_times(event);
    batch->has_kernel |= event->command->runs_kernel;
    release_buffers_early(event->command);
    batch->last = event;
    return true;
}

static void print_output(cl_command_queue queue)
{
    char text[4096];
    size_t size;
    if (xpud_queue_read_output(queue->backing, text, sizeof text, &size) || size == 0)
        return;
    flockfile(stdout);
    do
        fwrite(text, 1, size, stdout);
    while (!xpud_queue_read_output(queue->backing, text, sizeof text, &size) && size > 0);
    fflush(stdout);
    funlockfile(stdout);
}

/* Gives the event its final status. The schedule's lock is held. */
static void publish_status(cl_event event)
{
    cl_command_queue queue = event->queue;
    struct opencl_command *command = event->command;
    for (cl_uint i = 0; i < command->wait_count; i++) {
        if (command->waits[i]->error && !event->error)
            event->error = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    }
    if (event->job.sequence == queue->last_job.sequence)
        queue->last_job = (xpud_event){0};
    queue_set_event_status(event, event->error);
}

static void publish_up_to(cl_event last, struct list *ended)
{
    cl_command_queue queue = last->queue;
    schedule_lock();
    for (cl_event event = NULL; event != last;) {
        event = CONTAINER_OF(list_shift(&queue->in_flight), struct _cl_event, node);
        list_append(ended, &event->node);
        publish_status(event);
    }
    queue_mark_first_running(queue);
    schedule_announce_change();
    schedule_unlock();
}

void retire_ended(cl_command_queue queue)
{
    if (retiring)
        return;
    struct list ended;
    list_init(&ended);
    struct retire_batch batch = {0};
    retiring = true;
    pthread_mutex_lock(&queue->retire_lock);
    for (cl_event event;
         (event = next_in_flight(queue, batch.last)) && settle_if_ended(event, &batch);)
        ;
    if (batch.has_kernel)
        print_output(queue);
    if (batch.last)
        publish_up_to(batch.last, &ended);
    pthread_mutex_unlock(&queue->retire_lock);
    retiring = false;

    while (!list_is_empty(&ended)) {
        cl_event event = CONTAINER_OF(list_shift(&ended), struct _cl_event, node);
        command_free(event->command);
        object_unref(event);
    }
}

void retire_after_waiting(cl_event event)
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
