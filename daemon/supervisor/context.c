#include "daemon/supervisor/context.h"

#include <inttypes.h>
#include <stdlib.h>

/* A client that loads one source twice gets one handle twice. */
struct module_hold {
    struct module *module;
    size_t count;
};

/* ---- Telling the worker. With no `call`, its answer is not awaited. ---- */

static void send_command(struct context *context, Xpud__Command *command, struct call *call,
                         call_done_fn *done)
{
    if (call)
        worker_call(context->worker, call, command, -1, done);
    else
        worker_post(context->worker, command);
}

static void send_handle(struct context *context, Xpud__Command__BodyCase verb, struct call *call,
                        call_done_fn *done)
{
    Xpud__ContextHandle handle = XPUD__CONTEXT_HANDLE__INIT;
    Xpud__Command command = XPUD__COMMAND__INIT;
    handle.context = context->id;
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

void context_restore_all(struct worker *worker)
{
    for (size_t i = 0; i < worker->contexts.count; i++) {
        struct context *context = worker->contexts.entries[i].value;
        context_send_open(context, NULL, NULL);
        for (size_t j = 0; j < context->slabs.count; j++) {
            const struct slab *slab = context->slabs.entries[j].value;
            context_send_grant(context, slab->id, NULL, NULL);
        }
        for (size_t j = 0; j < context->modules.count; j++)
            context_send_grant(context, context->modules.entries[j].key, NULL, NULL);
    }
}

/* ---- Opening and closing ---- */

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
    const struct device *device = worker->device;
    *context =
        (struct context){.client = client_ref(client), .worker = worker, .id = id, .refs = 1};
    context->origin = (struct job_origin){
        .client = client->id,
        .pid = (uint32_t)client->peer.pid,
        .program = client->program,
        .tenant = client->tenant->name,
        .device = device->description.index,
        .device_uuid = device->uuid_text.text,
        .device_name = device->description.properties->name,
    };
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
    client_unref(context->client);
    free(context);
}

/* Until now its last jobs could still appear in the journal. */
static void on_closed(struct call *call, UNUSED const struct answer *answer)
{
    struct context *context = CONTAINER_OF(call, struct context, close_call);
    map_remove(&context->worker->contexts, context->id);
    context_unref(context);
}

/* The worker keeps what is dropped here from reuse until the jobs in flight have ended. */
void context_close(struct context *context, bool still_mapped)
{
    if (context->closed)
        return;
    context_ref(context)->closed = true;
    map_remove(&context->client->contexts, context->id);
    send_handle(context, XPUD__COMMAND__BODY_CLOSE_CONTEXT, &context->close_call, on_closed);

    for (struct slab *slab; (slab = map_remove_last(&context->slabs));) {
        slab->single_use |= still_mapped;
        slab_drop(slab);
    }
    for (struct module_hold *hold; (hold = map_remove_last(&context->modules));) {
        module_drop(hold->module);
        free(hold);
    }
    map_fini(&context->slabs);
    map_fini(&context->modules);
    context->slab_bytes = 0;
    context_unref(context);
}

/* ---- What it holds ---- */

static bool check_can_add(const struct context *context, const struct map *map, size_t limit,
                          const char *what, struct failure *failure)
{
    if (context->closed)
        return fail(failure, NOT_FOUND, "the context was closed");
    return map->count < limit || fail(failure, LIMIT, "a context has at most %zu %s", limit, what);
}

static bool insert_slab(struct context *context, struct slab *slab, struct failure *failure)
{
    if (!check_can_add(context, &context->slabs, LIMIT_CONTEXT_SLABS, "slabs", failure))
        return false;
    if (map_find(&context->slabs, slab->address))
        return fail(failure, EXISTS, "the context already has memory at 0x%" PRIx64, slab->address);
    if (!map_insert(&context->slabs, slab->address, slab))
        return fail_no_memory(failure);
    context->slab_bytes += slab->spec.size;
    return true;
}

bool context_add_slab(struct context *context, struct slab *slab, struct failure *failure)
{
    if (insert_slab(context, slab, failure))
        return true;
    slab_drop(slab);
    return false;
}

bool context_remove_slab(struct context *context, uint64_t address, struct failure *failure)
{
    struct slab *slab = map_remove(&context->slabs, address);
    if (!slab)
        return fail(failure, BAD_POINTER, "this context has no slab at 0x%" PRIx64, address);
    context->slab_bytes -= slab->spec.size;
    send_pair(context, XPUD__COMMAND__BODY_REVOKE, slab->id, NULL, NULL);
    slab_drop(slab);
    return true;
}

static bool insert_module(struct context *context, struct module *module, struct failure *failure)
{
    if (!check_can_add(context, &context->modules, LIMIT_CONTEXT_MODULES, "modules", failure))
        return false;
    struct module_hold *hold = malloc(sizeof *hold);
    if (!hold || !map_insert(&context->modules, module->id, hold)) {
        free(hold);
        return fail_no_memory(failure);
    }
    *hold = (struct module_hold){module, 1};
    return true;
}

bool context_add_module(struct context *context, struct module *module, struct failure *failure)
{
    struct module_hold *hold = map_find(&context->modules, module->id);
    if (!hold && insert_module(context, module, failure))
        return true;
    if (hold)
        hold->count++;
    module_drop(module);
    return hold != NULL;
}

bool context_remove_module(struct context *context, uint64_t id, struct failure *failure)
{
    struct module_hold *hold = map_find(&context->modules, id);
    if (!hold)
        return fail(failure, NOT_FOUND, "this context has no module %" PRIu64, id);
    if (--hold->count > 0)
        return true;
    map_remove(&context->modules, id);
    send_pair(context, XPUD__COMMAND__BODY_REVOKE, id, NULL, NULL);
    module_drop(hold->module);
    free(hold);
    return true;
}

bool context_check_intact(const struct context *context, struct failure *failure)
{
    for (size_t i = 0; i < context->slabs.count; i++) {
        const struct slab *slab = context->slabs.entries[i].value;
        if (slab->lost)
            return fail(failure, MEMORY_LOST,
                        "this context's device memory did not survive a fault; open a new one");
    }
    return true;
}
