#include "daemon/codegen/ir/sampler_copies.h"

#include "daemon/codegen/ir/value.h"
#include "proto/base/image.h"

void ir_complete_sampler_copies(LLVMValueRef function)
{
    LLVMValueRef marker = LLVMGetNamedFunction(LLVMGetGlobalParent(function), SAMPLER_COPY_MARKER);
    if (!marker)
        return;
    IR_FOR_EACH_INSTRUCTION (placeholder, function) {
        LLVMValueRef call = LLVMGetPreviousInstruction(placeholder);
        if (!call || ir_callee(call) != marker || LLVMGetFirstUse(call) ||
            LLVMGetNumArgOperands(call) != 1 ||
            LLVMTypeOf(LLVMGetOperand(call, 0)) != LLVMTypeOf(placeholder))
            continue;
        ir_replace(placeholder, LLVMGetOperand(call, 0));
        LLVMInstructionEraseFromParent(call);
    }
}
