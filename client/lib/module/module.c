#include "client/lib/module/module.h"

#include <stdlib.h>
#include <string.h>

#include "client/lib/base/error.h"
#include "client/lib/base/options.h"
#include "client/lib/memory/lease.h"
#include "client/lib/memory/mapping.h"
#include "client/source/source.h"
#include "proto/base/file.h"

#define UNNAMED_MODULE "module.cl"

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
    for (uint32_t i = 0; i < module->info.kernel_count; i++)
        kernel_fini(&module->kernels[i]);
    free(module->kernels);
    message_free(module->reply);
    pthread_mutex_destroy(&module->lock);
    free(module);
}

/* ---- Asking the daemon ---- */

/*
 * Returns the Module in the daemon's reply, or NULL. A refusal may carry one too, with the build's
 * log or the size of the memory that was lacking.
 */
static const Xpud__Module *module_in_reply(const struct link_call *call)
{
    const Xpud__Reply *reply = call->reply;
    return reply && reply->body_case == XPUD__REPLY__BODY_MODULE ? reply->module : NULL;
}

bool module_call(xpud_context *context, struct link_call *call, struct failure *failure)
{
    call->expect = XPUD__REPLY__BODY_MODULE;
    if (link_call(context->remote.link, call, failure))
        return true;
    const Xpud__Module *refused = module_in_reply(call);
    return refused && refused->state_bytes > 0 &&
           allocator_repeat_call(&context->allocator, call, failure);
}

xpud_status module_report_refusal(const struct link_call *call, const struct failure *failure)
{
    const Xpud__Module *refused = module_in_reply(call);
    return error_report_with_log(failure, refused ? refused->build_log : "");
}

/* ---- Loading ---- */

static bool add_variables(xpud_context *context, const Xpud__Module *loaded,
                          struct failure *failure)
{
    if (!loaded->state)
        return true;
    if (!allocator_lock(&context->allocator, failure))
        return false;
    bool added = variables_add(&context->allocator.variables, loaded, failure);
    allocator_unlock(&context->allocator);
    return added;
}

/* The allocator's lock is held. */
static void remove_variables(xpud_module *module)
{
    struct block_allocator *allocator = &module->context->allocator;
    if (!module->reply->module->state)
        return;
    variables_remove(&allocator->variables, module->reply->module);
    allocator->freed_blocks++;
}

static bool describe_module(xpud_module *module, const Xpud__Module *message,
                            struct failure *failure)
{
    module->kernels = calloc(message->n_kernels + 1, sizeof *module->kernels);
    if (!module->kernels)
        return fail_no_memory(failure);
    module->info = (xpud_module_info){sizeof module->info, (uint32_t)message->n_kernels,
                                      message->cached, message->build_log, message->state_bytes};
    for (uint32_t i = 0; i < module->info.kernel_count; i++) {
        module->kernels[i].module = module;
        module->kernels[i].index = i;
        if (!kernel_init(&module->kernels[i], message->kernels[i]))
            return fail_no_memory(failure);
    }
    return true;
}

/* Makes a module from the reply to a load, and takes that reply. A failure unloads the module. */
static xpud_module *module_new(xpud_context *context, struct link_call *call,
                               struct failure *failure)
{
    const Xpud__Module *loaded = call->reply->module;
    xpud_module *module = malloc(sizeof *module);
    if (!module) {
        unload_in_daemon(context, loaded->module);
        fail_no_memory(failure);
        return NULL;
    }
    *module = (xpud_module){.refs = 1, .context = context, .id = loaded->module};
    pthread_mutex_init(&module->lock, NULL);
    if (!describe_module(module, loaded, failure) || !add_variables(context, loaded, failure)) {
        module_free(module);
        return NULL;
    }
    module->reply = call->reply;
    call->reply = NULL;
    allocator_note_made(&context->allocator, &module->retired);
    xpud_context_retain(context);
    return module;
}

/*
 * Has the daemon load a module, and takes over `source_fd`. If that is -1, packing the source has
 * failed and `failure` says why. If this process has something else at the address of the module's
 * variables, the module is loaded again with a higher one.
 */
