#include "daemon/compiler/spirv/spirv_index.h"

#include <stdlib.h>

#include "proto/base/util.h"

#define POINTER_BYTES 8

struct spirv_id spirv_id(const struct spirv_index *index, uint32_t id)
{
    return id > 0 && id < index->spirv->id_bound ? index->ids[id] : (struct spirv_id){0};
}

struct instruction spirv_definition(const struct spirv_index *index, uint32_t id)
{
    return spirv_at(index->spirv, spirv_id(index, id).definition);
}

struct span spirv_name(const struct spirv_index *index, uint32_t id)
{
    return instruction_string(spirv_at(index->spirv, spirv_id(index, id).name), 2);
}

struct span spirv_symbol(const struct spirv_index *index, uint32_t id)
{
    struct spirv_id known = spirv_id(index, id);
    uint32_t linkage = known.export ? known.export : known.import;
    return linkage ? instruction_string(spirv_at(index->spirv, linkage), 3) : spirv_name(index, id);
}

bool spirv_is_odd_width(uint32_t bits)
{
    return bits != 8 && bits != 16 && bits != 32 && bits != 64;
}

struct spirv_shape spirv_shape(const struct spirv_index *index, uint32_t type_id)
{
    struct instruction type = spirv_definition(index, type_id);
    struct spirv_shape shape = {.lanes = 1};
    if (type.opcode == SpvOpTypeVector) {
        shape.lanes = instruction_word(type, 3);
        type = spirv_definition(index, instruction_word(type, 2));
    }
    if (type.opcode == SpvOpTypeInt || type.opcode == SpvOpTypeFloat)
        shape.width = instruction_word(type, 2);
    shape.is_odd = type.opcode == SpvOpTypeInt && spirv_is_odd_width(shape.width);
    return shape;
}

uint32_t spirv_constant(const struct spirv_index *index, uint32_t id)
{
    struct instruction constant = spirv_definition(index, id);
    if (constant.opcode != SpvOpConstant && constant.opcode != SpvOpSpecConstant)
        return 0;
    return instruction_word(constant, 4) ? UINT32_MAX : instruction_word(constant, 3);
}

/* The entry for an instruction's operand. Entry 0, which is never read, takes the bad ids. */
static struct spirv_id *entry(struct spirv_index *index, struct instruction i, uint32_t operand)
{
    uint32_t id = instruction_word(i, operand);
    return &index->ids[id < index->spirv->id_bound ? id : 0];
}

static void note_decoration(struct spirv_id *id, struct instruction decoration)
{
    uint32_t kind = instruction_word(decoration, 2);
    uint32_t value = instruction_word(decoration, decoration.size - 1);
    if (kind == SpvDecorationBuiltIn)
        id->built_in = value;
    if (kind == SpvDecorationSpecId)
        id->spec_id = value;
    if (kind == SpvDecorationCPacked)
        id->marks |= MARK_PACKED;
    else if (kind == SpvDecorationBuiltIn)
        id->marks |= MARK_BUILT_IN;
    else if (kind == SpvDecorationLinkageAttributes && value == SpvLinkageTypeImport)
        id->import = decoration.at;
    else if (kind == SpvDecorationLinkageAttributes)
        id->export = decoration.at;
    else if (kind == SpvDecorationSpecId)
        id->marks |= MARK_SPEC_ID;
    else if (kind == SpvDecorationFuncParamAttr && value == SpvFunctionParameterAttributeByVal)
        id->marks |= MARK_BY_VALUE;
    else if (kind == SpvDecorationFuncParamAttr && value == SpvFunctionParameterAttributeSext)
        id->marks |= MARK_SIGNED;
    else if (kind == SpvDecorationFuncParamAttr && value == SpvFunctionParameterAttributeZext)
        id->marks |= MARK_UNSIGNED;
    else if (kind == SpvDecorationFuncParamAttr && value == SpvFunctionParameterAttributeNoWrite)
        id->marks |= MARK_CONST;
    else if (kind == SpvDecorationFuncParamAttr && value == SpvFunctionParameterAttributeNoAlias)
        id->marks |= MARK_RESTRICT;
    else if (kind == SpvDecorationVolatile)
        id->marks |= MARK_VOLATILE;
    else if (kind == SpvDecorationConstant)
        id->marks |= MARK_CONSTANT_VARIABLE;
}

static void note_group(struct spirv_id *id, struct spirv_id group)
{
    id->marks |= group.marks;
    if (group.marks & MARK_SPEC_ID)
        id->spec_id = group.spec_id;
}

static void note_mode(struct spirv_id *entry_point, struct instruction mode)
{
    uint32_t kind = instruction_word(mode, 2);
    if (kind == SpvExecutionModeLocalSize || kind == SpvExecutionModeLocalSizeId)
        entry_point->group_size = mode.at;
    else if (kind == SpvExecutionModeLocalSizeHint || kind == SpvExecutionModeLocalSizeHintId)
        entry_point->group_hint = mode.at;
    else if (kind == SpvExecutionModeVecTypeHint)
        entry_point->type_hint = mode.at;
    else if (kind == SpvExecutionModeSubgroupSize)
        entry_point->sub_group_size = instruction_word(mode, 3);
}

