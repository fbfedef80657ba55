#include "daemon/compiler/state/state.h"

#include <stdlib.h>

#include "daemon/compiler/state/state_rewrite.h"
#include "daemon/compiler/state/state_values.h"

static bool add_state(Xpud__CompiledModule *signatures, struct failure *failure)
{
    signatures->state = malloc(sizeof *signatures->state);
    if (!signatures->state)
        return fail_no_memory(failure);
    xpud__module_state__init(signatures->state);
    return true;
}

static bool add_parameters(const Xpud__CompiledModule *signatures, struct failure *failure)
{
    Xpud__Param param = XPUD__PARAM__INIT;
    param.kind = XPUD__ARG_KIND__ARG_POINTER;
    param.size = sizeof(uint64_t);
    param.lanes = 1;
    for (size_t i = 0; i < signatures->n_kernels; i++) {
        if (!signature_add_param(signatures->kernels[i], &param, span_of_text(STATE_PARAM_NAME),
                                 span_of_text("void*"), failure)) {
            failure_prefix(failure, "its program-scope variables take one parameter of 8 bytes");
            return false;
        }
    }
    return true;
}

static bool any_kernel_prints(const Xpud__CompiledModule *signatures)
{
    for (size_t i = 0; i < signatures->n_kernels; i++) {
        if (signatures->kernels[i]->prints)
            return true;
    }
    return false;
}

bool state_separate(struct blob *spirv, Xpud__CompiledModule *signatures, struct blob *code,
                    struct failure *failure)
{
    struct spirv module;
    struct state_layout layout = {0};
    *code = (struct blob){0};
    bool ok = spirv_open(spirv, &module, failure) &&
              state_layout_init(&layout, &module, any_kernel_prints(signatures), failure);
    if (ok && layout.count > 0)
        ok = add_state(signatures, failure) && add_parameters(signatures, failure) &&
             state_find_values(&layout, signatures->state, failure) &&
             state_rewrite(&layout, code, failure);
    state_layout_fini(&layout);
    return ok;
}

bool state_leave_in_code(Xpud__CompiledModule *signatures, uint64_t bytes, struct failure *failure)
{
    for (size_t i = 0; signatures->state && i < signatures->n_kernels; i++) {
        Xpud__Kernel *kernel = signatures->kernels[i];
        message_free(kernel->params[--kernel->n_params]);
    }
    message_free(signatures->state);
    if (!add_state(signatures, failure))
        return false;
    signatures->state->bytes = bytes;
    signatures->state->in_code = true;
    return true;
}
