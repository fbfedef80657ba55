#include "daemon/supervisor/requests/request.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/supervisor/base/services.h"
#include "daemon/supervisor/lifecycle/worker_process.h"
#include "daemon/supervisor/tenants/descriptors.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "daemon/telemetry/registry.h"

#define RETRY_DELAY_MS 2

/* A request that waits for a suspended tenant's memory may wait for days. */
#define QUICK_RETRIES 1000
#define SLOW_RETRY_DELAY_MS 50

/* The news that a queue has closed can come just after the request for the one that replaces it. */
#define LIMIT_PATIENCE_MS 200

static void request_free(struct request *request)
{
    request->client->tenant->other_fds -= request->fd >= 0;
    context_unref(request->context);
    client_end_request(request->client);
    message_free(request->message);
    close_fd(&request->fd);
    free(request);
}

static void run(struct request *request)
{
    const struct request_rule *rule = request->rule;
    struct failure failure;
    if (!rule->handle)
        fail(&failure, UNSUPPORTED, "this daemon (version %s) does not know that request",
             RELEASE_VERSION);
    else if ((!rule->takes_fd || descriptors_check_share(request->client->tenant, &failure)) &&
             (!rule->borrows_fd ||
              descriptors_check_temporary(request->client->tenant, &failure)) &&
             rule->handle(request, &failure))
        return;
    uint64_t waited_ms = uv_now(&request->model->services.loop) - request->arrived_ms;
    if (rule->awaits_room && failure.code == XPUD__CODE__LIMIT && waited_ms < LIMIT_PATIENCE_MS)
        request_retry(request);
    else
        request_fail(request, &failure);
}

void request_start(struct request *request)
{
    request->client->tenant->other_fds += request->fd >= 0;
    request->arrived_ms = uv_now(&request->model->services.loop);
    client_begin_request(request->client);
    run(request);
}

void request_reply(struct request *request, Xpud__Reply *reply, int fd)
{
    request_reply_with_fds(request, reply, &fd, fd >= 0);
}

void request_reply_with_fds(struct request *request, Xpud__Reply *reply, const int *fds,
                            size_t fd_count)
{
    reply->id = request->message->id;
    if (reply->failure && request->client->channel && !request->rule->always_fails)
        registry_add_refusal(request->model->services.registry, REFUSED_REQUEST,
                             reply->failure->code);
    if (request->client->channel)
        channel_send(request->client->channel, &reply->base, fds, fd_count);
    request_free(request);
}

void request_succeed(struct request *request)
{
    Xpud__Reply reply = XPUD__REPLY__INIT;
    request_reply(request, &reply, -1);
}

void request_fail(struct request *request, const struct failure *failure)
{
    if (request->rule->needs_worker &&
        (failure->code == XPUD__CODE__NOT_READY ||
         (failure->code == XPUD__CODE__DEVICE_FAULT && ++request->faults < FATAL_ATTEMPTS))) {
        request_retry(request);
        return;
    }
    struct failure sendable = *failure;
    text_repair_utf8(sendable.message);
    Xpud__Failure message = failure_to_message(&sendable);
    Xpud__Reply reply = XPUD__REPLY__INIT;
    reply.failure = &message;
    request_reply(request, &reply, -1);
}

static void run_retries(struct retry_queue *retries)
{
    struct list due;
    list_init(&due);
    list_move_all(&due, &retries->requests);
    while (!list_is_empty(&due)) {
        struct request *request = CONTAINER_OF(list_shift(&due), struct request, link);
        if (request->client->channel)
            run(request);
        else
            request_free(request);
    }
}

static void on_retry_timer(uv_timer_t *timer)
{
    run_retries(timer->data);
}

void retry_queue_init(struct retry_queue *retries, uv_loop_t *loop)
{
    list_init(&retries->requests);
    uv_timer_init(loop, &retries->timer);
    retries->timer.data = retries;
}

void retry_queue_stop(struct retry_queue *retries)
{
    run_retries(retries);
    loop_handle_close(&retries->timer);
}

void request_retry(struct request *request)
{
    struct retry_queue *retries = request->retries;
    if (!request->client->channel) {
        request_free(request);
        return;
    }
    context_unref(request->context);
    request->context = NULL;
    uint64_t delay_ms = request->retry_count < QUICK_RETRIES ? RETRY_DELAY_MS : SLOW_RETRY_DELAY_MS;
    request->retry_count += request->retry_count < QUICK_RETRIES;
    if (list_is_empty(&retries->requests) || delay_ms < uv_timer_get_due_in(&retries->timer))
        uv_timer_start(&retries->timer, on_retry_timer, delay_ms, 0);
    list_append(&retries->requests, &request->link);
}

void *reply_rows_new(size_t count, size_t row_size)
{
    void **pointers = calloc(count + 1, sizeof(void *) + row_size);
    for (size_t i = 0; pointers && i < count; i++)
        pointers[i] = (char *)&pointers[count] + i * row_size;
    return pointers;
}

bool request_find_context(struct request *request, uint64_t id, struct failure *failure)
{
    struct context *context = map_find(&request->client->contexts, id);
    if (!context)
        return fail(failure, NOT_FOUND, "this connection has no context %" PRIu64, id);
    request->context = context_ref(context);
    return true;
}

bool request_use_context(struct request *request, uint64_t id, struct failure *failure)
{
    return request_find_context(request, id, failure) &&
           (!request->context->moving || fail(failure, NOT_READY, "the context is moving")) &&
           tenant_check_device(request->client->tenant,
                               &request->context->worker->device->description, failure) &&
           worker_ensure_running(request->context->worker, failure);
}
