#include "daemon/compiler/spirv/spirv_bfloat16.h"

#include "daemon/compiler/spirv/spirv_edit.h"

/* Debian 12's SPIR-V headers lack these. */
#define CAPABILITY_BFLOAT16_CONVERSION 6115
#define OP_CONVERT_FLOAT_TO_BFLOAT16 6116
#define OP_CONVERT_BFLOAT16_TO_FLOAT 6117

#define MAX_LANES 16

/* A conversion that is being written, in 32-bit integers with as many lanes as it has. */
struct bfloat16_writer {
    struct spirv_edit *edit;
    uint32_t word_types[MAX_LANES + 1]; /* by lanes; 0 until the module has declared that one */
    uint32_t lanes;
};

static void note_type(struct bfloat16_writer *writer, struct instruction i)
{
    uint32_t lanes = instruction_word(i, 3);
    if (i.opcode == SpvOpTypeInt && instruction_word(i, 2) == 32)
        writer->word_types[1] = i.words[1];
    else if (i.opcode == SpvOpTypeVector && lanes > 1 && lanes <= MAX_LANES &&
             i.words[2] == writer->word_types[1])
        writer->word_types[lanes] = i.words[1];
}

static void declare_types(struct bfloat16_writer *writer)
{
    struct spirv_edit *edit = writer->edit;
    uint32_t *types = writer->word_types;
    if (!types[1]) {
        types[1] = edit->next_id++;
        SPIRV_ADD(&edit->globals, SpvOpTypeInt, types[1], 32, 0);
    }
    if (!types[writer->lanes]) {
        types[writer->lanes] = edit->next_id++;
        SPIRV_ADD(&edit->globals, SpvOpTypeVector, types[writer->lanes], types[1], writer->lanes);
    }
}

static uint32_t constant(const struct bfloat16_writer *writer, uint32_t value)
{
    struct spirv_edit *edit = writer->edit;
    uint32_t scalar = edit->next_id++;
    SPIRV_ADD(&edit->globals, SpvOpConstant, writer->word_types[1], scalar, value);
    if (writer->lanes == 1)
        return scalar;
    uint32_t operands[2 + MAX_LANES] = {writer->word_types[writer->lanes], edit->next_id++};
    for (uint32_t lane = 0; lane < writer->lanes; lane++)
        operands[2 + lane] = scalar;
    spirv_add(&edit->globals, SpvOpConstantComposite, operands, 2 + writer->lanes);
    return operands[1];
}

/* `right` is 0 for an operation with one operand. */
static uint32_t compute(const struct bfloat16_writer *writer, SpvOp opcode, uint32_t left,
                        uint32_t right)
{
    const uint32_t operands[] = {writer->word_types[writer->lanes], writer->edit->next_id++, left,
                                 right};
    spirv_add(writer->edit->out, opcode, operands, right ? 4 : 3);
    return operands[1];
}

static uint32_t compute_with(const struct bfloat16_writer *writer, SpvOp opcode, uint32_t left,
                             uint32_t number)
{
    return compute(writer, opcode, left, constant(writer, number));
}

/* Rounds to the nearest, and a tie to the even. A NaN is not rounded, but made quiet. */
static uint32_t round_to_upper_half(const struct bfloat16_writer *writer, uint32_t value)
{
    uint32_t bits = compute(writer, SpvOpBitcast, value, 0);
    uint32_t size = compute_with(writer, SpvOpBitwiseAnd, bits, 0x7fffffff);
    uint32_t past_infinity = compute_with(writer, SpvOpIAdd, size, 0x007fffff);
    uint32_t if_nan = compute_with(writer, SpvOpShiftRightArithmetic, past_infinity, 31);
    uint32_t upper = compute_with(writer, SpvOpShiftRightLogical, bits, 16);
    uint32_t is_odd = compute_with(writer, SpvOpBitwiseAnd, upper, 1);
    uint32_t bias = compute_with(writer, SpvOpIAdd, is_odd, 0x7fff);
    bias = compute(writer, SpvOpBitwiseAnd, bias, compute(writer, SpvOpNot, if_nan, 0));
    uint32_t sum = compute(writer, SpvOpIAdd, bits, bias);
    uint32_t rounded = compute_with(writer, SpvOpShiftRightLogical, sum, 16);
    return compute(writer, SpvOpBitwiseOr, rounded,
                   compute_with(writer, SpvOpBitwiseAnd, if_nan, 0x40));
}

static bool expand(struct spirv_edit *edit, struct instruction i, void *data,
                   struct failure *failure)
{
    struct bfloat16_writer *writer = data;
    uint32_t opcode = i.opcode;
    if (opcode != OP_CONVERT_FLOAT_TO_BFLOAT16 && opcode != OP_CONVERT_BFLOAT16_TO_FLOAT) {
        note_type(writer, i);
        if (opcode == SpvOpCapability && instruction_word(i, 1) == CAPABILITY_BFLOAT16_CONVERSION)
            return true;
        if (opcode != SpvOpExtension ||
            !span_equals(instruction_string(i, 1), "SPV_INTEL_bfloat16_conversion"))
            spirv_edit_copy(edit, i);
        return true;
    }
    struct instruction type = spirv_definition(&edit->index, instruction_word(i, 1));
    writer->edit = edit;
    writer->lanes = type.opcode == SpvOpTypeVector ? instruction_word(type, 3) : 1;
    if (i.size != 4 || writer->lanes == 0 || writer->lanes > MAX_LANES)
        return fail(failure, BAD_MODULE, "the SPIR-V has an invalid conversion of bfloat16");
    declare_types(writer);
    if (opcode == OP_CONVERT_FLOAT_TO_BFLOAT16) {
        uint32_t rounded = round_to_upper_half(writer, i.words[3]);
        SPIRV_ADD(edit->out, SpvOpUConvert, i.words[1], i.words[2], rounded);
    } else {
        uint32_t wide = compute(writer, SpvOpUConvert, i.words[3], 0);
        uint32_t bits = compute_with(writer, SpvOpShiftLeftLogical, wide, 16);
        SPIRV_ADD(edit->out, SpvOpBitcast, i.words[1], i.words[2], bits);
    }
    return true;
}

bool spirv_expand_bfloat16(struct blob *module, struct failure *failure)
{
    struct spirv spirv;
    if (!spirv_open(module, &spirv, failure))
        return false;
    for (struct instruction i = spirv_first(&spirv); i.opcode == SpvOpCapability;
         i = spirv_next(&spirv, i)) {
        if (instruction_word(i, 1) == CAPABILITY_BFLOAT16_CONVERSION)
            return spirv_edit(module, expand, &(struct bfloat16_writer){0}, failure);
    }
    return true;
}
