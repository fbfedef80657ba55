#include "client/runtime/context.h"

#include <stdlib.h>

#include "client/runtime/queue.h"

static pthread_mutex_t contexts_lock = PTHREAD_MUTEX_INITIALIZER;
static struct list contexts = {&contexts, &contexts};

/* ---- fork() ---- */

static void lock_everything(void)
{
    pthread_mutex_lock(&contexts_lock);
    list_for_each (context, &contexts, struct runtime_context, node) {
        pthread_mutex_lock(&context->lock);
        list_for_each (queue, &context->queues, struct runtime_queue, node)
            pthread_mutex_lock(&queue->lock);
    }
}

static void unlock_everything(void)
{
    list_for_each (context, &contexts, struct runtime_context, node) {
        list_for_each (queue, &context->queues, struct runtime_queue, node)
            pthread_mutex_unlock(&queue->lock);
        pthread_mutex_unlock(&context->lock);
    }
    pthread_mutex_unlock(&contexts_lock);
}

/* A forked child has none of the threads that were submitting, retiring or serving a queue. */
static void disown_queues(void)
{
    list_for_each (context, &contexts, struct runtime_context, node) {
        context->thread_count = 0;
        context->host_work = 0;
        list_for_each (queue, &context->queues, struct runtime_queue, node) {
            pthread_mutex_init(&queue->retire_lock, NULL);
            queue->inherited = true;
            queue->has_thread = false;
            queue->submitting = false;
        }
    }
    unlock_everything();
}

static void watch_forks(void)
{
    pthread_atfork(lock_everything, unlock_everything, disown_queues);
}

/* ---- Contexts ---- */

struct runtime_context *runtime_context_new(runtime_report_fn *report, void *data)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct runtime_context *context = malloc(sizeof *context);
    if (!context)
        return NULL;
    *context = (struct runtime_context){.refs = 1, .report = report, .report_data = data};
    pthread_mutex_init(&context->lock, NULL);
    list_init(&context->queues);
    pthread_mutex_lock(&contexts_lock);
    list_append(&contexts, &context->node);
    pthread_mutex_unlock(&contexts_lock);
    return context;
}

struct runtime_context *context_ref(struct runtime_context *context)
{
    context->refs++;
    return context;
}

void runtime_context_unref(struct runtime_context *context)
{
    if (!context || --context->refs > 0)
        return;
    pthread_mutex_lock(&contexts_lock);
    list_remove(&context->node);
    pthread_mutex_unlock(&contexts_lock);
    pthread_mutex_destroy(&context->lock);
    free(context);
}

/* Whoever brings the count to 0 must wake `changed` while holding the context's lock. */
static void wait_for_zero(struct runtime_context *context, const atomic_uint *count)
{
    pthread_mutex_lock(&context->lock);
    while (*count > 0)
        wakeup_sleep(&context->changed, wakeup_count(&context->changed), &context->lock,
                     XPUD_FOREVER);
    pthread_mutex_unlock(&context->lock);
}

void runtime_context_wait_for_threads(struct runtime_context *context)
{
    wait_for_zero(context, &context->thread_count);
}

/* ---- Loss ---- */

xpud_status runtime_context_loss(const struct runtime_context *context)
{
    return context->loss;
}

void runtime_context_lose(struct runtime_context *context, xpud_status status)
{
    xpud_status none = XPUD_OK;
    atomic_compare_exchange_strong(&context->loss, &none, status);
}

/* Either this sees the loss, or the thread that has seen it sees this work. */
xpud_status context_begin_host_work(struct runtime_context *context)
{
    context->host_work++;
    return context->loss;
}

void context_end_host_work(struct runtime_context *context)
{
    if (--context->host_work > 0 || !context->loss)
        return;
    pthread_mutex_lock(&context->lock);
    wakeup_all(&context->changed);
    pthread_mutex_unlock(&context->lock);
}

void runtime_context_wait_for_host_work(struct runtime_context *context)
{
    wait_for_zero(context, &context->host_work);
}

void context_report_failure(const struct runtime_context *context, xpud_status status)
{
    if (context->report && status != XPUD_ERROR_CANCELLED)
        context->report(context->report_data, status);
}
