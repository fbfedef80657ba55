#include "client/opencl/schedule/queue_list.h"

#include "client/opencl/context/context.h"
#include "client/opencl/schedule/dependency.h"
#include "client/opencl/schedule/lock.h"
#include "client/opencl/schedule/queue_thread.h"
#include "client/opencl/schedule/retire.h"
#include "client/opencl/schedule/schedule.h"

static struct list queues = {&queues, &queues}; /* guarded by the schedule's lock */

/* A forked child has none of the threads that held these locks or slept on these conditions. */
static void disown_queues(void)
{
    list_for_each (queue, &queues, struct _cl_command_queue, node) {
        pthread_mutex_init(&queue->retire_lock, NULL);
        pthread_cond_init(&queue->wake, NULL);
        queue->inherited = true;
        queue->has_thread = false;
        queue->submitting = false;
    }
    schedule_restart_after_fork();
    schedule_unlock();
}

static void watch_forks(void)
{
    pthread_atfork(schedule_lock, schedule_unlock, disown_queues);
}

void queue_list_add(cl_command_queue queue)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    schedule_lock();
    list_append(&queues, &queue->node);
    schedule_unlock();
}

void queue_list_remove(cl_command_queue queue)
{
    schedule_lock();
    list_remove(&queue->node);
    schedule_unlock();
}

void queue_list_watch(cl_context context)
{
    schedule_lock();
    list_for_each (queue, &queues, struct _cl_command_queue, node) {
        if (queue->context == context && queue_last_pending(queue))
            queue_thread_watch(queue_last_pending(queue));
    }
    schedule_unlock();
}

/*
 * Returns a reference to the context's queue with commands in flight that has the lowest address
 * above `after`. That order lets a caller visit them all while others open and close queues.
 */
static cl_command_queue find_busy_queue(cl_context context, uintptr_t after)
{
    cl_command_queue found = NULL;
    schedule_lock();
    list_for_each (queue, &queues, struct _cl_command_queue, node) {
        if (queue->context == context && !list_is_empty(&queue->in_flight) &&
            (uintptr_t)queue > after && (!found || (uintptr_t)queue < (uintptr_t)found))
            found = queue;
    }
    object_ref(found);
    schedule_unlock();
    return found;
}

bool queue_list_find_loss(cl_context context)
{
    uintptr_t after = 0;
    for (cl_command_queue queue;
         !context->lost && schedule_can_wait() && (queue = find_busy_queue(context, after));) {
        after = (uintptr_t)queue;
        retire_ended(queue);
        object_unref(queue);
    }
    return context->lost;
}

/* Returns a reference to the event of a command, up to `serial`, that waits only for its device. */
static cl_event find_unblocked_event(cl_context context, uint64_t serial)
{
    cl_event found = NULL;
    schedule_lock();
    list_for_each (queue, &queues, struct _cl_command_queue, node) {
        cl_event first = event_first_of(&queue->in_flight);
        if (!first)
            first = dependencies_first_ready(queue);
        if (!found && queue->context == context && first && first->serial <= serial)
            found = object_ref(first);
    }
    schedule_unlock();
    return found;
}

void queue_list_drain(cl_context context)
{
    if (!schedule_can_wait())
        return;
    uint64_t serial = schedule_last_serial();
    for (cl_event event; (event = find_unblocked_event(context, serial));) {
        schedule_wait(event);
        object_unref(event);
    }
}
