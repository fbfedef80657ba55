#include "daemon/compiler/spirv/spirv_fold.h"

#define FIRST_OPERAND_WORD 4

static int64_t as_signed(struct spirv_value value)
{
    uint32_t unused = 64 - value.width;
    return (int64_t)(value.bits << unused) >> unused;
}

/* SPIR-V leaves the result undefined where these give 0. */
static uint64_t divide_signed(SpvOp opcode, int64_t a, int64_t b)
{
    if (b == 0 || (b == -1 && a == INT64_MIN))
        return 0;
    int64_t rest = a % b;
    if (opcode == SpvOpSMod && rest != 0 && (rest < 0) != (b < 0))
        rest += b;
    return (uint64_t)(opcode == SpvOpSDiv ? a / b : rest);
}

static bool compare(SpvOp opcode, struct spirv_value a, struct spirv_value b, uint64_t *bits)
{
    const struct {
        SpvOp opcode;
        bool holds;
    } comparisons[] = {
        {SpvOpIEqual, a.bits == b.bits},
        {SpvOpINotEqual, a.bits != b.bits},
        {SpvOpLogicalEqual, a.bits == b.bits},
        {SpvOpLogicalNotEqual, a.bits != b.bits},
        {SpvOpULessThan, a.bits < b.bits},
        {SpvOpULessThanEqual, a.bits <= b.bits},
        {SpvOpUGreaterThan, a.bits > b.bits},
        {SpvOpUGreaterThanEqual, a.bits >= b.bits},
        {SpvOpSLessThan, as_signed(a) < as_signed(b)},
        {SpvOpSLessThanEqual, as_signed(a) <= as_signed(b)},
        {SpvOpSGreaterThan, as_signed(a) > as_signed(b)},
        {SpvOpSGreaterThanEqual, as_signed(a) >= as_signed(b)},
    };
    for (size_t i = 0; i < sizeof comparisons / sizeof comparisons[0]; i++) {
        if (comparisons[i].opcode == opcode) {
            *bits = comparisons[i].holds;
            return true;
        }
    }
    return false;
}

static bool compute_binary(SpvOp opcode, struct spirv_value a, struct spirv_value b, uint64_t *bits)
{
    switch (opcode) {
    case SpvOpIAdd:
        *bits = a.bits + b.bits;
        return true;
    case SpvOpISub:
        *bits = a.bits - b.bits;
        return true;
    case SpvOpIMul:
        *bits = a.bits * b.bits;
        return true;
    case SpvOpUDiv:
        *bits = b.bits ? a.bits / b.bits : 0;
        return true;
    case SpvOpUMod:
        *bits = b.bits ? a.bits % b.bits : 0;
        return true;
    case SpvOpSDiv:
    case SpvOpSRem:
    case SpvOpSMod:
        *bits = divide_signed(opcode, as_signed(a), as_signed(b));
        return true;
    case SpvOpShiftLeftLogical:
        *bits = a.bits << b.bits % 64;
        return true;
    case SpvOpShiftRightLogical:
        *bits = a.bits >> b.bits % 64;
        return true;
    case SpvOpShiftRightArithmetic:
        *bits = (uint64_t)(as_signed(a) >> b.bits % 64);
        return true;
    case SpvOpBitwiseAnd:
    case SpvOpLogicalAnd:
        *bits = a.bits & b.bits;
        return true;
    case SpvOpBitwiseOr:
    case SpvOpLogicalOr:
        *bits = a.bits | b.bits;
        return true;
    case SpvOpBitwiseXor:
        *bits = a.bits ^ b.bits;
        return true;
    default:
        return compare(opcode, a, b, bits);
    }
}

static bool compute_unary(SpvOp opcode, struct spirv_value a, uint64_t *bits)
{
    if (opcode == SpvOpUConvert || opcode == SpvOpBitcast)
        *bits = a.bits;
    else if (opcode == SpvOpSConvert)
        *bits = (uint64_t)as_signed(a);
    else if (opcode == SpvOpSNegate)
        *bits = -a.bits;
    else if (opcode == SpvOpNot || opcode == SpvOpLogicalNot)
        *bits = ~a.bits;
    else
        return false;
    return true;
}

static struct spirv_value value_at(const struct spirv *spirv, const struct spirv_value *values,
                                   struct instruction i, uint32_t word)
{
    uint32_t id = instruction_word(i, word);
    return id < spirv->id_bound ? values[id] : (struct spirv_value){0};
}

static bool is_scalar(struct spirv_value value)
{
    return value.is_plain && value.width;
}

static bool compute(const struct spirv *spirv, const struct spirv_value *values,
                    struct instruction operation, uint64_t *bits)
{
    SpvOp opcode = instruction_word(operation, 3);
    struct spirv_value a = value_at(spirv, values, operation, FIRST_OPERAND_WORD);
    if (opcode == SpvOpCompositeExtract) {
        for (uint32_t word = FIRST_OPERAND_WORD + 1; word < operation.size; word++) {
            struct instruction members = spirv_at(spirv, a.composite);
            uint32_t member = operation.words[word];
            a = value_at(spirv, values, members, member < members.size ? 3 + member : members.size);
        }
        *bits = a.bits;
        return is_scalar(a);
    }
    if (operation.size == FIRST_OPERAND_WORD + 1)
        return is_scalar(a) && compute_unary(opcode, a, bits);
    if (opcode == SpvOpSelect) {
        uint32_t word = FIRST_OPERAND_WORD + (a.bits ? 1 : 2);
        struct spirv_value chosen = value_at(spirv, values, operation, word);
        *bits = chosen.bits;
        return is_scalar(a) && is_scalar(chosen);
    }
    struct spirv_value b = value_at(spirv, values, operation, FIRST_OPERAND_WORD + 1);
    return is_scalar(a) && is_scalar(b) && compute_binary(opcode, a, b, bits);
}

bool spirv_fold(const struct spirv *spirv, const struct spirv_value *values,
                struct instruction operation, struct spirv_value *result)
{
    if (result->width == 0 || !compute(spirv, values, operation, &result->bits))
        return false;
    result->bits &= UINT64_MAX >> (64 - result->width);
    return true;
}
