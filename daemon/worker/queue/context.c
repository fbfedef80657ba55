#include "daemon/worker/queue/context.h"

#include <inttypes.h>
#include <stdlib.h>

bool context_open(struct map *contexts, struct queue_set *queue_set, uint64_t id, bool paused,
                  struct failure *failure)
{
    struct worker_context *context = calloc(1, sizeof *context);
    if (!context || !map_insert(contexts, id, context)) {
        free(context);
        return fail_no_memory(failure);
    }
    context->contexts = contexts;
    context->queue_set = queue_set;
    context->id = id;
    context->paused = paused;
    grants_init(&context->grants, queue_set->device->properties);
    return true;
}

void context_resume(struct worker_context *context, const struct failed_queues *failed_queues)
{
    context->failed_queues = *failed_queues;
    context->paused = false;
}

struct worker_context *context_find(const struct map *contexts, uint64_t id,
                                    struct failure *failure)
{
    struct worker_context *context = map_find(contexts, id);
    if (context && !context->closing)
        return context;
    fail(failure, NOT_FOUND, "the worker has no context %" PRIu64, id);
    return NULL;
}

bool context_open_queue(struct worker_context *context, const Xpud__StartQueue *start,
                        struct fd_list *fds, struct failure *failure)
{
    struct worker_queue *queue =
        queue_new(context->queue_set, &context->grants, start, fds, failure);
    if (!queue)
        return false;
    if (!map_insert(&context->queues, queue->id, queue)) {
        queue_free(queue);
        return fail_no_memory(failure);
    }
    queue->context = context;
    queue_start(queue);
    return true;
}

void context_close_queue(struct worker_context *context, struct worker_queue *queue)
{
    if (queue->stopped)
        failed_queues_add(&context->failed_queues, queue->id, queue->completed);
    Xpud__QueueHandle handle = XPUD__QUEUE_HANDLE__INIT;
    Xpud__Report report = XPUD__REPORT__INIT;
    handle.context = context->id;
    handle.queue = queue->id;
    report.body_case = XPUD__REPORT__BODY_QUEUE_CLOSED;
    report.queue_closed = &handle;
    report_send(context->queue_set->supervisor, &report, -1);
    map_remove(&context->queues, queue->id);
    queue_free(queue);
}

void context_revoke(struct worker_context *context, struct resource *resource)
{
    if (!grants_revoke(&context->grants, resource, context->queue_set->device->spans_started))
        return;
    for (size_t i = 0; i < context->queues.count; i++)
        queue_forget_resource(context->queues.entries[i].value, resource);
    context_clean_up(context);
}

static uint64_t find_oldest_span_number(const struct worker_context *context)
{
    uint64_t oldest = UINT64_MAX;
    for (size_t i = 0; i < context->queues.count; i++)
        oldest = MIN(oldest, queue_oldest_span_number(context->queues.entries[i].value));
    return oldest;
}

void context_clean_up(struct worker_context *context)
{
    if (!list_is_empty(&context->grants.revoked))
        grants_release_revoked(&context->grants, find_oldest_span_number(context));
    if (!context->closing || context->queues.count > 0)
        return;
    grants_fini(&context->grants);
    map_fini(&context->queues);
    map_remove(context->contexts, context->id);
    report_answer(context->queue_set->supervisor, context->close_command_id, NULL);
    free(context);
}

void context_close(struct worker_context *context, uint64_t command_id)
{
    context->closing = true;
    context->close_command_id = command_id;
    for (size_t i = 0; i < context->queues.count; i++)
        queue_abandon(context->queues.entries[i].value);
    context_clean_up(context);
}

bool context_release(struct worker_context *context)
{
    for (size_t i = 0; i < context->queues.count; i++) {
        if (!queue_can_move(context->queues.entries[i].value))
            return false;
    }
    while (context->queues.count > 0)
        queue_free(map_remove_last(&context->queues));
    context_close(context, 0);
    return true;
}

enum job_outcome context_job_outcome(const struct worker_context *context, uint64_t queue_id,
                                     uint64_t sequence)
{
    const struct worker_queue *queue = map_find(&context->queues, queue_id);
    if (queue && queue->completed >= sequence)
        return JOB_SUCCEEDED;
    if (queue)
        return queue->stopped ? JOB_FAILED : JOB_PENDING;
    return failed_queues_job_succeeded(&context->failed_queues, queue_id, sequence) ? JOB_SUCCEEDED
                                                                                    : JOB_FAILED;
}
