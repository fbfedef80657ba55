#include "daemon/compiler/spirv/spirv_specialize.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/compiler/spirv/spirv_edit.h"
#include "daemon/compiler/spirv/spirv_fold.h"
#include "proto/base/map.h"

struct given_constant {
    const Xpud__SpecConstant *constant;
    bool is_used;
};

struct specializer {
    struct map given;           /* from a SpecId to its struct given_constant */
    struct spirv_value *values; /* by id */
};

static uint32_t bits_of_type(struct instruction type)
{
    if (type.opcode == SpvOpTypeBool)
        return 1;
    return type.opcode == SpvOpTypeInt || type.opcode == SpvOpTypeFloat ? type.words[2] : 0;
}

/* Writes the scalar constant that `i` defines, with its value in `value`. */
static void add_scalar(struct spirv_edit *edit, struct instruction i, struct spirv_value value)
{
    uint32_t type = i.words[1];
    uint32_t id = i.words[2];
    if (spirv_definition(&edit->index, type).opcode == SpvOpTypeBool)
        SPIRV_ADD(edit->out, value.bits ? SpvOpConstantTrue : SpvOpConstantFalse, type, id);
    else if (value.width <= 32)
        SPIRV_ADD(edit->out, SpvOpConstant, type, id, (uint32_t)value.bits);
    else
        SPIRV_ADD(edit->out, SpvOpConstant, type, id, (uint32_t)value.bits, value.bits >> 32);
}

static void add_wide_zero(struct spirv_edit *edit, struct instruction i, uint32_t width)
{
    size_t start = spirv_begin(edit->out, SpvOpConstant);
    spirv_add_word(edit->out, i.words[1]);
    spirv_add_word(edit->out, i.words[2]);
    for (uint32_t bit = 0; bit < width; bit += 32)
        spirv_add_word(edit->out, 0);
    spirv_end(edit->out, start);
}

static bool take_given_value(struct specializer *specializer, struct spirv_id known,
                             struct spirv_value *value, struct failure *failure)
{
    struct given_constant *given =
        known.marks & MARK_SPEC_ID ? map_find(&specializer->given, known.spec_id) : NULL;
    if (!given)
        return true;
    const ProtobufCBinaryData *bytes = &given->constant->value;
    size_t size = (value->width + 7) / 8;
    if (bytes->len != size)
        return fail(failure, INVALID_ARGUMENT,
                    "specialization constant %u has a size of %zu, but the value given has %zu",
                    known.spec_id, size, bytes->len);
    given->is_used = true;
    value->bits = 0;
    memcpy(&value->bits, bytes->data, size);
    if (value->width == 1)
        value->bits = value->bits != 0;
    return true;
}

static bool are_plain(const struct spirv_edit *edit, const struct specializer *specializer,
                      struct instruction composite)
{
    for (uint32_t word = 3; word < composite.size; word++) {
        uint32_t id = composite.words[word];
        if (id >= edit->spirv.id_bound || !specializer->values[id].is_plain)
            return false;
    }
    return true;
}

static void add_composite(struct spirv_edit *edit, struct specializer *specializer,
                          struct instruction i)
{
    bool is_plain = are_plain(edit, specializer, i) &&
                    spirv_next(&edit->spirv, i).opcode != SpvOpSpecConstantCompositeContinuedINTEL;
    specializer->values[i.words[2]] = (struct spirv_value){.is_plain = is_plain, .composite = i.at};
    spirv_add(edit->out, is_plain ? SpvOpConstantComposite : i.opcode, i.words + 1, i.size - 1);
}

static bool add_constant(struct spirv_edit *edit, struct specializer *specializer,
                         struct instruction i, struct failure *failure)
{
    struct instruction type = spirv_definition(&edit->index, i.words[1]);
    uint32_t width = bits_of_type(type);
    struct spirv_value *value = &specializer->values[i.words[2]];
    *value = (struct spirv_value){.is_plain = true, .width = width <= 64 ? width : 0};
    if (i.opcode == SpvOpSpecConstantOp)
        value->is_plain = spirv_fold(&edit->spirv, specializer->values, i, value);
    else if (i.opcode == SpvOpConstantTrue || i.opcode == SpvOpSpecConstantTrue)
        value->bits = 1;
    else
        value->bits = instruction_word(i, 3) | (uint64_t)instruction_word(i, 4) << 32;

