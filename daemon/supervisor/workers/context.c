#include "daemon/supervisor/workers/context.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/supervisor/lifecycle/watchdog.h"
#include "daemon/supervisor/memory/buffer.h"
#include "daemon/supervisor/queues/failed_queue.h"

/* A client that loads one source twice, or opens one buffer twice, gives it back twice. */
struct hold {
    union {
        struct slab *slab;
        struct module *module;
    };
    size_t count;
    union { /* only while the context moves */
        struct slab *slab_twin;
        struct module *module_twin;
    };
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

void context_send_release(struct context *context, call_done_fn *done)
{
    send_handle(context, XPUD__COMMAND__BODY_RELEASE_CONTEXT, &context->release_call, done);
}

/* Only now is it known whether all of its memory came back. */
static void on_restored(struct call *call, const struct answer *answer)
{
    struct context *context = CONTAINER_OF(call, struct context, restore_call);
    if (!answer->failure && !context->closed) {
        queue_resume_all(context);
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

void context_restore(struct context *context)
{
    context->suspect = false;
    context_send_open(context, NULL, NULL);
    for (size_t i = 0; i < context->slabs.count; i++) {
        const struct hold *hold = context->slabs.entries[i].value;
        context_send_grant(context, hold->slab->id, NULL, NULL);
    }
    for (size_t i = 0; i < context->modules.count; i++)
        context_send_grant(context, context->modules.entries[i].key, NULL, NULL);
    worker_ping(context->worker, &context_ref(context)->restore_call, on_restored);
}

void context_restore_all(struct worker *worker)
{
    for (size_t i = 0; i < worker->contexts.count; i++)
        context_restore(worker->contexts.entries[i].value);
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
        .tenant_owner = client->tenant->owner,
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
    spare_page_unmap(context->spare_page);
    client_unref(context->client);
    free(context);
}

static void release_slab(struct context *context, struct hold *hold)
{
    context->slab_bytes -= hold->slab->spec.size;
    buffer_remove_made_by(context, hold->slab);
    slab_drop(hold->slab);
    free(hold);
}

static void release_module(struct context *context, struct hold *hold)
{
    context->client->tenant->usage[QUOTA_MODULES]--;
    module_drop(hold->module);
    free(hold);
}

/* The worker has closed those that it had. The jobs of the others will never run. */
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

/* Until now its last jobs could still appear in the journal. */
static void on_closed(struct call *call, UNUSED const struct answer *answer)
{
    struct context *context = CONTAINER_OF(call, struct context, close_call);
    free_queues(context);
    map_remove(&context->worker->contexts, context->id);
    context->worker->unused_since_ms = uv_now(&context->worker->server->loop);
    watchdog_stop_if_unused(context->worker);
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

    for (struct hold *hold; (hold = map_remove_last(&context->slabs));) {
        slab_origin(hold->slab)->single_use |= still_mapped;
        release_slab(context, hold);
    }
    for (struct hold *hold; (hold = map_remove_last(&context->modules));)
        release_module(context, hold);
    map_fini(&context->slabs);
    map_fini(&context->modules);
    module_cancel_unwanted(context->worker);
    context_unref(context);
}

/* ---- What it holds ---- */

/* Finds or makes the hold, and counts one more. */
static struct hold *add_hold(const struct context *context, struct map *holds, uint64_t key,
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

bool context_add_slab(struct context *context, struct slab *slab, struct failure *failure)
{
    struct hold *hold =
        add_hold(context, &context->slabs, slab->address, LIMIT_CONTEXT_SLABS, "slabs", failure);
    if (hold && hold->count == 1) {
        hold->slab = slab;
        context->slab_bytes += slab->spec.size;
    } else {
        slab_drop(slab);
    }
    return hold != NULL;
}

bool context_add_module(struct context *context, struct module *module, struct failure *failure)
{
    struct tenant *tenant = context->client->tenant;
    struct hold *hold = NULL;
    if (map_find(&context->modules, module->id) ||
        tenant_check_quota(tenant, QUOTA_MODULES, failure))
        hold = add_hold(context, &context->modules, module->id, LIMIT_CONTEXT_MODULES, "modules",
                        failure);
    if (hold && hold->count == 1) {
        hold->module = module;
        tenant->usage[QUOTA_MODULES]++;
    } else {
        module_drop(module);
    }
    return hold != NULL;
}

struct slab *context_find_slab(const struct context *context, uint64_t address,
                               struct failure *failure)
{
    const struct hold *hold = map_find(&context->slabs, address);
    if (!hold)
        fail(failure, BAD_POINTER, "this context has no slab at 0x%" PRIx64, address);
    return hold ? hold->slab : NULL;
}

bool context_remove_slab(struct context *context, uint64_t address, struct failure *failure)
{
    if (!context_find_slab(context, address, failure))
        return false;
    struct hold *hold = map_find(&context->slabs, address);
    if (--hold->count == 0) {
        map_remove(&context->slabs, address);
        send_pair(context, XPUD__COMMAND__BODY_REVOKE, hold->slab->id, NULL, NULL);
        release_slab(context, hold);
    }
    return true;
}

bool context_remove_module(struct context *context, uint64_t id, struct failure *failure)
{
    struct hold *hold = map_find(&context->modules, id);
    if (!hold)
        return fail(failure, NOT_FOUND, "this context has no module %" PRIu64, id);
    if (--hold->count == 0) {
        map_remove(&context->modules, id);
        send_pair(context, XPUD__COMMAND__BODY_REVOKE, id, NULL, NULL);
        release_module(context, hold);
    }
    return true;
}

bool context_check_intact(const struct context *context, struct failure *failure)
{
    for (size_t i = 0; i < context->slabs.count; i++) {
        const struct hold *hold = context->slabs.entries[i].value;
        if (hold->slab->lost)
            return fail(failure, MEMORY_LOST,
                        "this context's device memory did not survive a fault; open a new one");
    }
    return true;
}

/* ---- Moving. Every twin is made, which can fail, before any takes its original's place. ---- */

/* A request that is under way may be about to give it something of the old worker's. */
bool context_can_move(const struct context *context)
{
    for (size_t i = 0; i < context->slabs.count; i++) {
        if (((const struct hold *)context->slabs.entries[i].value)->slab->fd < 0)
            return false;
    }
    return !context->closed && context->refs == 1;
}

static bool make_twins(struct context *context, struct worker *to, struct failure *failure)
{
    for (size_t i = 0; i < context->slabs.count; i++) {
        struct hold *hold = context->slabs.entries[i].value;
        if (!(hold->slab_twin = slab_twin(hold->slab, to, failure)))
            return false;
    }
    for (size_t i = 0; i < context->modules.count; i++) {
        struct hold *hold = context->modules.entries[i].value;
        if (!(hold->module_twin = module_twin(hold->module, to, failure)))
            return false;
    }
    return map_insert(&to->contexts, context->id, context) || fail_no_memory(failure);
}

bool context_move(struct context *context, struct worker *to, struct failure *failure)
{
    bool ok = make_twins(context, to, failure);
    for (size_t i = 0; i < context->slabs.count; i++) {
        struct hold *hold = context->slabs.entries[i].value;
        if (hold->slab_twin)
            slab_drop(ok ? hold->slab : hold->slab_twin);
        hold->slab = ok ? hold->slab_twin : hold->slab;
        hold->slab_twin = NULL;
    }
    for (size_t i = 0; i < context->modules.count; i++) {
        struct hold *hold = context->modules.entries[i].value;
        if (hold->module_twin)
            module_drop(ok ? hold->module : hold->module_twin);
        hold->module = ok ? hold->module_twin : hold->module;
        hold->module_twin = NULL;
    }
    if (ok) {
        map_remove(&context->worker->contexts, context->id);
        context->worker = to;
    }
    return ok;
}
