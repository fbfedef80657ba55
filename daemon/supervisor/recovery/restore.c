#include "daemon/supervisor/recovery/restore.h"

#include "daemon/supervisor/memory/context_slabs.h"
#include "daemon/supervisor/memory/slab.h"
#include "daemon/supervisor/modules/module_restore.h"
#include "daemon/supervisor/queues/counter_set.h"
#include "daemon/supervisor/queues/failed_queue.h"
#include "daemon/supervisor/queues/queue.h"

/* If the process has died, the queue has been seen to already. */
static void on_queue_resumed(struct call *call, const struct answer *answer)
{
    struct queue *queue = CONTAINER_OF(call, struct queue, resume_call);
    if (answer->failure && queue->context->worker->child)
        queue_fail(queue, answer->failure);
}

static void resume_queues(struct context *context)
{
    struct failure failure;
    bool intact = context_check_intact(context, &failure);
    failure.fault = XPUD__FAULT__FAULT_UNKNOWN;
    for (size_t i = context->queues.count; i-- > 0;) {
        struct queue *queue = context->queues.entries[i].value;
        if (queue->in_worker || queue->failed)
            continue;
        if (intact)
            queue_send_start(queue, &queue->resume_call, on_queue_resumed);
        else
            queue_fail(queue, &failure);
    }
}

/* Resumes the queues, now that it is known whether all of the context's memory came back. */
static void on_context_restored(struct call *call, const struct answer *answer)
{
    struct context *context = CONTAINER_OF(call, struct context, restore_call);
    if (!answer->failure && !context->closed) {
        resume_queues(context);
        Xpud__ResumeContext resume = XPUD__RESUME_CONTEXT__INIT;
        Xpud__Command command = XPUD__COMMAND__INIT;
        resume.context = context->id;
        resume.failed_queues = (ProtobufCBinaryData){sizeof context->failed_queues,
                                                     (uint8_t *)&context->failed_queues};
        command.body_case = XPUD__COMMAND__BODY_RESUME_CONTEXT;
        command.resume_context = &resume;
        worker_post(context->worker, &command);
    }
    context_unref(context);
}

void restore_context(struct context *context)
{
    context->suspect = false;
    context_send_open(context, NULL, NULL);
    for (size_t i = 0; i < context->slabs.count; i++)
        context_send_grant(context, context_slab_at(context, i)->id, NULL, NULL);
    for (size_t i = 0; i < context->modules.count; i++)
        context_send_grant(context, context->modules.entries[i].key, NULL, NULL);
    context_restore_counters(context);
    worker_ping(context->worker, &context_ref(context)->restore_call, on_context_restored);
}

void restore_worker(struct worker *worker)
{
    worker->paused = false;
    if (worker->share->residence->state != RESIDENCE_ON_DEVICE)
        worker_pause(worker, false, NULL);
    slab_restore_all(worker);
    module_restore_all(worker);
    for (size_t i = 0; i < worker->contexts.count; i++)
        restore_context(worker->contexts.entries[i].value);
}
