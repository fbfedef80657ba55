#include "daemon/code/spirv_constants.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/code/buffer.h"

/* What the declarations so far have said of an id. */
struct declared_id {
    uint32_t spec_id;
    bool has_spec_id;
    uint8_t size; /* of a type of number */
};

static bool is_bool_constant(struct instruction i)
{
    return i.opcode == SpvOpSpecConstantTrue || i.opcode == SpvOpSpecConstantFalse;
}

/* An id that is out of range stands for id 0, which nothing valid uses. */
static struct declared_id *id_at(const struct spirv *spirv, struct declared_id *ids,
                                 struct instruction i, uint32_t index)
{
    uint32_t id = instruction_word(i, index);
    return &ids[id < spirv->id_bound ? id : 0];
}

static void read_declaration(const struct spirv *spirv, struct declared_id *ids,
                             struct instruction i, struct buffer *found)
{
    struct declared_id *first = id_at(spirv, ids, i, 1);
    if (i.opcode == SpvOpDecorate && i.size == 4 && i.words[2] == SpvDecorationSpecId) {
        first->has_spec_id = true;
        first->spec_id = i.words[3];
    } else if (i.opcode == SpvOpTypeInt || i.opcode == SpvOpTypeFloat) {
        first->size = instruction_word(i, 2) <= 64 ? (uint8_t)(instruction_word(i, 2) / 8) : 0;
    } else if ((is_bool_constant(i) || i.opcode == SpvOpSpecConstant) && i.size >= 3) {
        const struct declared_id *result = id_at(spirv, ids, i, 2);
        uint32_t size = first->size <= (i.size - 3) * sizeof(uint32_t) ? first->size : 0;
        const struct spirv_spec_constant constant = {result->spec_id,
                                                     is_bool_constant(i) ? 1 : size, i.at};
        if (result->has_spec_id)
            buffer_add(found, span_of(&constant, sizeof constant));
    }
}

static int by_id(const void *left, const void *right)
{
    uint32_t a = ((const struct spirv_spec_constant *)left)->id;
    uint32_t b = ((const struct spirv_spec_constant *)right)->id;
    return (a > b) - (a < b);
}

bool spirv_list_spec_constants(const struct spirv *spirv, struct spirv_spec_constants *list,
                               struct failure *failure)
{
    *list = (struct spirv_spec_constants){0};
    struct declared_id *ids = calloc(spirv->id_bound, sizeof *ids);
    if (!ids)
        return fail_no_memory(failure);
    struct buffer found = {0};
    for (struct instruction i = spirv_first(spirv); i.size && i.opcode != SpvOpFunction;
         i = spirv_next(spirv, i))
        read_declaration(spirv, ids, i, &found);
    free(ids);

    struct blob all;
    if (!buffer_finish(&found, &all, failure))
        return false;
    *list = (struct spirv_spec_constants){(void *)all.data, all.size / sizeof *list->all};
    qsort(list->all, list->count, sizeof *list->all, by_id);
    return true;
}

struct spirv_spec_constants spirv_find_spec_constants(struct spirv_spec_constants list, uint32_t id)
{
    const struct spirv_spec_constant key = {.id = id};
    struct spirv_spec_constants found = {bsearch(&key, list.all, list.count, sizeof key, by_id), 0};
    while (found.all && found.all > list.all && found.all[-1].id == id)
        found.all--;
    while (found.all && found.all + found.count < list.all + list.count &&
           found.all[found.count].id == id)
        found.count++;
    return found;
}

void spirv_set_default(struct spirv *spirv, struct spirv_spec_constant constant, const void *value)
{
    struct instruction i = spirv_at(spirv, constant.at);
    uint32_t *words = spirv->words + constant.at;
    if (is_bool_constant(i)) {
        words[0] &= ~SpvOpCodeMask;
        words[0] |= *(const uint8_t *)value ? SpvOpSpecConstantTrue : SpvOpSpecConstantFalse;
    } else {
        memset(words + 3, 0, (i.size - 3) * sizeof *words);
        memcpy(words + 3, value, constant.size);
    }
}