/* A size too large to hold stays too large for any parameter. */
static void set_layout(struct spirv_id *type, uint64_t size, uint64_t alignment)
{
    type->size = (uint32_t)MIN(size, UINT32_MAX);
    type->alignment = (uint16_t)alignment;
}

static bool is_power_of_two(uint64_t value, uint64_t limit)
{
    return value && value <= limit && (value & (value - 1)) == 0;
}

/* An integer takes the room of the smallest standard one that holds it, or of several longs. */
static void lay_out_integer(struct spirv_id *type, uint64_t bits)
{
    uint64_t unit = 1;
    while (8 * unit < MIN(bits, 64))
        unit *= 2;
    set_layout(type, round_up(bits, 8 * unit) / 8, unit);
}

static void lay_out_struct(struct spirv_index *index, struct instruction i, struct spirv_id *type)
{
    uint64_t size = 0;
    uint64_t alignment = 1;
    for (uint32_t operand = 2; operand < i.size; operand++) {
        struct spirv_id member = spirv_id(index, i.words[operand]);
        if (member.alignment == 0)
            return;
        uint64_t unit = type->marks & MARK_PACKED ? 1 : member.alignment;
        size = round_up(size, unit) + member.size;
        alignment = MAX(alignment, unit);
    }
    set_layout(type, round_up(size, alignment), alignment);
}

/* A type's parts are defined before it, so one pass lays out every type. */
static void note_type(struct spirv_index *index, struct instruction i)
{
    struct spirv_id *type = entry(index, i, 1);
    struct spirv_id element = spirv_id(index, instruction_word(i, 2));
    uint64_t size = 0;
    type->definition = i.at;
    switch (i.opcode) {
    case SpvOpTypeBool:
        size = 1;
        break;
    case SpvOpTypeInt:
        lay_out_integer(type, instruction_word(i, 2));
        return;
    case SpvOpTypeFloat:
        size = instruction_word(i, 2) % 8 ? 0 : instruction_word(i, 2) / 8;
        break;
    case SpvOpTypePointer:
    case SpvOpTypeForwardPointer:
        size = POINTER_BYTES;
        break;
    case SpvOpTypeVector:
        size = (uint64_t)element.size * (instruction_word(i, 3) == 3 ? 4 : instruction_word(i, 3));
        break;
    case SpvOpTypeArray:
        set_layout(type, (uint64_t)element.size * spirv_constant(index, instruction_word(i, 3)),
                   element.alignment);
        return;
    case SpvOpTypeStruct:
        lay_out_struct(index, i, type);
        return;
    default:
        return;
    }
    if (is_power_of_two(size, 16 * sizeof(uint64_t)))
        set_layout(type, size, size);
}

static void note(struct spirv_index *index, struct instruction i)
{
    if (instruction_has_value(i))
        entry(index, i, 2)->type = instruction_word(i, 1);
    switch (i.opcode) {
    case SpvOpName:
        entry(index, i, 1)->name = i.at;
        break;
    case SpvOpSource:
        index->is_from_cpp |= instruction_word(i, 1) == SpvSourceLanguageOpenCL_CPP;
        break;
    case SpvOpDecorate:
        note_decoration(entry(index, i, 1), i);
        break;
    case SpvOpGroupDecorate:
        for (uint32_t operand = 2; operand < i.size; operand++)
            note_group(entry(index, i, operand), spirv_id(index, i.words[1]));
        break;
    case SpvOpExecutionMode:
    case SpvOpExecutionModeId:
        note_mode(entry(index, i, 1), i);
        break;
    case SpvOpExtInstImport:
    case SpvOpLabel:
        entry(index, i, 1)->definition = i.at;
        break;
    case SpvOpConstantTrue ... SpvOpSpecConstantOp:
    case SpvOpUndef:
    case SpvOpVariable:
    case SpvOpFunction:
        entry(index, i, 2)->definition = i.at;
        break;
    default:
        if (i.opcode >= SpvOpTypeVoid && i.opcode <= SpvOpTypeForwardPointer)
            note_type(index, i);
    }
}

bool spirv_index_init(struct spirv_index *index, const struct spirv *spirv, struct failure *failure)
{
    *index = (struct spirv_index){spirv, calloc(spirv->id_bound, sizeof(struct spirv_id)), false};
    if (!index->ids)
        return fail_no_memory(failure);
    for (struct instruction i = spirv_first(spirv); i.size; i = spirv_next(spirv, i))
        note(index, i);
    return true;
}

void spirv_index_fini(struct spirv_index *index)
{
    free(index->ids);
    index->ids = NULL;
}
