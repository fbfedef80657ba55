#include "daemon/codegen/ir/constant.h"

#include <stdlib.h>

#include "daemon/codegen/ir/table.h"
#include "daemon/codegen/ir/value.h"

struct expansion {
    LLVMBuilderRef builder; /* at the function's start */
    bool (*is_chosen)(LLVMValueRef variable);
    struct ir_table done; /* from each constant to its instruction, or to itself */
    struct failure *failure;
};

static LLVMValueRef build_aggregate(LLVMBuilderRef builder, LLVMValueRef constant,
                                    LLVMValueRef *members)
{
    LLVMValueRef whole = LLVMGetUndef(LLVMTypeOf(constant));
    for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(constant); i++) {
        LLVMValueRef lane = ir_int32(ir_context_of(constant), i);
        whole = LLVMIsAConstantVector(constant)
                    ? LLVMBuildInsertElement(builder, whole, members[i], lane, "")
                    : LLVMBuildInsertValue(builder, whole, members[i], i, "");
    }
    return whole;
}

/* NULL for an operation that no address takes part in. */
static LLVMValueRef build_operation(LLVMBuilderRef builder, LLVMValueRef constant,
                                    LLVMValueRef *operands)
{
    LLVMOpcode opcode = LLVMGetConstOpcode(constant);
    unsigned indices = (unsigned)LLVMGetNumOperands(constant) - 1;
    if (opcode >= LLVMAdd && opcode <= LLVMXor)
        return LLVMBuildBinOp(builder, opcode, operands[0], operands[1], "");
    if ((opcode >= LLVMTrunc && opcode <= LLVMBitCast) || opcode == LLVMAddrSpaceCast)
        return LLVMBuildCast(builder, opcode, operands[0], LLVMTypeOf(constant), "");
    switch (opcode) {
    case LLVMGetElementPtr:
        return (LLVMIsInBounds(constant) ? LLVMBuildInBoundsGEP2 : LLVMBuildGEP2)(
            builder, LLVMGetGEPSourceElementType(constant), operands[0], operands + 1, indices, "");
    case LLVMICmp:
        return LLVMBuildICmp(builder, LLVMGetICmpPredicate(constant), operands[0], operands[1], "");
    case LLVMFCmp:
        return LLVMBuildFCmp(builder, LLVMGetFCmpPredicate(constant), operands[0], operands[1], "");
    case LLVMSelect:
        return LLVMBuildSelect(builder, operands[0], operands[1], operands[2], "");
    case LLVMExtractElement:
        return LLVMBuildExtractElement(builder, operands[0], operands[1], "");
    case LLVMInsertElement:
        return LLVMBuildInsertElement(builder, operands[0], operands[1], operands[2], "");
    default:
        return NULL;
    }
}

// NOLINTBEGIN(misc-no-recursion): as deep as constants nest
static LLVMValueRef expand(struct expansion *expansion, LLVMValueRef value);

static LLVMValueRef expand_compound(struct expansion *expansion, LLVMValueRef constant)
{
    unsigned count = (unsigned)LLVMGetNumOperands(constant);
    LLVMValueRef *operands = calloc(count + 3, sizeof(LLVMValueRef));
    bool ok = operands || fail_no_memory(expansion->failure);
    bool changed = false;
    for (unsigned i = 0; ok && i < count; i++) {
        operands[i] = expand(expansion, LLVMGetOperand(constant, i));
        ok = operands[i];
        changed |= operands[i] != LLVMGetOperand(constant, i);
    }
    LLVMValueRef result = ok ? constant : NULL;
    if (ok && changed)
        result = LLVMIsAConstantExpr(constant)
                     ? build_operation(expansion->builder, constant, operands)
                     : build_aggregate(expansion->builder, constant, operands);
    if (ok && !result)
        fail(expansion->failure, BUILD_FAILED, "it applies LLVM's operation %d to an address",
             LLVMGetConstOpcode(constant));
    free(operands);
    return result;
}

/* A variable becomes a step of no bytes, since the builder would fold constant operands again. */
static LLVMValueRef as_instruction(LLVMBuilderRef builder, LLVMValueRef variable)
{
    LLVMContextRef context = ir_context_of(variable);
    LLVMValueRef zero = ir_int64(context, 0);
    LLVMValueRef placeholder = LLVMBuildFreeze(builder, variable, "");
    LLVMValueRef step =
        LLVMBuildInBoundsGEP2(builder, LLVMInt8TypeInContext(context), placeholder, &zero, 1, "");
    ir_replace(placeholder, variable);
    return step;
}

static LLVMValueRef expand(struct expansion *expansion, LLVMValueRef value)
{
    bool is_variable = LLVMIsAGlobalValue(value);
    if (!LLVMIsAConstant(value) ||
        (is_variable ? !expansion->is_chosen(value) : LLVMGetNumOperands(value) == 0))
        return value;
    LLVMValueRef result = ir_table_get(&expansion->done, value);
    if (result)
        return result;
    result =
        is_variable ? as_instruction(expansion->builder, value) : expand_compound(expansion, value);
    if (!result || ir_table_set(&expansion->done, value, result))
        return result;
    fail_no_memory(expansion->failure);
    return NULL;
}
// NOLINTEND(misc-no-recursion)

static bool expand_operands(struct expansion *expansion, LLVMValueRef instruction)
{
    for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(instruction); i++) {
        LLVMValueRef operand = LLVMGetOperand(instruction, i);
        LLVMValueRef expanded = LLVMIsAGlobalValue(operand) ? operand : expand(expansion, operand);
        if (!expanded)
            return false;
        if (expanded != operand)
            LLVMSetOperand(instruction, i, expanded);
    }
    return true;
}

bool ir_expand_constants(LLVMValueRef function, bool (*is_chosen)(LLVMValueRef variable),
                         struct failure *failure)
{
    struct expansion expansion = {LLVMCreateBuilderInContext(ir_context_of(function)), is_chosen,
                                  .failure = failure};
    LLVMPositionBuilderBefore(expansion.builder, ir_first_instruction(function));
    bool ok = true;
    IR_FOR_EACH_INSTRUCTION (instruction, function)
        ok = ok && expand_operands(&expansion, instruction);
    ir_table_fini(&expansion.done);
    LLVMDisposeBuilder(expansion.builder);
    return ok;
}
