#include "daemon/codegen/nvptx/rotates.h"

#include "daemon/codegen/ir/value.h"

/* Gives count % 64, copied by an instruction that the code generator cannot see through. */
static LLVMValueRef mask_scalar(LLVMBuilderRef builder, LLVMValueRef count)
{
    LLVMValueRef masked = LLVMBuildAnd(builder, count, ir_int64(ir_context_of(count), 63), "");
    return ir_call_intrinsic(builder, "llvm.nvvm.move.i64", NULL, 0, &masked, 1);
}

static LLVMValueRef mask(LLVMBuilderRef builder, LLVMValueRef count)
{
    if (LLVMGetTypeKind(LLVMTypeOf(count)) != LLVMVectorTypeKind)
        return mask_scalar(builder, count);
    for (unsigned i = 0; i < LLVMGetVectorSize(LLVMTypeOf(count)); i++) {
        LLVMValueRef index = ir_int32(ir_context_of(count), i);
        LLVMValueRef lane = LLVMBuildExtractElement(builder, count, index, "");
        count = LLVMBuildInsertElement(builder, count, mask_scalar(builder, lane), index, "");
    }
    return count;
}

static bool has_64_bit_lanes(LLVMTypeRef type)
{
    if (LLVMGetTypeKind(type) == LLVMVectorTypeKind)
        type = LLVMGetElementType(type);
    return LLVMGetTypeKind(type) == LLVMIntegerTypeKind && LLVMGetIntTypeWidth(type) == 64;
}

/*
 * Returns which operand is the count, or 0 if the instruction cannot become a rotation. A right
 * shift can, when the code generator pairs it with a left one.
 */
static unsigned count_operand(LLVMValueRef instruction)
{
    if (!has_64_bit_lanes(LLVMTypeOf(instruction)))
        return 0;
    if (LLVMGetInstructionOpcode(instruction) == LLVMLShr)
        return 1;
    LLVMValueRef callee = ir_callee(instruction);
    return callee && span_starts(ir_name(callee), "llvm.fsh") ? 2 : 0;
}

void nvptx_mask_rotation_counts(LLVMModuleRef module, LLVMBuilderRef builder)
{
    IR_FOR_EACH_FUNCTION (function, module) {
        IR_FOR_EACH_INSTRUCTION (instruction, function) {
            unsigned operand = count_operand(instruction);
            LLVMValueRef count = operand ? LLVMGetOperand(instruction, operand) : NULL;
            if (!count || LLVMIsAConstant(count))
                continue;
            LLVMPositionBuilderBefore(builder, instruction);
            LLVMSetOperand(instruction, operand, mask(builder, count));
        }
    }
}
