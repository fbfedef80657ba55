#include "daemon/compiler/forms/bundled_signatures.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base/image.h"
#include "proto/base/message.h"
#include "proto/base/text.h"
#include "proto/job/type.h"
#include "proto/limits.h"

#define DAMAGED "the bundle is damaged: "

static bool is_valid_param(const Xpud__Param *param)
{
    if (!param->type_name[0] || param->lanes == 0 ||
        (param->type != XPUD__TYPE__TYPE_UNKNOWN && !type_info(param->type)))
        return false;
    switch (param->kind) {
    case XPUD__ARG_KIND__ARG_VALUE:
        return param->size > 0;
    case XPUD__ARG_KIND__ARG_POINTER:
        return param->size == sizeof(uint64_t);
    case XPUD__ARG_KIND__ARG_LOCAL:
        return param->size == 0;
    case XPUD__ARG_KIND__ARG_IMAGE:
        return param->size == sizeof(struct image_descriptor);
    case XPUD__ARG_KIND__ARG_SAMPLER:
        return param->size == sizeof(uint32_t);
    default:
        return false;
    }
}

static bool copy_params(const Xpud__Kernel *from, Xpud__Kernel *to, struct failure *failure)
{
    for (size_t i = 0; i < from->n_params; i++) {
        const Xpud__Param *param = from->params[i];
        if (!is_valid_param(param))
            return fail(failure, BAD_MODULE, DAMAGED "parameter %zu of kernel %.1000s is not valid",
                        i + 1, to->name);
        if (!signature_add_param(to, param, span_of_text(param->name),
                                 span_of_text(param->type_name), failure))
            return false;
    }
    return true;
}

static bool copy_details(const Xpud__Kernel *from, Xpud__Kernel *to, struct failure *failure)
{
    to->prints = from->prints;
    to->takes_offset = from->takes_offset;
    to->stamps_start = from->stamps_start;
    to->sub_group_size = from->sub_group_size;
    to->local_bytes = from->local_bytes;
    to->private_bytes = from->private_bytes;
    if (from->attributes[0]) {
        to->attributes = strndup(from->attributes, LIMIT_KERNEL_NAME_BYTES);
        if (!to->attributes)
            return fail_no_memory(failure);
        text_repair_utf8(to->attributes);
    }
    if (from->n_required_group == 3 && !signature_require_group(to, from->required_group, failure))
        return false;
    if (!from->failure)
        return true;
    struct failure reason;
    failure_from_message(&reason, from->failure);
    reason.code = XPUD__CODE__BUILD_FAILED;
    return signature_set_failure(to, &reason, failure);
}

static bool ends_with_pointer(const Xpud__Kernel *kernel)
{
    return kernel->n_params > 0 &&
           kernel->params[kernel->n_params - 1]->kind == XPUD__ARG_KIND__ARG_POINTER;
}

static bool copy_kernels(const Xpud__Bundle *bundle, Xpud__CompiledModule *list,
                         struct failure *failure)
{
    for (size_t i = 0; i < bundle->n_kernels; i++) {
        const Xpud__Kernel *from = bundle->kernels[i];
        Xpud__Kernel *to = signatures_add_kernel(list, span_of_text(from->name), failure);
        if (!to || !copy_params(from, to, failure) || !copy_details(from, to, failure))
            return false;
        if (bundle->state && !ends_with_pointer(to))
            return fail(failure, BAD_MODULE, DAMAGED "kernel %.1000s does not take its variables",
                        to->name);
    }
    return true;
}

/* The worker checks the initial values, as it writes them. */
static bool is_valid_state(const Xpud__ModuleState *state)
{
    for (size_t i = 0; i < state->n_variables; i++) {
        const Xpud__Variable *variable = state->variables[i];
        if (variable->offset > state->bytes || variable->bytes > state->bytes - variable->offset)
            return false;
    }
    return state->bytes > 0 && state->bytes <= INT64_MAX && !state->in_code;
}

static bool copy_state(const Xpud__ModuleState *state, Xpud__CompiledModule *list,
                       struct failure *failure)
{
    if (!is_valid_state(state))
        return fail(failure, BAD_MODULE, DAMAGED "its variables lie outside their memory");
    list->state = message_copy(&state->base);
    if (!list->state)
        return fail_no_memory(failure);
    for (size_t i = 0; i < state->n_variables; i++) {
        if (state->variables[i]->name[0])
            text_repair_utf8(list->state->variables[i]->name);
    }
    return true;
}

Xpud__CompiledModule *bundled_signatures_copy(const Xpud__Bundle *bundle, struct failure *failure)
{
    Xpud__CompiledModule *list = signatures_new(failure);
    if (list && copy_kernels(bundle, list, failure) &&
        (!bundle->state || copy_state(bundle->state, list, failure)))
        return list;
    message_free(list);
    return NULL;
}
