#include "daemon/codegen/ir/address.h"

#include "daemon/codegen/ir/value.h"

LLVMOpcode ir_opcode(LLVMValueRef value)
{
    return LLVMIsAConstantExpr(value) ? LLVMGetConstOpcode(value) : LLVMGetInstructionOpcode(value);
}

/* False, with `*offset` unchanged, unless every index of the getelementptr is a constant. */
static bool add_step(LLVMTargetDataRef layout, LLVMValueRef step, uint64_t *offset)
{
    LLVMTypeRef type = LLVMGetGEPSourceElementType(step);
    uint64_t bytes = 0;
    for (int i = 1; i < LLVMGetNumOperands(step); i++) {
        LLVMValueRef index = LLVMGetOperand(step, (unsigned)i);
        if (!LLVMIsAConstantInt(index) || LLVMGetIntTypeWidth(LLVMTypeOf(index)) > 64)
            return false;
        uint64_t number = (uint64_t)LLVMConstIntGetSExtValue(index);
        if (i > 1 && LLVMGetTypeKind(type) == LLVMStructTypeKind) {
            bytes += LLVMOffsetOfElement(layout, type, (unsigned)number);
            type = LLVMStructGetTypeAtIndex(type, (unsigned)number);
        } else {
            type = i > 1 ? LLVMGetElementType(type) : type;
            bytes += number * LLVMABISizeOfType(layout, type);
        }
    }
    *offset += bytes;
    return true;
}

LLVMValueRef ir_base_address(LLVMTargetDataRef layout, LLVMValueRef pointer, uint64_t *offset)
{
    while (ir_is_pointer(LLVMTypeOf(pointer))) {
        LLVMOpcode opcode = ir_opcode(pointer);
        if (opcode != LLVMBitCast && opcode != LLVMAddrSpaceCast &&
            (opcode != LLVMGetElementPtr || !add_step(layout, pointer, offset)))
            break;
        pointer = LLVMGetOperand(pointer, 0);
    }
    return pointer;
}
