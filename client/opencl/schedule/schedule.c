#include "client/opencl/schedule/schedule.h"

#include <stdlib.h>

#include "client/opencl/schedule/dependency.h"
#include "client/opencl/schedule/lock.h"
#include "client/opencl/schedule/queue_thread.h"
#include "client/opencl/schedule/retire.h"
#include "client/opencl/schedule/submit.h"

/* A program may never wait, so every so many enqueue calls retire the commands that have ended. */
#define RETIRE_EVERY 32

/* With more held commands than this, an enqueue call helps to submit them before it returns. */
#define MAX_HELD 1024

static uint64_t last_serial; /* guarded by the schedule's lock */

uint64_t schedule_last_serial(void)
{
    schedule_lock();
    uint64_t serial = last_serial;
    schedule_unlock();
    return serial;
}

/* ---- Enqueueing ---- */

/*
 * Starts the threads that a held command relies on: its own queue's, to submit it, and those that
 * must retire its dependencies on other devices. The lock is held.
 */
static bool start_threads_for_held(const struct opencl_command *command, cl_command_queue queue)
{
    for (cl_uint i = 0; i < command->wait_count; i++) {
        cl_event other = command->waits[i];
        if (other->status > CL_COMPLETE && dependency_is_on_other_device(other, queue) &&
            !queue_thread_watch(other))
            return false;
    }
    return queue_thread_start(queue);
}

/*
 * Submits held commands until at most MAX_HELD are left. It never waits for one that is not ready,
 * since that may depend on what the caller does next. The lock is held.
 */
static void shorten_backlog(cl_command_queue queue)
{
    while (queue->held_count > MAX_HELD && dependencies_first_ready(queue) && schedule_can_wait()) {
        if (queue->submitting)
            schedule_wait_for_change();
        else
            submit_first_held(queue, false);
    }
}

cl_int schedule_enqueue(cl_event event, struct opencl_command *command, bool may_block)
{
    cl_command_queue queue = event->queue;
    schedule_lock();
    bool at_once = list_is_empty(&queue->held) && (may_block || !command->blocks) &&
                   dependencies_allow_submit(command, queue);
    if (!at_once && !start_threads_for_held(command, queue)) {
        schedule_unlock();
        command_free(command);
        return CL_OUT_OF_HOST_MEMORY;
    }
    event->command = command;
    event->serial = ++last_serial;
    list_append(&queue->held, &event->node);
    queue->held_count++;
    object_ref(event);
    cl_int error = CL_SUCCESS;
    if (at_once)
        error = submit_first_held(queue, true);
    else
        queue_wake(queue);
    /* Submitting asks for a long backlog of profiled commands to be watched. */
    if (event->serial <= queue->watched_serial)
        queue_thread_start(queue);
    shorten_backlog(queue);
    bool retire = ++queue->enqueued % RETIRE_EVERY == 0 || error;
    schedule_unlock();
    if (retire)
        retire_ended(queue);
    return error;
}

/* ---- Waiting and polling ---- */

void schedule_wait(cl_event event)
{
    cl_command_queue queue = event->queue;
    schedule_lock();
    while (event->status > CL_COMPLETE) {
        if (queue && event->status != CL_QUEUED)
            retire_after_waiting(event);
        else if (queue && submit_is_possible(queue))
            submit_first_held(queue, false);
        else
            schedule_wait_for_change();
    }
    schedule_unlock();
}

void schedule_wait_for_queue(cl_command_queue queue)
{
    schedule_lock();
    cl_event last = object_ref(queue_last_pending(queue));
    schedule_unlock();
    if (last)
        schedule_wait(last);
    object_unref(last);
}

bool schedule_can_wait(void)
{
    return !submit_is_running() && !retire_is_running();
}

void schedule_watch_queue(cl_command_queue queue)
{
    retire_ended(queue);
    schedule_lock();
    if (queue_last_pending(queue))
        queue_thread_watch(queue_last_pending(queue));
    schedule_unlock();
}

static cl_int read_status(cl_event event)
{
    schedule_lock();
    cl_int status = event->status;
    schedule_unlock();
    return status;
}

cl_int schedule_poll_status(cl_event event)
{
    cl_int status = read_status(event);
    if (!event->queue || status <= CL_COMPLETE)
        return status;
    retire_ended(event->queue);
    return read_status(event);
}

/* ---- Callbacks and user events ---- */

cl_int schedule_add_callback(cl_event event, cl_int status, event_notify_fn *function, void *data)
{
    struct event_callback *callback = malloc(sizeof *callback);
    if (!callback)
        return CL_OUT_OF_HOST_MEMORY;
    *callback = (struct event_callback){.status = status, .function = function, .data = data};
    list_init(&callback->node);

    struct list due;
    list_init(&due);
    cl_int error = CL_SUCCESS;
    schedule_lock();
    if (event->status <= status)
        event_make_callback_due(event, callback, &due);
    else if (!event->queue || queue_thread_watch(event))
        list_append(&event->callbacks, &callback->node);
    else
        error = CL_OUT_OF_HOST_MEMORY;
    schedule_unlock();
    if (error)
        free(callback);
    event_run_callbacks(&due);
    return error;
}

bool schedule_end_user_event(cl_event event, cl_int status)
{
    struct list due;
    list_init(&due);
    schedule_lock();
    bool was_pending = event->status > CL_COMPLETE;
    if (was_pending) {
        event->error = status;
        event_set_status(event, status, &due);
        schedule_announce_change();
    }
    schedule_unlock();
    event_run_callbacks(&due);
    return was_pending;
}
