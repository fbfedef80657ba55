/*
 * Opens and closes a context's queues. The allocator must know every open queue, because freed
 * memory waits for the jobs of all of them.
 */
#include "client/lib/base/error.h"
#include "client/lib/base/options.h"
#include "client/lib/context/context.h"
#include "client/lib/queue/wait.h"

xpud_status xpud_queue_open(xpud_context *context, const xpud_queue_options *options,
                            xpud_queue **queue)
{
    if (queue)
        *queue = NULL;
    if (!context || !queue)
        return error_null();
    struct failure failure;
    xpud_queue_options chosen;
    if (!options_copy(&chosen, sizeof chosen, options, &failure))
        return error_report(&failure);
    xpud_queue *opened = queue_new(&context->remote, &chosen, &failure);
    if (!opened)
        return error_report(&failure);
    opened->context = xpud_context_retain(context);
    pthread_mutex_lock(&context->allocator.lock);
    retire_add_queue(&context->allocator.retire_list, opened);
    pthread_mutex_unlock(&context->allocator.lock);
    *queue = opened;
    return XPUD_OK;
}

static void finish_jobs(xpud_queue *queue)
{
    struct failure ignored;
    /* The host tasks come first, since they may submit more jobs, even on a new connection. */
    task_runner_stop(&queue->tasks);
    if (!queue_wait_for_all(queue, XPUD_FOREVER, &ignored))
        ring_connection_wait_for_lost_signals(queue->ring);
}

void xpud_queue_close(xpud_queue *queue)
{
    if (!queue || connection_is_inherited(queue->context->connection))
        return;
    queue_announce_closing(queue);
    if (task_runner_would_deadlock(&queue->tasks, UINT64_MAX)) {
        task_runner_close_later(&queue->tasks, xpud_queue_close, queue);
        return;
    }
    xpud_context *context = queue->context;
    struct block_allocator *allocator = &context->allocator;
    struct failure ignored;
    finish_jobs(queue);
    for (size_t i = 0; i < STAGING_SLABS && queue->staging.slabs[i].memory; i++)
        allocator_free(allocator, queue->staging.slabs[i].memory, &ignored);
    pthread_mutex_lock(&allocator->lock);
    retire_remove_queue(&allocator->retire_list, queue);
    pthread_mutex_unlock(&allocator->lock);
    queue_free(queue);
    xpud_context_close(context);
}

xpud_context *xpud_queue_context(const xpud_queue *queue)
{
    return queue ? queue->context : NULL;
}
