#include "client/opencl/schedule/queue_thread.h"

#include "client/opencl/schedule/schedule.h"
#include "proto/base/thread_create.h"

/* The queue whose thread this is, until that is destroyed. */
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

enum chore {
    CHORE_NONE,
    CHORE_CALL_BACK,
    CHORE_SUBMIT,
    CHORE_RETIRE,
};

static enum chore find_chore(cl_command_queue queue)
{
    if (!list_is_empty(&queue->due_callbacks))
        return CHORE_CALL_BACK;
    cl_event flying = event_first_of(&queue->in_flight);
    /* A command that blocks would delay the callbacks of those before it. */
    if (schedule_can_submit(queue))
        return flying && event_first_of(&queue->held)->command->blocks ? CHORE_RETIRE
                                                                       : CHORE_SUBMIT;
    return flying && flying->ticket <= queue->watched_ticket ? CHORE_RETIRE : CHORE_NONE;
}

/* An idle thread holds no reference. Where there is a chore there is an event, which holds one. */
static void *serve(void *data)
{
    cl_command_queue queue = own_queue = data;
    pthread_setname_np(pthread_self(), "xpud-opencl");
    schedule_lock();
    while (own_queue && !queue->closing) {
        enum chore chore = find_chore(queue);
        if (chore == CHORE_NONE) {
            schedule_sleep(queue);
            continue;
        }
        object_ref(queue);
        if (chore == CHORE_CALL_BACK)
            run_callbacks(queue);
        else if (chore == CHORE_SUBMIT)
            schedule_submit_first(queue, false);
        else
            schedule_wait_and_retire(event_first_of(&queue->in_flight));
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
        queue->has_thread = thread_create(&queue->thread, serve, queue) == 0;
    return queue->has_thread;
}

void queue_thread_stop(cl_command_queue queue)
{
    schedule_lock();
    queue->closing = true;
    schedule_wake(queue);
    schedule_unlock();
    if (own_queue == queue) {
        own_queue = NULL;
        pthread_detach(pthread_self());
    } else if (queue->has_thread) {
        pthread_join(queue->thread, NULL);
    }
}
