#include "daemon/supervisor/requests/request.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/supervisor/requests/handlers.h"
#include "daemon/supervisor/tenants/descriptors.h"
#include "daemon/telemetry/registry.h"

#define RETRY_DELAY_MS 2

/* The news that a queue has closed can come just after the request for the one that replaces it. */
#define LIMIT_PATIENCE_MS 200

static const struct rule {
    request_handler_fn *handle;
    bool before_hello; /* allowed then and only then */
    bool takes_fd;     /* the tenant may hold one more of our descriptors afterwards */
    bool borrows_fd;   /* only until the reply is sent */
    bool needs_worker; /* so it is worth running again if the worker dies */
    bool awaits_room;  /* at a limit, it is tried again for LIMIT_PATIENCE_MS */
    bool always_fails; /* a failure is its answer, and no refusal */
} rules[] = {
    [XPUD__REQUEST__BODY_HELLO] = {handle_hello, .before_hello = true},
    [XPUD__REQUEST__BODY_LIST_DEVICES] = {handle_list_devices},
    [XPUD__REQUEST__BODY_OPEN_CONTEXT] = {handle_open_context, .borrows_fd = true,
                                          .needs_worker = true},
    [XPUD__REQUEST__BODY_CLOSE_CONTEXT] = {handle_close_context},
    [XPUD__REQUEST__BODY_LEASE_SLAB] = {handle_lease_slab, .takes_fd = true, .needs_worker = true},
    [XPUD__REQUEST__BODY_RETURN_SLAB] = {handle_return_slab},
    [XPUD__REQUEST__BODY_LOAD_MODULE] = {handle_load_module, .takes_fd = true,
                                         .needs_worker = true},
    [XPUD__REQUEST__BODY_UNLOAD_MODULE] = {handle_unload_module},
    [XPUD__REQUEST__BODY_OPEN_QUEUE] = {handle_open_queue, .takes_fd = true, .needs_worker = true,
                                        .awaits_room = true},
    [XPUD__REQUEST__BODY_EXPLAIN_LOSS] = {handle_explain_loss, .always_fails = true},
    [XPUD__REQUEST__BODY_GET_STATUS] = {handle_get_status},
    [XPUD__REQUEST__BODY_LIST_JOBS] = {handle_list_jobs},
    [XPUD__REQUEST__BODY_PUBLISH_BUFFER] = {handle_publish_buffer},
    [XPUD__REQUEST__BODY_OPEN_BUFFER] = {handle_open_buffer, .borrows_fd = true,
                                         .needs_worker = true},
    [XPUD__REQUEST__BODY_REMOVE_BUFFER] = {handle_remove_buffer},
    [XPUD__REQUEST__BODY_LIST_BUFFERS] = {handle_list_buffers},
    [XPUD__REQUEST__BODY_KICK] = {handle_kick},
    [XPUD__REQUEST__BODY_GET_PROFILE] = {handle_get_profile},
    [XPUD__REQUEST__BODY_BUILD_BINARY] = {handle_build_binary, .takes_fd = true},
    [XPUD__REQUEST__BODY_GET_BINARY] = {handle_get_binary, .borrows_fd = true},
};

static const struct rule *rule_of(const Xpud__Request *message)
{
    static const struct rule unknown = {0};
    return (size_t)message->body_case < LENGTH(rules) ? &rules[message->body_case] : &unknown;
}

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
    const struct rule *rule = rule_of(request->message);
    struct failure failure;
    if (!rule->handle)
        fail(&failure, UNSUPPORTED, "this daemon (version %s) does not know that request",
             RELEASE_VERSION);
    else if ((!rule->takes_fd || descriptors_check_share(request->client->tenant, &failure)) &&
             (!rule->borrows_fd || descriptors_check_loan(request->client->tenant, &failure)) &&
             rule->handle(request, &failure))
        return;
    uint64_t waited_ms = uv_now(&request->client->server->loop) - request->arrived_ms;
    if (rule->awaits_room && failure.code == XPUD__CODE__LIMIT && waited_ms < LIMIT_PATIENCE_MS)
        request_retry(request);
    else
        request_fail(request, &failure);
}

static bool check_order(const struct client *client, const Xpud__Request *message,
                        struct failure *failure)
{
    if (message->id == 0)
        return fail(failure, PROTOCOL, "a request's id must not be 0");
    if (rule_of(message)->before_hello == client->greeted)
        return fail(failure, PROTOCOL, "the first request, and no other, must be hello");
    return true;
}

void request_start(struct client *client, Xpud__Request *message, int fd)
{
    struct failure failure;
    struct request *request = NULL;
    if (check_order(client, message, &failure) && !(request = calloc(1, sizeof *request)))
        fail_no_memory(&failure);
    if (!request) {
        message_free(message);
        close_fd(&fd);
        client_close(client, &failure);
        return;
    }
    request->client = client;
    request->message = message;
    request->fd = fd;
    client->tenant->other_fds += fd >= 0;
    request->arrived_ms = uv_now(&client->server->loop);
    client_begin_request(client);
    run(request);
}

void request_reply(struct request *request, Xpud__Reply *reply, int fd)
{
    reply->id = request->message->id;
    if (reply->failure && request->client->channel && !rule_of(request->message)->always_fails)
        registry_add_refusal(request->client->server->registry, REFUSED_REQUEST,
                             reply->failure->code);
    if (request->client->channel)
        channel_send(request->client->channel, &reply->base, &fd, fd >= 0);
    request_free(request);
}

void request_succeed(struct request *request)
{
    Xpud__Reply reply = XPUD__REPLY__INIT;
    request_reply(request, &reply, -1);
}

void request_fail(struct request *request, const struct failure *failure)
{
    if (rule_of(request->message)->needs_worker &&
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

void request_retry_all(struct server *server)
{
    struct list due;
    list_init(&due);
    list_move_all(&due, &server->retries);
    while (!list_is_empty(&due)) {
        struct request *request = CONTAINER_OF(list_shift(&due), struct request, retry_link);
        if (request->client->channel)
            run(request);
        else
            request_free(request);
    }
}

static void on_retry_timer(uv_timer_t *timer)
{
    request_retry_all(timer->data);
}

void request_retry(struct request *request)
{
    struct server *server = request->client->server;
    if (!request->client->channel) {
        request_free(request);
        return;
    }
    context_unref(request->context);
    request->context = NULL;
    if (list_is_empty(&server->retries))
        uv_timer_start(&server->retry_timer, on_retry_timer, RETRY_DELAY_MS, 0);
    list_append(&server->retries, &request->retry_link);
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
