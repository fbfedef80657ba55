#include "client/opencl/schedule/queue.h"

#include "client/opencl/schedule/lock.h"

cl_event queue_last_pending(cl_command_queue queue)
{
    const struct list *events = list_is_empty(&queue->held) ? &queue->in_flight : &queue->held;
    return list_is_empty(events) ? NULL : CONTAINER_OF(events->previous, struct _cl_event, node);
}

void queue_set_event_status(cl_event event, cl_int status)
{
    cl_command_queue queue = event->queue;
    event_set_status(event, status, &queue->due_callbacks);
    if (!list_is_empty(&queue->due_callbacks))
        queue_wake(queue);
}

void queue_mark_first_running(cl_command_queue queue)
{
    cl_event first = event_first_of(&queue->in_flight);
    if (first && first->status == CL_SUBMITTED && !first->error && !first->command->device_waits)
        queue_set_event_status(first, CL_RUNNING);
}

void queue_watch_up_to(cl_command_queue queue, uint64_t serial)
{
    if (queue->watched_serial < serial) {
        queue->watched_serial = serial;
        queue_wake(queue);
    }
}

void queue_sleep(cl_command_queue queue)
{
    if (list_is_empty(&queue->held))
        schedule_wait_on(&queue->wake);
    else
        schedule_wait_for_change(); /* a held command may depend on any event */
}

void queue_wake(cl_command_queue queue)
{
    pthread_cond_signal(&queue->wake);
    schedule_announce_change();
}
