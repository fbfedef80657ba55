#include "client/lib/module/module.h"

#include <stdlib.h>
#include <string.h>

#include "client/lib/base/error.h"
#include "client/source/source.h"
#include "proto/base/file.h"

static void unload_in_daemon(const xpud_context *context, uint64_t id)
{
    Xpud__UnloadModule message = XPUD__UNLOAD_MODULE__INIT;
    message.context = context->remote.id;
    message.module = id;
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_UNLOAD_MODULE;
    request.unload_module = &message;
    struct failure ignored;
    link_tell(context->remote.link, &request, &ignored);
}

/* Unloads and frees the module. The caller deals with the module's reference to its context. */
static void module_free(xpud_module *module)
{
    if (module->id)
        unload_in_daemon(module->context, module->id);
    for (uint32_t i = 0; i < module->info.kernel_count; i++) {
        free(module->kernels[i].params);
        free(module->kernels[i].param_pointers);
    }
    free(module->kernels);
    message_free(module->reply);
    free(module);
}

static bool describe_kernel(struct xpud_kernel *kernel, const Xpud__Kernel *signature)
{
    kernel->signature = signature;
    kernel->params = calloc(signature->n_params + 1, sizeof *kernel->params);
    kernel->param_pointers = calloc(signature->n_params + 1, sizeof *kernel->param_pointers);
    if (!kernel->params || !kernel->param_pointers)
        return false;
    for (size_t i = 0; i < signature->n_params; i++) {
        const Xpud__Param *param = signature->params[i];
        kernel->param_pointers[i] = &kernel->params[i];
        kernel->params[i] = (xpud_param_info){
            .struct_size = sizeof(xpud_param_info),
            .name = param->name,
            .type_name = param->type_name,
            .kind = (xpud_arg_kind)param->kind,
            .type = (xpud_type)param->type,
            .lanes = param->lanes,
            .size = param->size,
            .sign_unknown = param->sign_unknown,
            .qualifiers = param->qualifiers,
        };
    }
    kernel->info = (xpud_kernel_info){
        .struct_size = sizeof kernel->info,
        .name = signature->name,
        .params = kernel->param_pointers,
        .param_count = (uint32_t)signature->n_params,
        .max_group_size = signature->max_group_size,
        .group_size_multiple = signature->group_size_multiple,
        .local_bytes = signature->local_bytes,
        .private_bytes = signature->private_bytes,
        .attributes = signature->attributes,
    };
    if (signature->n_required_group == 3)
        memcpy(kernel->info.required_group, signature->required_group,
               sizeof kernel->info.required_group);
    return true;
}

static bool describe_module(xpud_module *module, struct failure *failure)
{
    const Xpud__Module *message = module->reply->module;
    module->id = message->module;
    module->kernels = calloc(message->n_kernels + 1, sizeof *module->kernels);
    if (!module->kernels)
        return fail_no_memory(failure);
    module->info = (xpud_module_info){sizeof module->info, (uint32_t)message->n_kernels,
                                      message->cached, message->build_log, message->state_bytes};
    for (uint32_t i = 0; i < module->info.kernel_count; i++) {
        module->kernels[i].module = module;
        module->kernels[i].index = i;
        if (!describe_kernel(&module->kernels[i], message->kernels[i]))
            return fail_no_memory(failure);
    }
    return true;
}

static bool load_in_daemon(xpud_module *module, int source_fd, struct failure *failure)
{
    Xpud__ContextHandle handle = XPUD__CONTEXT_HANDLE__INIT;
    handle.context = module->context->remote.id;
    struct link_call call = {
        .request = XPUD__REQUEST__INIT, .send_fd = &source_fd, .expect = XPUD__REPLY__BODY_MODULE};
    call.request.body_case = XPUD__REQUEST__BODY_LOAD_MODULE;
    call.request.load_module = &handle;
    bool ok = link_call(module->context->remote.link, &call, failure);
    message_free(module->reply);
    module->reply = call.reply;
    call.reply = NULL;
    link_call_fini(&call);
    return ok;
}

/*
 * Returns the Module in the daemon's last reply, or NULL. A refusal may carry one too, with the
 * build's log or the size of the memory that was lacking.
 */
static const Xpud__Module *module_in_reply(const xpud_module *module)
{
    const Xpud__Reply *reply = module->reply;
    return reply && reply->body_case == XPUD__REPLY__BODY_MODULE ? reply->module : NULL;
}

struct load_attempt {
    xpud_module *module;
    int source_fd;
};

static bool load_again(struct block_allocator *allocator, void *data, struct failure *failure)
{
    const struct load_attempt *attempt = data;
    pthread_mutex_unlock(&allocator->lock);
    bool loaded = load_in_daemon(attempt->module, attempt->source_fd, failure);
    pthread_mutex_lock(&allocator->lock);
    return loaded;
}

/*
 * Loads the module. If the daemon lacks memory for its variables or stacks, this returns what the
 * context has freed, and tries again.
 */
static bool load_making_room(xpud_module *module, int source_fd, struct failure *failure)
{
    if (load_in_daemon(module, source_fd, failure))
        return true;
    const Xpud__Module *refused = module_in_reply(module);
    if (!refused || refused->state_bytes == 0 ||
        !allocator_lock(&module->context->allocator, failure))
        return false;
    struct load_attempt attempt = {module, source_fd};
    retire_collect(&module->context->allocator.retire_list);
    bool loaded =
        allocator_retry_after_shortage(&module->context->allocator, load_again, &attempt, failure);
    allocator_unlock(&module->context->allocator);
    return loaded;
}

