#include "daemon/supervisor/requests/handle_module.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "daemon/supervisor/lifecycle/worker_process.h"
#include "daemon/supervisor/modules/context_modules.h"
#include "daemon/supervisor/modules/module_load.h"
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

static void reply_with_module(struct request *request, Xpud__Module *description)
{
    Xpud__Reply reply = XPUD__REPLY__INIT;
    reply.body_case = XPUD__REPLY__BODY_MODULE;
    reply.module = description;
    request_reply(request, &reply, -1);
}

/* `kernels` has room for a pointer to each of the module's kernels. */
static void describe_module(struct request *request, struct module *module, Xpud__Kernel **kernels)
{
    const Xpud__Module *loaded = module->loaded->module;
    const struct module *code = module_code(module);
    Xpud__Module description = XPUD__MODULE__INIT;
    description.module = module->id;
    description.build_log = code->build_log;
    description.state_bytes = code->state_bytes;
    description.cached = request->load.cached;
    description.n_kernels = loaded->n_kernels;
    description.kernels = kernels;
    for (uint32_t i = 0; i < loaded->n_kernels; i++)
        kernels[i] = module_describe_kernel(module, i);

    Xpud__Slab state = XPUD__SLAB__INIT;
    if (module->variables && !code->state_in_code) {
        state.address = module->variables->address;
        state.size = module->variables->spec.size;
        state.kind = module->variables->spec.kind;
        state.identity = request->model->services.started_ns + slab_origin(module->variables)->id;
        description.state = &state;
        description.n_variables = loaded->n_variables;
        description.variables = loaded->variables;
    }
    struct meter *meter = request->context->worker->share->meter;
    meter->values[description.cached ? METER_MODULE_HITS : METER_MODULE_MISSES]++;
    reply_with_module(request, &description);
}

static void on_module_granted(struct call *call, const struct answer *answer)
{
    struct request *request = CONTAINER_OF(call, struct request, call);
    struct module *module = request->module;
    Xpud__Kernel **kernels = calloc(module->loaded->module->n_kernels + 1, sizeof *kernels);
    if (kernels && !answer->failure) {
        describe_module(request, module, kernels);
    } else {
        struct failure failure;
        context_remove_module(request->context, module->id, &failure);
        fail_no_memory(&failure);
        request_fail(request, answer->failure ? answer->failure : &failure);
    }
    free(kernels);
    module_drop(module);
}

static void refuse_load(struct request *request, const struct module_outcome *outcome)
{
    const struct failure *failure = outcome->failure;
    struct failure refusal = *failure;
    if (outcome->refused_bytes > 0 &&
        memory_is_coming_back(request, XPUD__MEMORY_KIND__MEMORY_DEVICE, outcome->refused_bytes,
                              &refusal))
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
        module_instantiate(outcome, request->context, request->load.lowest_address, waiter);
        return;
    }
    struct failure failure;
    module->holders++; /* the request's own, since the context may close before the answer */
    if (context_add_module(request->context, module, &failure)) {
        request->module = module;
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
        request->waiter = (struct module_waiter){
            .context = context, .start_worker = worker_ensure_running, .ready = on_module_ready};
        module_acquire(context->worker, request->load.key, request->fd, request->load.lazy,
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

static bool load_module(struct request *request, uint64_t context, struct failure *failure)
{
    if (!memfd_check_content(request->fd, LIMIT_MODULE_BYTES, failure)) {
        failure_prefix(failure, "the module's descriptor");
        return false;
    }
    if (!request_use_context(request, context, failure))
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

bool handle_load_module(struct request *request, struct failure *failure)
{
    return load_module(request, request->message->load_module->context, failure);
}

bool handle_load_module_with(struct request *request, struct failure *failure)
{
    const Xpud__LoadModuleWith *message = request->message->load_module_with;
    request->load.lazy = message->lazy;
    request->load.lowest_address = message->lowest_address;
    return load_module(request, message->context, failure);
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

/* ---- Kernels of lazy modules ---- */

static bool check_kernel_index(const struct module *module, uint32_t index, struct failure *failure)
{
    size_t count = module->loaded->module->n_kernels;
    return index < count ||
           fail(failure, NOT_FOUND, "there is no kernel %u; the module has %zu", index, count);
}

/* Answers with the kernel, or with its failure if the device cannot run it. */
static void reply_with_kernel(struct request *request, Xpud__Kernel *kernel, bool cached)
{
    if (kernel->failure) {
        struct failure failure;
        failure_from_message(&failure, kernel->failure);
        job_name_kernel(kernel->name, &failure);
        text_repair_utf8(failure.message);
        reply_with_details(request, &(struct module_outcome){.build_log = "", .failure = &failure});
        return;
    }
    Xpud__Module description = XPUD__MODULE__INIT;
    description.module = request->message->get_kernel->module;
    description.cached = cached;
    description.n_kernels = 1;
    description.kernels = &kernel;
    reply_with_module(request, &description);
}

static void on_kernel_ready(struct module_waiter *waiter, const struct module_outcome *outcome)
{
    struct request *request = CONTAINER_OF(waiter, struct request, waiter);
    struct module *module = request->module;
    Xpud__Kernel *kernel = module_describe_kernel(module, waiter->kernel);
    if (module->worker != request->context->worker) { /* the context has moved meanwhile */
        request_retry(request);
    } else if (outcome->module) {
        reply_with_kernel(request, kernel, outcome->cached);
    } else {
        struct failure failure = *outcome->failure;
        job_name_kernel(kernel->name, &failure);
        text_repair_utf8(failure.message);
        struct module_outcome refusal = *outcome;
        refusal.failure = &failure;
        refuse_load(request, &refusal);
    }
    if (outcome->module)
        module_drop(outcome->module);
    module_drop(module);
}

bool handle_get_kernel(struct request *request, struct failure *failure)
{
    const Xpud__GetKernel *message = request->message->get_kernel;
    struct module *module = NULL;
    if (!request_use_context(request, message->context, failure) ||
        !(module = context_find_module(request->context, message->module, failure)) ||
        !check_kernel_index(module, message->kernel, failure))
        return false;
    struct module *code = module_code(module);
    if (!code->lazy) {
        reply_with_kernel(request, module_describe_kernel(module, message->kernel), true);
        return true;
    }
    request->module = module;
    module->holders++;
    request->waiter = (struct module_waiter){.context = request->context,
                                             .start_worker = worker_ensure_running,
                                             .ready = on_kernel_ready};
    module_acquire_kernel(code, message->kernel, &request->waiter);
    return true;
}

bool handle_prefetch_kernels(struct request *request, struct failure *failure)
{
    const Xpud__PrefetchKernels *message = request->message->prefetch_kernels;
    struct module *module = NULL;
    if (!request_find_context(request, message->context, failure) ||
        !tenant_check_device(request->client->tenant,
                             &request->context->worker->device->description, failure) ||
        !(module = context_find_module(request->context, message->module, failure)))
        return false;
    for (size_t i = 0; i < message->n_kernels; i++) {
        if (!check_kernel_index(module, message->kernels[i], failure))
            return false;
    }
    for (size_t i = 0; module_code(module)->lazy && i < message->n_kernels; i++)
        module_prefetch_kernel(module_code(module), message->kernels[i]);
    request_succeed(request);
    return true;
}
