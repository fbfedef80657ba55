#include "daemon/supervisor/requests/handle_module.h"

#include <sys/stat.h>

#include "daemon/supervisor/lifecycle/worker_process.h"
#include "daemon/supervisor/modules/context_modules.h"
#include "daemon/supervisor/modules/module.h"
#include "daemon/supervisor/requests/reclaim.h"
#include "daemon/supervisor/tenants/tenant.h"
#include "daemon/supervisor/workers/context.h"
#include "daemon/supervisor/workers/worker.h"

/* Hashing this much takes no longer than a trip to the thread pool. */
#define SMALL_MODULE_BYTES (64 << 10)

/* A failure's reply has a module too, with only the log or the memory that it lacked. */
static void reply_with_details(struct request *request, const struct module_outcome *outcome)
{
    Xpud__Failure failure = failure_to_message(outcome->failure);
    Xpud__Module module = XPUD__MODULE__INIT;
    module.build_log = (char *)outcome->build_log;
    module.state_bytes = outcome->refused_bytes;
    Xpud__Reply reply = XPUD__REPLY__INIT;
    reply.failure = &failure;
    reply.body_case = XPUD__REPLY__BODY_MODULE;
    reply.module = &module;
    request_reply(request, &reply, -1);
}

static void on_module_granted(struct call *call, const struct answer *answer)
{
    struct request *request = CONTAINER_OF(call, struct request, call);
    struct module *module = request->load.module;
    if (answer->failure) {
        struct failure ignored;
        context_remove_module(request->context, module->id, &ignored);
        request_fail(request, answer->failure);
    } else {
        Xpud__Module description = *module->loaded->module;
        description.module = module->id;
        description.build_log = module_code(module)->build_log;
        description.state_bytes = module_code(module)->state_bytes;
        description.cached = request->load.cached;
        struct meter *meter = request->context->worker->share->meter;
        meter->values[description.cached ? METER_MODULE_HITS : METER_MODULE_MISSES]++;
        Xpud__Reply reply = XPUD__REPLY__INIT;
        reply.body_case = XPUD__REPLY__BODY_MODULE;
        reply.module = &description;
        request_reply(request, &reply, -1);
    }
    module_drop(module);
}

static void refuse_load(struct request *request, const struct module_outcome *outcome)
{
    const struct failure *failure = outcome->failure;
    if (outcome->refused_bytes > 0 &&
        memory_is_coming_back(request, XPUD__MEMORY_KIND__MEMORY_DEVICE, outcome->refused_bytes,
                              failure))
        request_retry(request);
    else if ((outcome->build_log[0] || outcome->refused_bytes > 0) &&
             failure->code != XPUD__CODE__DEVICE_FAULT && failure->code != XPUD__CODE__NOT_READY)
        reply_with_details(request, outcome);
    else
        request_fail(request, failure);
}

static void on_module_ready(struct module_waiter *waiter, const struct module_outcome *outcome)
{
    struct request *request = CONTAINER_OF(waiter, struct request, waiter);
    struct module *module = outcome->module;
    if (!module) {
        refuse_load(request, outcome);
        return;
    }
    if (module->worker != request->context->worker) { /* the context has moved meanwhile */
        module_drop(module);
        request_retry(request);
        return;
    }
    if (module->state_bytes > 0) {
        module_instantiate(outcome, request->context->id, waiter);
        return;
    }
    struct failure failure;
    module->holders++; /* the request's own, since the context may close before the answer */
    if (context_add_module(request->context, module, &failure)) {
        request->load.module = module;
        request->load.cached = outcome->cached;
        context_send_grant(request->context, module->id, &request->call, on_module_granted);
    } else {
        module_drop(module);
        request_fail(request, &failure);
    }
}

static void hash_source(uv_work_t *work)
{
    struct request *request = CONTAINER_OF(work, struct request, work);
    request->load.hashed = module_hash_source(request->fd, request->load.key);
}

static void acquire_by_hash(struct request *request)
{
    struct context *context = request->context;
    struct failure failure;
    if (!request->load.hashed) {
        fail(&failure, INVALID_ARGUMENT, "the module's descriptor cannot be read");
    } else if (context->closed) {
        fail(&failure, NOT_FOUND, "the context was closed");
    } else if (worker_ensure_running(context->worker, &failure)) {
        request->waiter.has_left = &context->closed;
        request->waiter.ready = on_module_ready;
        module_acquire(context->worker, request->load.key, request->fd, worker_ensure_running,
                       &request->waiter);
        return;
    }
    request_fail(request, &failure);
}

static void on_hashed_on_pool(uv_work_t *work, UNUSED int status)
{
    struct request *request = CONTAINER_OF(work, struct request, work);
    request->client->tenant->hashing = false;
    acquire_by_hash(request);
}

bool handle_load_module(struct request *request, struct failure *failure)
{
    if (!memfd_check_content(request->fd, LIMIT_MODULE_BYTES, failure)) {
        failure_prefix(failure, "the module's descriptor");
        return false;
    }
    if (!request_use_context(request, request->message->load_module->context, failure))
        return false;
    struct stat source;
    if (fstat(request->fd, &source) == 0 && source.st_size <= SMALL_MODULE_BYTES) {
        hash_source(&request->work);
        acquire_by_hash(request);
        return true;
    }
    /* A tenant hashes one source at a time, or it could fill the thread pool, which all share. */
    struct tenant *tenant = request->client->tenant;
    if (tenant->hashing)
        return fail(failure, NOT_READY, "another module is being read");
    tenant->hashing = true;
    uv_queue_work(&request->model->services.loop, &request->work, hash_source, on_hashed_on_pool);
    return true;
}

bool handle_unload_module(struct request *request, struct failure *failure)
{
    const Xpud__UnloadModule *message = request->message->unload_module;
    if (!request_find_context(request, message->context, failure) ||
        !context_remove_module(request->context, message->module, failure))
        return false;
    request_succeed(request);
    return true;
}