/*
 * Has the daemon load a module, and takes over `source_fd`. If that is -1, packing the source has
 * failed and `failure` says why.
 */
static xpud_status load_from_source(xpud_context *context, int source_fd, xpud_module **out,
                                    struct failure *failure)
{
    if (source_fd < 0)
        return error_report(failure);
    xpud_module *module = calloc(1, sizeof *module);
    if (!module) {
        close(source_fd);
        return error_unless(fail_no_memory(failure), failure);
    }
    module->refs = 1;
    module->context = context;
    bool ok = load_making_room(module, source_fd, failure) && describe_module(module, failure);
    close(source_fd);
    if (ok) {
        xpud_context_retain(context);
        *out = module;
        return XPUD_OK;
    }
    const Xpud__Module *refused = module_in_reply(module);
    xpud_status status = error_report_with_log(failure, refused ? refused->build_log : "");
    module_free(module);
    return status;
}

xpud_status xpud_module_load_file(xpud_context *context, const char *path, const char *options,
                                  xpud_module **module)
{
    if (module)
        *module = NULL;
    if (!context || !path || !module)
        return error_null();
    struct failure failure;
    return load_from_source(context, source_pack_file(path, options, &failure), module, &failure);
}

xpud_status xpud_module_load(xpud_context *context, const char *name, const void *data, size_t size,
                             const char *options, xpud_module **module)
{
    if (module)
        *module = NULL;
    if (!context || !data || !module)
        return error_null();
    struct failure failure;
    int source_fd = source_pack_memory(name ? name : "module.cl", data, size, options, &failure);
    return load_from_source(context, source_fd, module, &failure);
}

xpud_status xpud_module_load_builtin(xpud_context *context, xpud_module **module)
{
    if (module)
        *module = NULL;
    if (!context || !module)
        return error_null();
    struct failure failure;
    return load_from_source(context, source_pack_builtin(&failure), module, &failure);
}

static uint64_t variable_slab_bytes(const xpud_module *module)
{
    return round_up(module->info.state_bytes, SLAB_UNIT_BYTES);
}

static void release_module(struct retired_object *retired)
{
    xpud_module *module = CONTAINER_OF(retired, xpud_module, retired);
    struct trimmer *trimmer = &module->context->allocator.trimmer;
    uint64_t slab_bytes = variable_slab_bytes(module);
    module_free(module);
    trimmer_note_returned(trimmer, slab_bytes);
}

void xpud_module_unload(xpud_module *module)
{
    struct failure ignored;
    xpud_context *context = module ? module->context : NULL;
    if (!module || atomic_fetch_sub(&module->refs, 1) > 1 ||
        !allocator_lock(&context->allocator, &ignored))
        return;
    /* Submitted launches may still need the module. */
    trimmer_retire_object(&context->allocator.trimmer, &module->retired,
                          variable_slab_bytes(module), release_module);
    allocator_unlock(&context->allocator);
    xpud_context_close(context);
}

xpud_context *xpud_module_context(const xpud_module *module)
{
    return module ? module->context : NULL;
}

const xpud_module *xpud_kernel_module(const xpud_kernel *kernel)
{
    return kernel ? kernel->module : NULL;
}

const xpud_module_info *xpud_module_get_info(const xpud_module *module)
{
    return module ? &module->info : NULL;
}

const xpud_kernel_info *xpud_kernel_get_info(const xpud_kernel *kernel)
{
    return kernel ? &kernel->info : NULL;
}

xpud_status xpud_module_get_kernel(const xpud_module *module, uint32_t index,
                                   const xpud_kernel **kernel)
{
    if (kernel)
        *kernel = NULL;
    if (!module || !kernel)
        return error_null();
    if (index < module->info.kernel_count) {
        *kernel = &module->kernels[index];
        return XPUD_OK;
    }
    struct failure failure;
    fail(&failure, NOT_FOUND, "there is no kernel %u; the module has %u", index,
         module->info.kernel_count);
    return error_report(&failure);
}

static void list_kernel_names(const xpud_module *module, char *list, size_t capacity)
{
    const size_t tail_bytes = 32;
    size_t used = 0;
    snprintf(list, capacity, "none");
    for (uint32_t i = 0; i < module->info.kernel_count; i++) {
        const char *name = module->kernels[i].info.name;
        if (used + strlen(name) + tail_bytes > capacity) {
            snprintf(list + used, capacity - used, " and %u more", module->info.kernel_count - i);
            return;
        }
        used += (size_t)snprintf(list + used, capacity - used, "%s%s", i ? ", " : "", name);
    }
}

xpud_status xpud_module_find_kernel(const xpud_module *module, const char *name,
                                    const xpud_kernel **kernel)
{
    if (kernel)
        *kernel = NULL;
    if (!module || !name || !kernel)
        return error_null();
    for (uint32_t i = 0; i < module->info.kernel_count; i++) {
        if (strcmp(module->kernels[i].info.name, name) == 0)
            return xpud_module_get_kernel(module, i, kernel);
    }
    struct failure failure;
    char names[1700];
    list_kernel_names(module, names, sizeof names);
    fail(&failure, NOT_FOUND, "there is no kernel '%.200s'; the module has %s", name, names);
    return error_report(&failure);
}