static xpud_status load_from_source(xpud_context *context, int source_fd, bool eager,
                                    xpud_module **module, struct failure *failure)
{
    if (source_fd < 0)
        return error_report(failure);
    Xpud__LoadModuleWith message = XPUD__LOAD_MODULE_WITH__INIT;
    message.context = context->remote.id;
    message.lazy = !eager;
    message.lowest_address = slab_mapping_lowest_address();
    struct link_call call = {.request = XPUD__REQUEST__INIT, .send_fd = &source_fd};
    call.request.body_case = XPUD__REQUEST__BODY_LOAD_MODULE_WITH;
    call.request.load_module_with = &message;
    for (size_t attempt = 0; module_call(context, &call, failure); attempt++) {
        const Xpud__Slab *state = call.reply->module->state;
        *module = module_new(context, &call, failure);
        if (*module || !state || failure->code != XPUD__CODE__EXISTS ||
            attempt + 1 == MAX_PLACEMENTS)
            break;
        message.lowest_address = state->address + (FIRST_STRIDE_BYTES << attempt);
        link_call_fini(&call);
    }
    xpud_status status = *module ? XPUD_OK : module_report_refusal(&call, failure);
    link_call_fini(&call);
    close(source_fd);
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
    return load_from_source(context, source_pack_file(path, options, &failure), false, module,
                            &failure);
}

static bool constants_have_values(const xpud_module_options *options)
{
    for (size_t i = 0; i < options->spec_constant_count; i++) {
        if (!options->spec_constants || !options->spec_constants[i].value)
            return false;
    }
    return true;
}

xpud_status xpud_module_load_with(xpud_context *context, const xpud_source *source,
                                  const xpud_module_options *options, xpud_module **module)
{
    if (module)
        *module = NULL;
    struct failure failure;
    xpud_module_options own;
    if (!options_copy(&own, sizeof own, options, &failure))
        return error_report(&failure);
    if (!context || !source || !source->data || !module || !constants_have_values(&own))
        return error_null();
    const xpud_source named = {source->name ? source->name : UNNAMED_MODULE, source->data,
                               source->size};
    int source_fd = source_pack_specialized(&named, own.build_options, own.spec_constants,
                                            own.spec_constant_count, &failure);
    return load_from_source(context, source_fd, own.eager != 0, module, &failure);
}

xpud_status xpud_module_load(xpud_context *context, const char *name, const void *data, size_t size,
                             const char *options, xpud_module **module)
{
    if (module)
        *module = NULL;
    if (!context || !data || !module)
        return error_null();
    struct failure failure;
    int source_fd = source_pack_memory(name ? name : UNNAMED_MODULE, data, size, options, &failure);
    return load_from_source(context, source_fd, false, module, &failure);
}

xpud_status xpud_module_load_builtin(xpud_context *context, xpud_module **module)
{
    if (module)
        *module = NULL;
    if (!context || !module)
        return error_null();
    struct failure failure;
    return load_from_source(context, source_pack_builtin(&failure), false, module, &failure);
}

/* ---- Unloading, and queries ---- */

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
    remove_variables(module);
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

const xpud_module_info *xpud_module_get_info(const xpud_module *module)
{
    return module ? &module->info : NULL;
}

static bool find_variable(const Xpud__Module *module, const char *name, void **address,
                          size_t *size, struct failure *failure)
{
    if (module->state_bytes > 0 && !module->state)
        return fail(failure, UNSUPPORTED,
                    "the driver keeps this module's variables, so they have no address");
    for (size_t i = 0; module->state && i < module->n_variables; i++) {
        const Xpud__Variable *variable = module->variables[i];
        if (strcmp(variable->name, name) == 0) {
            *address = address_to_pointer(module->state->address + variable->offset);
            *size = variable->bytes;
            return true;
        }
    }
    return fail(failure, NOT_FOUND, "the module has no variable '%.200s' in global memory", name);
}

xpud_status xpud_module_variable(const xpud_module *module, const char *name, void **address,
                                 size_t *size)
{
    size_t unwanted;
    size = size ? size : &unwanted;
    *size = 0;
    if (address)
        *address = NULL;
    if (!module || !name || !address)
        return error_null();
    struct failure failure;
    return error_unless(find_variable(module->reply->module, name, address, size, &failure),
                        &failure);
}
