/* A module's kernels: their signatures, looking them up, and having the daemon make their code. */
#include <stdlib.h>
#include <string.h>

#include "client/lib/base/error.h"
#include "client/lib/module/module.h"
#include "proto/base/message.h"

/*
 * A program that has looked up an eighth of a module's kernels, and at least three, is likely to
 * want the rest. Each further lookup then prefetches some of those that follow.
 */
#define READ_AHEAD_SHARE 8
#define READ_AHEAD_LOOKUPS 3
#define READ_AHEAD_KERNELS 32

/* ---- Signatures ---- */

static void make_ready(struct xpud_kernel *kernel, const Xpud__Kernel *signature)
{
    kernel->signature = signature;
    kernel->info = kernel->declared;
    kernel->info.max_group_size = signature->max_group_size;
    kernel->info.group_size_multiple = signature->group_size_multiple;
    kernel->info.local_bytes = signature->local_bytes;
    kernel->info.private_bytes = signature->private_bytes;
    kernel->info.sub_group_size = signature->sub_group_size;
    kernel->requested = true;
    kernel->ready = true;
}

bool kernel_init(struct xpud_kernel *kernel, const Xpud__Kernel *signature)
{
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
    kernel->declared = (xpud_kernel_info){
        .struct_size = sizeof kernel->declared,
        .name = signature->name,
        .params = kernel->param_pointers,
        .param_count = (uint32_t)signature->n_params,
        .attributes = signature->attributes,
    };
    if (signature->n_required_group == 3)
        memcpy(kernel->declared.required_group, signature->required_group,
               sizeof kernel->declared.required_group);
    if (signature->failure)
        kernel->requested = true;
    else if (!signature->needs_code)
        make_ready(kernel, signature);
    return true;
}

void kernel_fini(struct xpud_kernel *kernel)
{
    free(kernel->params);
    free(kernel->param_pointers);
    message_free(kernel->reply);
}

const xpud_module *xpud_kernel_module(const xpud_kernel *kernel)
{
    return kernel ? kernel->module : NULL;
}

const xpud_kernel_info *xpud_kernel_get_info(const xpud_kernel *kernel)
{
    return kernel ? &kernel->info : NULL;
}

const xpud_kernel_info *xpud_module_get_signature(const xpud_module *module, uint32_t index)
{
    return module && index < module->info.kernel_count ? &module->kernels[index].declared : NULL;
}

/* ---- Making code ---- */

/* Prefetches those of the `count` kernels from `first` on that have not been requested yet. */
static bool prefetch(const xpud_module *module, uint32_t first, uint32_t count,
                     struct failure *failure)
{
    uint32_t indexes[READ_AHEAD_KERNELS];
    Xpud__PrefetchKernels message = XPUD__PREFETCH_KERNELS__INIT;
    message.context = module->context->remote.id;
    message.module = module->id;
    message.kernels = indexes;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t index = (first + i) % module->info.kernel_count;
        if (!atomic_exchange(&module->kernels[index].requested, true))
            indexes[message.n_kernels++] = index;
    }
    Xpud__Request request = XPUD__REQUEST__INIT;
    request.body_case = XPUD__REQUEST__BODY_PREFETCH_KERNELS;
    request.prefetch_kernels = &message;
    return message.n_kernels == 0 || link_tell(module->context->remote.link, &request, failure);
}

static void read_ahead(xpud_module *module, uint32_t index)
{
    uint64_t lookups = ++module->lookups;
    struct failure ignored;
    if (lookups >= READ_AHEAD_LOOKUPS && lookups * READ_AHEAD_SHARE >= module->info.kernel_count)
        prefetch(module, index + 1, READ_AHEAD_KERNELS, &ignored);
}

/* Keeps the daemon's answer for a kernel, unless another thread's answer came first. */
static bool keep_answer(xpud_module *module, struct xpud_kernel *kernel, struct link_call *call,
                        struct failure *failure)
{
    if (call->reply->module->n_kernels != 1)
        return fail(failure, PROTOCOL, "the daemon did not describe the kernel");
    pthread_mutex_lock(&module->lock);
    if (!kernel->ready) {
        kernel->reply = call->reply;
        call->reply = NULL;
        make_ready(kernel, kernel->reply->module->kernels[0]);
    }
    pthread_mutex_unlock(&module->lock);
    return true;
}

static xpud_status make_code(xpud_module *module, struct xpud_kernel *kernel)
{
    struct failure failure;
    const Xpud__Failure *known = module->reply->module->kernels[kernel->index]->failure;
    if (known) {
        failure_from_message(&failure, known);
        job_name_kernel(kernel->declared.name, &failure);
        return error_report(&failure);
    }
    kernel->requested = true;
    read_ahead(module, kernel->index);

    Xpud__GetKernel message = XPUD__GET_KERNEL__INIT;
    message.context = module->context->remote.id;
    message.module = module->id;
    message.kernel = kernel->index;
    struct link_call call = {.request = XPUD__REQUEST__INIT};
    call.request.body_case = XPUD__REQUEST__BODY_GET_KERNEL;
    call.request.get_kernel = &message;
    bool ok = module_call(module->context, &call, &failure) &&
              keep_answer(module, kernel, &call, &failure);
    xpud_status status = ok ? XPUD_OK : module_report_refusal(&call, &failure);
    link_call_fini(&call);
    return status;
}

/* ---- Looking kernels up ---- */

static xpud_status refuse_index(const xpud_module *module, uint32_t index)
{
    struct failure failure;
    fail(&failure, NOT_FOUND, "there is no kernel %u; the module has %u", index,
         module->info.kernel_count);
    return error_report(&failure);
}

xpud_status xpud_module_prefetch_kernel(const xpud_module *module, uint32_t index)
{
    if (!module)
        return error_null();
    if (index >= module->info.kernel_count)
        return refuse_index(module, index);
    struct failure failure;
    return error_unless(module->kernels[index].requested || prefetch(module, index, 1, &failure),
                        &failure);
}

xpud_status xpud_module_get_kernel(const xpud_module *module, uint32_t index,
                                   const xpud_kernel **kernel)
{
    if (kernel)
        *kernel = NULL;
    if (!module || !kernel)
        return error_null();
    if (index >= module->info.kernel_count)
        return refuse_index(module, index);
    struct xpud_kernel *found = &module->kernels[index];
    xpud_status status = found->ready ? XPUD_OK : make_code((xpud_module *)module, found);
    if (status == XPUD_OK)
        *kernel = found;
    return status;
}

static void list_kernel_names(const xpud_module *module, char *list, size_t capacity)
{
    const size_t tail_bytes = 32;
    size_t used = 0;
    snprintf(list, capacity, "none");
    for (uint32_t i = 0; i < module->info.kernel_count; i++) {
        const char *name = module->kernels[i].declared.name;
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
        if (strcmp(module->kernels[i].declared.name, name) == 0)
            return xpud_module_get_kernel(module, i, kernel);
    }
    struct failure failure;
    char names[1700];
    list_kernel_names(module, names, sizeof names);
    fail(&failure, NOT_FOUND, "there is no kernel '%.200s'; the module has %s", name, names);
    return error_report(&failure);
}
