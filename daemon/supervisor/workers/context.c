#include "daemon/supervisor/workers/context.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/supervisor/devices/device.h"
#include "daemon/supervisor/tenants/tenant.h"

/* ---- Telling the worker. With no `call`, its answer is not awaited. ---- */

/*
 * Jobs reach the worker by a way of their own, on which they could overtake a command. A context
 * with no queue has no such way, and the command that starts its first queue comes later.
 */
static bool may_skip_answer(const struct context *context, const Xpud__Command *command)
{
    return context->queues.count == 0 && (command->body_case == XPUD__COMMAND__BODY_OPEN_CONTEXT ||
                                          command->body_case == XPUD__COMMAND__BODY_GRANT);
}

static void send_command(struct context *context, Xpud__Command *command, struct call *call,
                         call_done_fn *done)
{
    if (!call)
        worker_post(context->worker, command);
    else if (may_skip_answer(context, command))
        worker_call_or_post(context->worker, call, command, done);
    else
        worker_call(context->worker, call, command, -1, done);
}

static void send_handle(struct context *context, Xpud__Command__BodyCase verb, struct call *call,
                        call_done_fn *done)
{
    Xpud__ContextHandle handle = XPUD__CONTEXT_HANDLE__INIT;
    Xpud__Command command = XPUD__COMMAND__INIT;
    handle.context = context->id;
    command.restoring = !call;
    command.body_case = verb;
    command.open_context = &handle; /* the members of a oneof share their place */
    send_command(context, &command, call, done);
}

static void send_pair(struct context *context, Xpud__Command__BodyCase verb, uint64_t resource,
                      struct call *call, call_done_fn *done)
{
    Xpud__Grant pair = XPUD__GRANT__INIT;
    Xpud__Command command = XPUD__COMMAND__INIT;
    pair.context = context->id;
    pair.resource = resource;
    command.body_case = verb;
    command.grant = &pair;
    send_command(context, &command, call, done);
}

void context_send_open(struct context *context, struct call *call, call_done_fn *done)
{
    send_handle(context, XPUD__COMMAND__BODY_OPEN_CONTEXT, call, done);
}

void context_send_grant(struct context *context, uint64_t resource, struct call *call,
                        call_done_fn *done)
{
    send_pair(context, XPUD__COMMAND__BODY_GRANT, resource, call, done);
}

void context_send_revoke(struct context *context, uint64_t resource)
{
    send_pair(context, XPUD__COMMAND__BODY_REVOKE, resource, NULL, NULL);
}

void context_send_close(struct context *context, call_done_fn *done)
{
    send_handle(context, XPUD__COMMAND__BODY_CLOSE_CONTEXT, &context->close_call, done);
}

void context_send_release(struct context *context, call_done_fn *done)
{
    send_handle(context, XPUD__COMMAND__BODY_RELEASE_CONTEXT, &context->release_call, done);
}

/* ---- The record ---- */

struct context *context_open(struct client *client, struct worker *worker, struct failure *failure)
{
    if (client->contexts.count >= LIMIT_CLIENT_CONTEXTS) {
        fail(failure, LIMIT, "a connection has at most %d contexts", LIMIT_CLIENT_CONTEXTS);
        return NULL;
    }
    uint64_t id = tenant_new_handle(client->tenant);
    struct context *context = malloc(sizeof *context);
    if (!context || !map_insert(&client->contexts, id, context) ||
        !map_insert(&worker->contexts, id, context)) {
        map_remove(&client->contexts, id);
        free(context);
        fail_no_memory(failure);
        return NULL;
    }
    *context =
        (struct context){.client = client_ref(client), .worker = worker, .id = id, .refs = 1};
    context->origin = client_job_origin(client, worker->device);
    return context;
}

struct context *context_ref(struct context *context)
{
    context->refs++;
    return context;
}

void context_unref(struct context *context)
{
    if (!context || --context->refs > 0)
        return;
    spare_page_unmap(context->spare_page);
    client_unref(context->client);
    free(context);
}

struct hold *context_add_hold(const struct context *context, struct map *holds, uint64_t key,
                              size_t limit, const char *what, struct failure *failure)
{
    struct hold *hold = map_find(holds, key);
    if (hold) {
        hold->count++;
        return hold;
    }
    if (context->closed) {
        fail(failure, NOT_FOUND, "the context was closed");
    } else if (holds->count >= limit) {
        fail(failure, LIMIT, "a context has at most %zu %s", limit, what);
    } else if ((hold = malloc(sizeof *hold)) && map_insert(holds, key, hold)) {
        *hold = (struct hold){.count = 1};
        return hold;
    } else {
        fail_no_memory(failure);
    }
    free(hold);
    return NULL;
}
