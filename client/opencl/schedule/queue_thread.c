#include "client/opencl/schedule/queue_thread.h"

#include "client/opencl/schedule/lock.h"
#include "client/opencl/schedule/retire.h"
#include "client/opencl/schedule/submit.h"
#include "proto/base/thread_create.h"

/* On a queue's thread: its queue, or NULL once the thread itself has destroyed that. */
static _Thread_local cl_command_queue own_queue;

static void run_callbacks(cl_command_queue queue)
{
    struct list due;
    list_init(&due);
    list_move_all(&due, &queue->due_callbacks);
    schedule_unlock();
    event_run_callbacks(&due);
    schedule_lock();
}

enum queue_work {
    WORK_NONE,
    WORK_CALL_BACK,
    WORK_SUBMIT,
    WORK_RETIRE,
};

static enum queue_work find_work(cl_command_queue queue)
{
    if (!list_is_empty(&queue->due_callbacks))
        return WORK_CALL_BACK;
    cl_event in_flight = event_first_of(&queue->in_flight);
    /* Retire before submitting a command that blocks, which would delay earlier callbacks. */
    if (submit_is_possible(queue))
        return in_flight && event_first_of(&queue->held)->command->blocks ? WORK_RETIRE
                                                                          : WORK_SUBMIT;
    return in_flight && in_flight->serial <= queue->watched_serial ? WORK_RETIRE : WORK_NONE;
}

/*
 * While idle, the thread holds no reference to its queue, so the queue can be destroyed. Whenever
 * there is work there is also an event, which keeps the queue alive.
 */
static void *serve_queue(void *data)
{
    cl_command_queue queue = own_queue = data;
    pthread_setname_np(pthread_self(), "xpud-opencl");
    schedule_lock();
    while (own_queue && !queue->closing) {
        enum queue_work work = find_work(queue);
        if (work == WORK_NONE) {
            queue_sleep(queue);
            continue;
        }
        object_ref(queue);
        if (work == WORK_CALL_BACK)
            run_callbacks(queue);
        else if (work == WORK_SUBMIT)
            submit_first_held(queue, false);
        else
            retire_after_waiting(event_first_of(&queue->in_flight));
        schedule_unlock();
        object_unref(queue);
        schedule_lock();
    }
    schedule_unlock();
    return NULL;
}

bool queue_thread_start(cl_command_queue queue)
{
    if (!queue->has_thread)
        queue->has_thread = thread_create(&queue->thread, serve_queue, queue) == 0;
    return queue->has_thread;
}

bool queue_thread_watch(cl_event event)
{
    if (!queue_thread_start(event->queue))
        return false;
    queue_watch_up_to(event->queue, event->serial);
    return true;
}

void queue_thread_stop(cl_command_queue queue)
{
    schedule_lock();
    queue->closing = true;
    queue_wake(queue);
    schedule_unlock();
    if (own_queue == queue) {
        own_queue = NULL;
        pthread_detach(pthread_self());
    } else if (queue->has_thread) {
        pthread_join(queue->thread, NULL);
    }
}
