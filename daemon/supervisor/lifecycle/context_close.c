#include "daemon/supervisor/lifecycle/context_close.h"

#include "daemon/supervisor/lifecycle/idle_worker.h"
#include "daemon/supervisor/memory/context_slabs.h"
#include "daemon/supervisor/modules/context_modules.h"
#include "daemon/supervisor/modules/module_load.h"
#include "daemon/supervisor/queues/counter_set.h"
#include "daemon/supervisor/queues/failed_queue.h"
#include "daemon/supervisor/queues/queue.h"
#include "daemon/supervisor/workers/worker.h"

/* Frees a closed context's queues. Jobs on queues that the worker never had will not run. */
static void free_queues(struct context *context)
{
    struct failure why;
    fail(&why, CANCELLED, "not run, because its context was closed");
    while (context->queues.count > 0) {
        struct queue *queue = context->queues.entries[0].value;
        if (queue->failed)
            queue_free(queue);
        else
            queue_fail(queue, &why);
    }
    map_fini(&context->queues);
}

/* The context's record stays until this answer, since its last jobs may still be in the journal. */
static void on_closed(struct call *call, UNUSED const struct answer *answer)
{
    struct context *context = CONTAINER_OF(call, struct context, close_call);
    free_queues(context);
    context_release_unused_counters(context);
    map_remove(&context->worker->contexts, context->id);
    context->worker->unused_since_ms = uv_now(&context->worker->services->loop);
    worker_stop_if_idle_too_long(context->worker);
    context_unref(context);
}

/* The worker keeps what is dropped here from reuse until the jobs in flight have ended. */
void context_close(struct context *context, bool still_mapped)
{
    if (context->closed)
        return;
    context_ref(context)->closed = true;
    map_remove(&context->client->contexts, context->id);
    context_send_close(context, on_closed);

    context_release_slabs(context, still_mapped);
    context_release_modules(context);
    module_cancel_unwanted(context->worker);
    context_unref(context);
}

void context_close_all(struct client *client, bool still_mapped)
{
    while (client->contexts.count > 0)
        context_close(client->contexts.entries[0].value, still_mapped);
}
