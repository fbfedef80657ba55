#include "daemon/supervisor/requests/handle_queue.h"

#include "daemon/supervisor/memory/context_slabs.h"
#include "daemon/supervisor/queues/queue.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "daemon/supervisor/workers/context.h"
#include "daemon/supervisor/workers/worker.h"

static void on_queue_started(struct call *call, const struct answer *answer)
{
    struct request *request = CONTAINER_OF(call, struct request, call);
    int socket = request->queue.socket;
    struct failure failure;
    if (answer->failure)
        queue_free(map_find(&request->context->queues, request->queue.id));
    /* Checked now, because a new worker answers only after it has restored what it could. */
    if (answer->failure || !context_check_intact(request->context, &failure)) {
        request_fail(request, answer->failure ? answer->failure : &failure);
    } else {
        Xpud__Queue queue = XPUD__QUEUE__INIT;
        queue.queue = request->queue.id;
        queue.worker = request->queue.id;
        Xpud__Reply reply = XPUD__REPLY__INIT;
        reply.body_case = XPUD__REPLY__BODY_QUEUE;
        reply.queue = &queue;
        request_reply(request, &reply, socket);
    }
    close(socket);
}

static bool check_room(const struct context *context, struct failure *failure)
{
    if (context->queues.count >= LIMIT_CONTEXT_QUEUES)
        return fail(failure, LIMIT, "a context has at most %d queues", LIMIT_CONTEXT_QUEUES);
    return tenant_check_quota(context->client->tenant, QUOTA_QUEUES, failure);
}

bool handle_open_queue(struct request *request, struct failure *failure)
{
    const Xpud__OpenQueue *options = request->message->open_queue;
    if (options->last_sequence > INT64_MAX)
        return fail(failure, INVALID_ARGUMENT, "a sequence number must fit in 63 bits");
    if ((unsigned)options->priority > XPUD__PRIORITY__PRIORITY_HIGH)
        return fail(failure, INVALID_ARGUMENT, "there is no priority %d", options->priority);
    if ((unsigned)options->timing > XPUD__TIMING__TIMING_NONE)
        return fail(failure, INVALID_ARGUMENT, "there is no profiling level %d", options->timing);
    if (!request_use_context(request, options->context, failure) ||
        !check_room(request->context, failure))
        return false;
    struct queue *queue = queue_new(request->context, options, &request->queue.socket, failure);
    if (!queue)
        return false;
    request->queue.id = queue->settings.queue;
    queue_send_start(queue, &request->call, on_queue_started);
    return true;
}

/* We hold every queue's socket too, so no client sees one close before we know why. */
bool handle_explain_loss(struct request *request, struct failure *failure)
{
    if (!request_find_context(request, request->message->explain_loss->context, failure))
        return false;
    if (request->model->services.stopping)
        return fail(failure, SHUTTING_DOWN, "the daemon is shutting down");
    if (request->context->loss.code == XPUD__CODE__OK)
        return fail(failure, SYSTEM, "the worker closed the queue; the daemon's log says why");
    *failure = request->context->loss;
    return false;
}
