#include "daemon/compiler/forms/state.h"

#include <stdlib.h>

#include "daemon/compiler/spirv/spirv_index.h"
#include "proto/base/text.h"
#include "proto/limits.h"

bool state_add_parameters(const Xpud__CompiledModule *signatures, struct failure *failure)
{
    Xpud__Param param = XPUD__PARAM__INIT;
    param.kind = XPUD__ARG_KIND__ARG_POINTER;
    param.size = sizeof(uint64_t);
    param.lanes = 1;
    for (size_t i = 0; signatures->state && i < signatures->n_kernels; i++) {
        if (!signature_add_param(signatures->kernels[i], &param, span_of_text(STATE_PARAM_NAME),
                                 span_of_text("void*"), failure)) {
            failure_prefix(failure, "its program-scope variables take one parameter of 8 bytes");
            return false;
        }
    }
    return true;
}

bool state_leave_in_code(Xpud__CompiledModule *signatures, uint64_t bytes, struct failure *failure)
{
    if (bytes == 0)
        return true;
    signatures->state = malloc(sizeof *signatures->state);
    if (!signatures->state)
        return fail_no_memory(failure);
    xpud__module_state__init(signatures->state);
    signatures->state->bytes = bytes;
    signatures->state->in_code = true;
    return true;
}

struct state_total {
    uint64_t bytes;
    bool writable;
};

static bool count_variable(const struct spirv_index *index, struct instruction variable,
                           struct state_total *total, struct failure *failure)
{
    uint32_t id = instruction_word(variable, 2);
    uint32_t storage = instruction_word(variable, 3);
    uint16_t marks = spirv_id(index, id).marks;
    if (marks & MARK_BUILT_IN ||
        (storage != SpvStorageClassCrossWorkgroup && storage != SpvStorageClassUniformConstant))
        return true;
    struct instruction pointer = spirv_definition(index, instruction_word(variable, 1));
    uint64_t bytes = spirv_id(index, instruction_word(pointer, 3)).size;
    if (bytes > LIMIT_VARIABLE_BYTES)
        return fail(failure, LIMIT, "the variable '%.*s' is larger than the limit of %s",
                    SPAN_ARGS(symbol_plain_name(spirv_name(index, id))),
                    text_bytes(LIMIT_VARIABLE_BYTES).text);
    total->bytes += bytes;
    total->writable |=
        storage == SpvStorageClassCrossWorkgroup && !(marks & MARK_CONSTANT_VARIABLE);
    return true;
}

bool state_measure_spirv(const struct spirv *spirv, uint64_t *bytes, struct failure *failure)
{
    struct spirv_index index;
    struct state_total total = {0};
    bool ok = spirv_index_init(&index, spirv, failure);
    for (struct instruction i = spirv_first(spirv); ok && i.size; i = spirv_next(spirv, i))
        ok = i.opcode != SpvOpVariable || count_variable(&index, i, &total, failure);
    spirv_index_fini(&index);
    *bytes = total.writable || total.bytes > STATE_SHARED_CONSTANT_BYTES ? total.bytes : 0;
    return ok;
}
