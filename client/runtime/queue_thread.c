#include "client/runtime/queue_thread.h"

#include "client/runtime/aside.h"
#include "client/runtime/event_state.h"
#include "client/runtime/retire.h"
#include "client/runtime/submit.h"
#include "proto/base/thread_create.h"

static void run_callbacks(struct runtime_queue *queue)
{
    struct list due;
    list_init(&due);
    list_move_all(&due, &queue->due_callbacks);
    pthread_mutex_unlock(&queue->lock);
    event_run_callbacks(&due);
    pthread_mutex_lock(&queue->lock);
}

/* Does one piece of work, and may release the lock meanwhile. False if there is none. */
static bool do_some_work(struct runtime_queue *queue)
{
    if (!list_is_empty(&queue->due_callbacks)) {
        run_callbacks(queue);
        return true;
    }
    if (aside_bring_back(queue))
        return true;
    /* Retire before a submission that blocks, which would delay earlier events' callbacks. */
    bool can_submit = submit_is_possible(queue);
    if (can_submit && submit_first_held(queue, list_is_empty(&queue->in_flight)))
        return true;
    struct runtime_event *first = queue_first_of(&queue->in_flight);
    if (!first || !(can_submit || first->serial <= queue->watched_serial))
        return can_submit;
    if (list_is_empty(&queue->due_callbacks))
        retire_after_waiting(first, XPUD_FOREVER);
    return true;
}

/* False once queue_unpin has taken the thread away, to join it. */
static bool is_queues_thread(const struct runtime_queue *queue)
{
    return queue->has_thread && pthread_equal(queue->thread, pthread_self());
}

static void *serve_queue(void *data)
{
    struct runtime_queue *queue = data;
    pthread_setname_np(pthread_self(), "xpud-queue");
    pthread_mutex_lock(&queue->lock);
    while (is_queues_thread(queue) && !queue_is_finished(queue)) {
        unsigned seen = wakeup_count(&queue->work);
        queue->thread_is_idle = false;
        if (!do_some_work(queue)) {
            queue->thread_is_idle = true;
            wakeup_sleep(&queue->work, seen, &queue->lock, XPUD_FOREVER);
        }
    }
    if (is_queues_thread(queue)) {
        queue->has_thread = false;
        pthread_detach(pthread_self());
    }
    pthread_mutex_unlock(&queue->lock);

    pthread_mutex_lock(&queue->context->lock);
    queue->context->thread_count--;
    wakeup_all(&queue->context->changed);
    pthread_mutex_unlock(&queue->context->lock);
    queue_unref(queue);
    return NULL;
}

bool queue_thread_start(struct runtime_queue *queue)
{
    if (!queue->has_thread && thread_create(&queue->thread, serve_queue, queue) == 0) {
        queue_ref(queue); /* for the thread, which waits for the lock before it does anything */
        queue->context->thread_count++;
        queue->has_thread = queue->thread_is_idle = true;
    }
    return queue->has_thread;
}

bool queue_thread_watch(struct runtime_event *event)
{
    struct runtime_queue *queue = event->queue;
    if (!queue_thread_start(queue))
        return false;
    if (queue->watched_serial < event->serial) {
        queue->watched_serial = event->serial;
        wakeup_all(&queue->work);
    }
    return true;
}

void queue_thread_watch_all(struct runtime_queue *queue)
{
    struct runtime_event *last = queue_last_pending(queue);
    if (last)
        queue_thread_watch(last);
}
