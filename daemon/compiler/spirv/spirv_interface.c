#include "daemon/compiler/spirv/spirv_interface.h"

#include <stdlib.h>

#include "daemon/compiler/spirv/spirv_edit.h"
#include "daemon/compiler/spirv/spirv_tools.h"

#define VERSION_1_4 0x10400

/* A walk from an entry point through all that its function names, directly or not. */
struct interface_walk {
    uint8_t *roles;
    uint32_t *reached_from; /* by id: the place of the last entry point that reached it */
    uint32_t *pending;
    size_t pending_count;
    uint32_t entry_point;
};

static void reach(struct interface_walk *walk, const struct spirv_index *index, uint32_t id)
{
    if (!spirv_id(index, id).definition || walk->reached_from[id] == walk->entry_point)
        return;
    walk->reached_from[id] = walk->entry_point;
    walk->pending[walk->pending_count++] = id;
}

static void reach_operands(struct interface_walk *walk, const struct spirv_index *index,
                           struct instruction i)
{
    bool is_function = i.opcode == SpvOpFunction;
    do {
        for (uint32_t word = 1; word < i.size; word++) {
            if (walk->roles[i.at + word] == WORD_ID)
                reach(walk, index, i.words[word]);
        }
        i = spirv_next(index->spirv, i);
    } while (is_function && i.size && i.opcode != SpvOpFunctionEnd && i.opcode != SpvOpFunction);
}

static bool must_be_listed(const struct spirv *spirv, struct instruction i)
{
    uint32_t storage = instruction_word(i, 3);
    return i.opcode == SpvOpVariable && storage != SpvStorageClassFunction &&
           (storage == SpvStorageClassInput || spirv->words[SPIRV_VERSION_WORD] >= VERSION_1_4);
}

static bool complete_interface(struct spirv_edit *edit, struct instruction i, void *data,
                               UNUSED struct failure *failure)
{
    struct interface_walk *walk = data;
    if (i.opcode != SpvOpEntryPoint) {
        spirv_edit_copy(edit, i);
        return true;
    }
    size_t start = spirv_begin(edit->out, i.opcode);
    buffer_add(edit->out, span_of(i.words + 1, (i.size - 1) * sizeof(uint32_t)));
    walk->entry_point = i.at;
    reach_operands(walk, &edit->index, i);
    size_t listed_count = walk->pending_count;
    for (size_t n = 0; n < walk->pending_count; n++) {
        struct instruction definition = spirv_definition(&edit->index, walk->pending[n]);
        if (n >= listed_count && must_be_listed(&edit->spirv, definition))
            spirv_add_word(edit->out, walk->pending[n]);
        reach_operands(walk, &edit->index, definition);
    }
    walk->pending_count = 0;
    spirv_end(edit->out, start);
    return true;
}

bool spirv_complete_interfaces(struct blob *module, struct failure *failure)
{
    struct spirv spirv;
    if (!spirv_open(module, &spirv, failure))
        return false;
    struct interface_walk walk = {
        .roles = calloc(spirv.size, sizeof *walk.roles),
        .reached_from = calloc(spirv.id_bound, sizeof *walk.reached_from),
        .pending = calloc(spirv.id_bound, sizeof *walk.pending),
    };
    bool ok = ((walk.roles && walk.reached_from && walk.pending) || fail_no_memory(failure)) &&
              spirv_find_roles(&spirv, walk.roles, failure) &&
              spirv_edit(module, complete_interface, &walk, failure);
    free(walk.roles);
    free(walk.reached_from);
    free(walk.pending);
    return ok;
}
