#include "daemon/compiler/state/state_layout.h"

#include <stdlib.h>

#include "daemon/compiler/base/signature.h"
#include "proto/base/text.h"
#include "proto/base/util.h"
#include "proto/limits.h"

#define MAX_STRING_BYTES 4096

enum variable_kind {
    VARIABLE_NONE, /* another instruction, or a variable that is built in, local or private */
    VARIABLE_CONSTANT,
    VARIABLE_WRITABLE,
};

static uint32_t type_held_by(const struct spirv_index *index, struct instruction variable)
{
    return instruction_word(spirv_definition(index, instruction_word(variable, 1)), 3);
}

static enum variable_kind kind_of(const struct spirv_index *index, struct instruction i)
{
    if (i.opcode != SpvOpVariable)
        return VARIABLE_NONE;
    uint32_t storage = instruction_word(i, 3);
    struct spirv_id variable = spirv_id(index, instruction_word(i, 2));
    if (variable.marks & MARK_BUILT_IN ||
        (storage != SpvStorageClassCrossWorkgroup && storage != SpvStorageClassUniformConstant))
        return VARIABLE_NONE;
    if (storage == SpvStorageClassCrossWorkgroup && !(variable.marks & MARK_CONSTANT_VARIABLE))
        return VARIABLE_WRITABLE;
    bool has_size = spirv_id(index, type_held_by(index, i)).alignment > 0; /* a sampler has none */
    return has_size ? VARIABLE_CONSTANT : VARIABLE_NONE;
}

static bool has_state(const struct spirv_index *index)
{
    const struct spirv *spirv = index->spirv;
    uint64_t constant_bytes = 0;
    for (struct instruction i = spirv_first(spirv); i.size; i = spirv_next(spirv, i)) {
        enum variable_kind kind = kind_of(index, i);
        if (kind == VARIABLE_WRITABLE)
            return true;
        if (kind == VARIABLE_CONSTANT)
            constant_bytes += spirv_id(index, type_held_by(index, i)).size;
    }
    return constant_bytes > STATE_SHARED_CONSTANT_BYTES;
}

static bool is_string(const struct spirv_index *index, uint32_t type_id)
{
    struct instruction type = spirv_definition(index, type_id);
    return type.opcode == SpvOpTypeArray && spirv_id(index, instruction_word(type, 2)).size == 1 &&
           spirv_id(index, type_id).size <= MAX_STRING_BYTES;
}

bool state_layout_move(struct state_layout *layout, uint32_t variable, struct failure *failure)
{
    if (layout->places[variable].moved)
        return true;
    const struct spirv_index *index = &layout->index;
    struct instruction definition = spirv_definition(index, variable);
    struct spirv_id type = spirv_id(index, type_held_by(index, definition));
    struct span name = symbol_plain_name(spirv_name(index, variable));
    uint64_t alignment = MAX(type.alignment, spirv_id(index, variable).required_alignment);
    if (kind_of(index, definition) == VARIABLE_NONE || type.size == 0)
        return fail(failure, UNSUPPORTED, "the variable '%.*s' cannot be kept in global memory",
                    SPAN_ARGS(name));
    if (type.size > LIMIT_VARIABLE_BYTES)
        return fail(failure, LIMIT, "the variable '%.*s' is larger than the limit of %s",
                    SPAN_ARGS(name), text_bytes(LIMIT_VARIABLE_BYTES).text);
    if (SLAB_UNIT_BYTES % alignment != 0)
        return fail(failure, LIMIT,
                    "the alignment of the variable '%.*s' is not a power of two of at most %s",
                    SPAN_ARGS(name), text_bytes(SLAB_UNIT_BYTES).text);
    uint64_t offset = round_up(layout->bytes, MAX(alignment, STATE_WORD_BYTES));
    layout->places[variable] = (struct state_place){true, offset};
    layout->variables[layout->count++] = variable;
    layout->bytes = offset + type.size;
    return true;
}

bool state_layout_init(struct state_layout *layout, const struct spirv *spirv, bool prints,
                       struct failure *failure)
{
    *layout = (struct state_layout){0};
    const struct spirv_index *index = &layout->index;
    if (!spirv_index_init(&layout->index, spirv, failure))
        return false;
    if (!has_state(index))
        return true;
    layout->places = calloc(spirv->id_bound, sizeof *layout->places);
    layout->variables = calloc(spirv->id_bound, sizeof *layout->variables);
    if (!layout->places || !layout->variables)
        return fail_no_memory(failure);
    for (struct instruction i = spirv_first(spirv); i.size; i = spirv_next(spirv, i)) {
        enum variable_kind kind = kind_of(index, i);
        bool stays = kind == VARIABLE_NONE || (kind == VARIABLE_CONSTANT && prints &&
                                               is_string(index, type_held_by(index, i)));
        if (!stays && !state_layout_move(layout, instruction_word(i, 2), failure))
            return false;
    }
    return true;
}

void state_layout_fini(struct state_layout *layout)
{
    spirv_index_fini(&layout->index);
    free(layout->places);
    free(layout->variables);
}
