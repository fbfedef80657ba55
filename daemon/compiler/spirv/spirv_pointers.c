#include "daemon/compiler/spirv/spirv_pointers.h"

#include <stdlib.h>

#include "daemon/compiler/spirv/spirv_edit.h"
#include "daemon/compiler/spirv/spirv_tools.h"

/* What is known of one id. Each member that names another id is 0 if there is none. */
struct pointer_note {
    uint32_t first_pointer; /* of the list of the types that point to this one */
    uint32_t next_pointer;  /* in that list, which has one entry for each storage class */
    uint32_t storage_class;
    uint32_t same_as; /* the earlier type that replaces this one */
    bool is_seen;
};

struct pointer_merger {
    const uint8_t *roles;
    struct pointer_note *notes; /* by id */
    uint32_t id_bound;
};

static uint32_t merged(const struct pointer_merger *merger, uint32_t id)
{
    return id < merger->id_bound && merger->notes[id].same_as ? merger->notes[id].same_as : id;
}

static void note_pointer(struct pointer_merger *merger, struct instruction type)
{
    struct pointer_note *notes = merger->notes;
    uint32_t id = instruction_word(type, 1);
    uint32_t target = merged(merger, instruction_word(type, 3));
    if (id >= merger->id_bound || target >= merger->id_bound || notes[id].is_seen)
        return;
    notes[id].is_seen = true;
    notes[id].storage_class = instruction_word(type, 2);
    uint32_t *link = &notes[target].first_pointer;
    while (*link && notes[*link].storage_class != notes[id].storage_class)
        link = &notes[*link].next_pointer;
    if (*link)
        notes[id].same_as = *link;
    else
        *link = id;
}

static bool copy_with_merged_types(struct spirv_edit *edit, struct instruction i, void *data,
                                   UNUSED struct failure *failure)
{
    const struct pointer_merger *merger = data;
    uint32_t result = instruction_word(i, 1);
    if (i.opcode == SpvOpTypePointer && merged(merger, result) != result)
        return true;
    spirv_add_word(edit->out, i.words[0]);
    for (uint32_t word = 1; word < i.size; word++) {
        bool is_id = merger->roles[i.at + word] == WORD_ID;
        spirv_add_word(edit->out, is_id ? merged(merger, i.words[word]) : i.words[word]);
    }
    return true;
}

static bool merge(struct blob *module, const struct spirv *spirv, struct pointer_merger *merger,
                  struct failure *failure)
{
    for (struct instruction i = spirv_first(spirv); i.size; i = spirv_next(spirv, i)) {
        if (i.opcode == SpvOpTypePointer)
            note_pointer(merger, i);
    }
    return spirv_edit(module, copy_with_merged_types, merger, failure);
}

bool spirv_merge_pointer_types(struct blob *module, struct failure *failure)
{
    struct spirv spirv;
    if (!spirv_open(module, &spirv, failure))
        return false;
    uint8_t *roles = calloc(spirv.size, 1);
    struct pointer_merger merger = {
        .roles = roles,
        .notes = calloc(spirv.id_bound, sizeof *merger.notes),
        .id_bound = spirv.id_bound,
    };
    bool ok = roles && merger.notes ? spirv_find_roles(&spirv, roles, failure) &&
                                          merge(module, &spirv, &merger, failure)
                                    : fail_no_memory(failure);
    free(merger.notes);
    free(roles);
    return ok;
}