    /* A null scalar is written as a zero, because translator 15 aborts on it. */
    if (i.opcode == SpvOpConstantNull && width > 64) {
        add_wide_zero(edit, i, width);
        return true;
    }
    if (i.opcode < SpvOpConstantNull || !value->is_plain || value->width == 0) {
        spirv_edit_copy(edit, i);
        return true;
    }
    if (!take_given_value(specializer, spirv_id(&edit->index, i.words[2]), value, failure))
        return false;
    add_scalar(edit, i, *value);
    return true;
}

static bool check_length(const struct specializer *specializer, struct instruction array,
                         struct failure *failure)
{
    struct spirv_value length = specializer->values[array.words[3]];
    if (!length.is_plain)
        return fail(failure, UNSUPPORTED,
                    "an array's length is an expression that xpud cannot compute");
    return (length.bits > 0 && length.bits <= INT32_MAX) || !length.width ||
           fail(failure, INVALID_ARGUMENT, "an array's length is %llu, and must be from 1 to %d",
                (unsigned long long)length.bits, INT32_MAX);
}

static bool specialize(struct spirv_edit *edit, struct instruction i, void *data,
                       struct failure *failure)
{
    struct specializer *specializer = data;
    switch (i.opcode) {
    case SpvOpConstantComposite:
    case SpvOpSpecConstantComposite:
        add_composite(edit, specializer, i);
        return true;
    case SpvOpConstantTrue:
    case SpvOpConstantFalse:
    case SpvOpConstant:
    case SpvOpConstantNull:
    case SpvOpSpecConstantTrue:
    case SpvOpSpecConstantFalse:
    case SpvOpSpecConstant:
    case SpvOpSpecConstantOp:
        return add_constant(edit, specializer, i, failure);
    case SpvOpTypeArray:
        spirv_edit_copy(edit, i);
        return spirv_definition(&edit->index, i.words[3]).opcode == SpvOpConstant ||
               check_length(specializer, i, failure);
    default:
        if (i.opcode != SpvOpDecorate || i.words[2] != SpvDecorationSpecId)
            spirv_edit_copy(edit, i);
        return true;
    }
}

static int compare_given(const void *left, const void *right, void *constants)
{
    Xpud__SpecConstant *const *all = constants;
    size_t a = *(const size_t *)left;
    size_t b = *(const size_t *)right;
    if (all[a]->id != all[b]->id)
        return all[a]->id < all[b]->id ? -1 : 1;
    return (a > b) - (a < b);
}

/* The map is an array that is kept sorted, so it is filled in the order of the ids. */
static bool fill_map(struct map *map, Xpud__SpecConstant *const *constants, size_t count,
                     struct given_constant *given)
{
    size_t *order = calloc(count + 1, sizeof *order);
    bool ok = order;
    for (size_t i = 0; ok && i < count; i++)
        order[i] = i;
    if (ok)
        qsort_r(order, count, sizeof *order, compare_given, (void *)constants);
    for (size_t i = 0; ok && i < count; i++) {
        given[i].constant = constants[order[i]];
        map_remove(map, given[i].constant->id);
        ok = map_insert(map, given[i].constant->id, &given[i]);
    }
    free(order);
    return ok;
}

static bool check_all_used(const struct map *given, struct failure *failure)
{
    for (size_t i = 0; i < given->count; i++) {
        const struct given_constant *one = given->entries[i].value;
        if (!one->is_used)
            return fail(failure, INVALID_ARGUMENT, "the module has no specialization constant %u",
                        one->constant->id);
    }
    return true;
}

bool spirv_specialize(struct blob *module, Xpud__SpecConstant *const *constants, size_t count,
                      struct failure *failure)
{
    struct spirv spirv;
    if (!spirv_open(module, &spirv, failure))
        return false;
    struct specializer specializer = {.values = calloc(spirv.id_bound, sizeof(struct spirv_value))};
    struct given_constant *given = calloc(count + 1, sizeof *given);
    bool ok = specializer.values && given && fill_map(&specializer.given, constants, count, given);
    ok = (ok || fail_no_memory(failure)) && spirv_edit(module, specialize, &specializer, failure) &&
         check_all_used(&specializer.given, failure);
    map_fini(&specializer.given);
    free(specializer.values);
    free(given);
    return ok;
}
