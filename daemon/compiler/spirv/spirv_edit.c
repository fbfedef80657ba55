#include "daemon/compiler/spirv/spirv_edit.h"

#include <string.h>

void spirv_edit_copy(struct spirv_edit *edit, struct instruction i)
{
    buffer_add(edit->out, span_of(i.words, i.size * sizeof(uint32_t)));
}

static bool replace_module(struct spirv_edit *edit, struct blob *module, struct failure *failure)
{
    struct blob copy;
    if (edit->next_id > SPIRV_MAX_ID_BOUND)
        return fail(failure, LIMIT, "the SPIR-V needs more than its limit of %d ids",
                    SPIRV_MAX_ID_BOUND);
    buffer_add(&edit->globals, buffer_span(&edit->functions));
    edit->globals.failed |= edit->functions.failed;
    if (!buffer_finish(&edit->globals, &copy, failure))
        return false;
    memcpy(copy.data + SPIRV_BOUND_WORD * sizeof(uint32_t), &edit->next_id, sizeof(uint32_t));
    blob_fini(module);
    *module = copy;
    return true;
}

bool spirv_edit(struct blob *module, spirv_edit_fn *rewrite, void *data, struct failure *failure)
{
    struct spirv_edit edit = {.out = &edit.globals};
    const struct spirv *spirv = &edit.spirv;
    if (!spirv_open(module, &edit.spirv, failure) || !spirv_index_init(&edit.index, spirv, failure))
        return false;
    edit.next_id = spirv->id_bound;
    buffer_add(edit.out, span_of(spirv->words, SPIRV_HEADER_WORDS * sizeof(uint32_t)));
    bool ok = true;
    for (struct instruction i = spirv_first(spirv); ok && i.size; i = spirv_next(spirv, i)) {
        if (i.opcode == SpvOpFunction)
            edit.out = &edit.functions;
        ok = rewrite(&edit, i, data, failure);
    }
    ok = ok && replace_module(&edit, module, failure);
    spirv_index_fini(&edit.index);
    buffer_fini(&edit.globals);
    buffer_fini(&edit.functions);
    return ok;
}
