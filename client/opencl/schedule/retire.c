#include "client/opencl/schedule/retire.h"

#include <stdio.h>

#include "client/opencl/context/context.h"
#include "client/opencl/memory/buffer.h"
#include "client/opencl/schedule/schedule.h"

/* What has been found among the commands that have ended. */
struct batch {
    cl_event last;
    bool has_kernel;
    bool reported;
};

/* The context's callback runs in here, and may ask about events. */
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

/* ---- Times ---- */

/* On the monotonic clock, and not in the future. */
static bool measure(xpud_event job, uint64_t *started_ns, uint64_t *duration_ns)
{
    int64_t started_unix_ns;
    if (xpud_event_start_time(job, &started_unix_ns) || xpud_event_duration(job, duration_ns))
        return false;
    int64_t age_ns = (int64_t)unix_ns() - started_unix_ns;
    uint64_t now_ns = monotonic_ns();
    *started_ns = now_ns - MIN((uint64_t)MAX(age_ns, (int64_t)*duration_ns), now_ns);
    return true;
}

/* Its own queue may not have retired it yet. Zero if there is no telling. */
static uint64_t end_of_dependency(cl_event event)
{
    schedule_lock();
    uint64_t ended_ns = event->status == CL_COMPLETE ? event->times.ended_ns : 0;
    schedule_unlock();
    uint64_t started_ns;
    uint64_t duration_ns;
    if (!ended_ns && event->job.queue && measure(event->job, &started_ns, &duration_ns))
        return started_ns + duration_ns;
    return ended_ns;
}

/* What the device did not time as one job is taken to have lasted as long as submitting it. */
static void settle_times(cl_event event)
{
    const struct command *command = event->command;
    struct event_times *times = &event->times;
    uint64_t earliest_ns = MAX(times->submitted_ns, event->queue->last_ended_ns);
    for (cl_uint i = 0; i < command->wait_count; i++) {
        uint64_t ended_ns = end_of_dependency(command->waits[i]);
        earliest_ns = MAX(earliest_ns, ended_ns);
    }

    uint64_t started_ns;
    uint64_t duration_ns;
    if (event->owns_job && measure(event->job, &started_ns, &duration_ns)) {
        uint64_t now_ns = monotonic_ns();
        times->started_ns = MAX(started_ns, earliest_ns);
        times->ended_ns = MIN(times->started_ns + duration_ns, now_ns);
    } else {
        times->started_ns = earliest_ns;
        times->ended_ns = MAX(command->returned_ns, earliest_ns);
    }
    event->queue->last_ended_ns = times->ended_ns;
}

/* ---- Outcomes ---- */

static void note_failed_job(cl_event event, xpud_status status, struct batch *batch)
{
    event->context->lost = true;
    /* A cancelled job has its reason from another, and one fault ends many jobs. */
    if (status != XPUD_ERROR_CANCELLED && event->owns_job && !batch->reported) {
        batch->reported = true;
        context_report(event->context, status);
    }
    schedule_lock();
    if (!event->error)
        event->error = CL_OUT_OF_RESOURCES;
    schedule_unlock();
}

/* So that a program that sees the command complete has the room of the buffers that it released. */
static void let_go_of_buffers(struct command *command)
{
    for (size_t i = 0; i < command->use_count; i++) {
        if (buffer_unref_quietly(command->uses[i].buffer))
            command->uses[i].buffer = NULL;
    }
}

/* False if it has not ended. */
static bool settle(cl_event event, struct batch *batch)
{
    xpud_status status = event->job.queue ? xpud_event_test(event->job) : XPUD_OK;
    if (status == XPUD_ERROR_NOT_READY)
        return false;
    if (status)
        note_failed_job(event, status, batch);
    if (event->profiled && !event->error)
        settle_times(event);
    batch->has_kernel |= command_is_launch(event->command);
    let_go_of_buffers(event->command);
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

/* The schedule's lock is held. */
static void publish(cl_event event)
{
    cl_command_queue queue = event->queue;
    struct command *command = event->command;
    for (cl_uint i = 0; i < command->wait_count; i++) {
        if (command->waits[i]->error && !event->error)
            event->error = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    }
    if (event->job.sequence == queue->last_job.sequence)
        queue->last_job = (xpud_event){0};
    schedule_set_status(event, event->error);
}

static void publish_up_to(cl_event last, struct list *ended)
{
    cl_command_queue queue = last->queue;
    schedule_lock();
    for (cl_event event = NULL; event != last;) {
        event = CONTAINER_OF(list_shift(&queue->in_flight), struct _cl_event, node);
        list_append(ended, &event->node);
        publish(event);
    }
    schedule_note_running(queue);
    schedule_announce();
    schedule_unlock();
}

void retire_ended(cl_command_queue queue)
{
    if (retiring)
        return;
    struct list ended;
    list_init(&ended);
    struct batch batch = {0};
    retiring = true;
    pthread_mutex_lock(&queue->retire_lock);
    for (cl_event event; (event = next_in_flight(queue, batch.last)) && settle(event, &batch);)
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
