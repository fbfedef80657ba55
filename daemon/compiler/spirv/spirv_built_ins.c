#include "daemon/compiler/spirv/spirv_built_ins.h"

#include <stdlib.h>

#include "daemon/compiler/spirv/spirv_edit.h"

/* More kinds of built-in variable than SPIR-V gives a kernel. */
#define MAX_BUILT_INS 64

struct copied_id {
    uint32_t copy;            /* of a built-in variable, in the latest function that needs one */
    uint32_t copy_place;      /* the place of that function's first label */
    uint32_t private_pointer; /* for a type: the type of a pointer to it in private memory */
    bool points_into_copy;
};

struct built_in_copier {
    struct copied_id *ids;
    /* Linked objects may each declare a built-in, but the translator knows only the first. */
    uint32_t first_variables[MAX_BUILT_INS];
    size_t variable_count;
    bool awaits_first_label;
};

/* The words of an instruction, other than a load, that may hold the address of a built-in. */
struct word_range {
    uint32_t first;
    uint32_t end;
};

static struct word_range address_operands(struct instruction i)
{
    switch (i.opcode) {
    case SpvOpAccessChain:
    case SpvOpInBoundsAccessChain:
    case SpvOpPtrAccessChain:
    case SpvOpInBoundsPtrAccessChain:
    case SpvOpBitcast:
    case SpvOpCopyObject:
    case SpvOpPtrCastToGeneric:
        return (struct word_range){3, 4};
    case SpvOpSelect:
    case SpvOpPhi:
        return (struct word_range){3, i.size};
    case SpvOpCopyMemory:
    case SpvOpCopyMemorySized:
        return (struct word_range){2, 3};
    default:
        return (struct word_range){0, 0};
    }
}

static bool is_built_in(const struct spirv_index *index, uint32_t id)
{
    return spirv_id(index, id).marks & MARK_BUILT_IN &&
           spirv_definition(index, id).opcode == SpvOpVariable;
}

static uint32_t first_of_its_kind(struct built_in_copier *copier, const struct spirv_index *index,
                                  uint32_t variable)
{
    for (size_t n = 0; n < copier->variable_count; n++) {
        uint32_t other = copier->first_variables[n];
        if (spirv_id(index, other).built_in == spirv_id(index, variable).built_in)
            return other;
    }
    if (copier->variable_count < MAX_BUILT_INS)
        copier->first_variables[copier->variable_count++] = variable;
    return variable;
}

static uint32_t pointee_of(const struct spirv_index *index, uint32_t pointer_type)
{
    return instruction_word(spirv_definition(index, pointer_type), 3);
}

static uint32_t private_pointer_to(struct spirv_edit *edit, struct built_in_copier *copier,
                                   uint32_t type)
{
    uint32_t *pointer = &copier->ids[type].private_pointer;
    if (!*pointer) {
        *pointer = edit->next_id++;
        SPIRV_ADD(&edit->globals, SpvOpTypePointer, *pointer, SpvStorageClassFunction, type);
    }
    return *pointer;
}

static void add_copy(struct spirv_edit *edit, struct built_in_copier *copier, uint32_t variable)
{
    uint32_t type = pointee_of(&edit->index, spirv_id(&edit->index, variable).type);
    uint32_t pointer = private_pointer_to(edit, copier, type);
    uint32_t copy = edit->next_id++;
    uint32_t value = edit->next_id++;
    SPIRV_ADD(edit->out, SpvOpVariable, pointer, copy, SpvStorageClassFunction);
    SPIRV_ADD(edit->out, SpvOpLoad, type, value, first_of_its_kind(copier, &edit->index, variable));
    SPIRV_ADD(edit->out, SpvOpStore, copy, value);
    copier->ids[variable].copy = copy;
}

static void add_copies(struct spirv_edit *edit, struct built_in_copier *copier,
                       struct instruction label)
{
    for (struct instruction i = label; i.size && i.opcode != SpvOpFunctionEnd;
         i = spirv_next(&edit->spirv, i)) {
        struct word_range operands = address_operands(i);
        for (uint32_t word = operands.first; word < operands.end; word++) {
            uint32_t id = i.words[word];
            if (is_built_in(&edit->index, id) && copier->ids[id].copy_place != label.at) {
                copier->ids[id].copy_place = label.at;
                add_copy(edit, copier, id);
            }
        }
    }
}

/* Writes `i` with the copies in place of the variables. What points into one is now private. */
static void add_using_copies(struct spirv_edit *edit, struct built_in_copier *copier,
                             struct instruction i)
{
    const struct spirv_index *index = &edit->index;
    struct word_range operands = address_operands(i);
    bool uses_copy = false;
    for (uint32_t word = operands.first; word < operands.end; word++)
        uses_copy |=
            is_built_in(index, i.words[word]) || copier->ids[i.words[word]].points_into_copy;
    bool becomes_private = uses_copy && operands.first == 3 && i.opcode != SpvOpPtrCastToGeneric &&
                           spirv_definition(index, i.words[1]).opcode == SpvOpTypePointer;
    if (becomes_private)
        copier->ids[i.words[2]].points_into_copy = true;

    size_t start = spirv_begin(edit->out, i.opcode);
    for (uint32_t word = 1; word < i.size; word++) {
        uint32_t id = i.words[word];
        if (word == 1 && becomes_private)
            id = private_pointer_to(edit, copier, pointee_of(index, id));
        else if (word >= operands.first && word < operands.end && is_built_in(index, id))
            id = copier->ids[id].copy;
        else if (i.opcode == SpvOpLoad && word == 3 && is_built_in(index, id))
            id = first_of_its_kind(copier, index, id);
        spirv_add_word(edit->out, id);
    }
    spirv_end(edit->out, start);
}

static bool copy_built_ins(struct spirv_edit *edit, struct instruction i, void *data,
                           UNUSED struct failure *failure)
{
    struct built_in_copier *copier = data;
    if (i.opcode == SpvOpVariable && is_built_in(&edit->index, i.words[2]))
        first_of_its_kind(copier, &edit->index, i.words[2]);
    add_using_copies(edit, copier, i);
    if (i.opcode == SpvOpLabel && copier->awaits_first_label)
        add_copies(edit, copier, i);
    if (i.opcode == SpvOpFunction || i.opcode == SpvOpLabel)
        copier->awaits_first_label = i.opcode == SpvOpFunction;
    return true;
}

bool spirv_copy_built_ins(struct blob *module, struct failure *failure)
{
    struct spirv spirv;
    if (!spirv_open(module, &spirv, failure))
        return false;
    struct built_in_copier copier = {.ids = calloc(spirv.id_bound, sizeof *copier.ids)};
    bool ok = (copier.ids || fail_no_memory(failure)) &&
              spirv_edit(module, copy_built_ins, &copier, failure);
    free(copier.ids);
    return ok;
}
