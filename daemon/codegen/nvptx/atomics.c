#include "daemon/codegen/nvptx/atomics.h"

#include "daemon/codegen/ir/value.h"

static void add_fence_before(LLVMValueRef instruction, LLVMBuilderRef builder)
{
    LLVMPositionBuilderBefore(builder, instruction);
    ir_call_intrinsic(builder, "llvm.nvvm.membar.sys", NULL, 0, NULL, 0);
}

/* Makes an instruction's ordering no stronger than relaxed. Returns whether it was stronger. */
static bool relax(LLVMValueRef instruction)
{
    const LLVMAtomicOrdering relaxed = LLVMAtomicOrderingMonotonic;
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (opcode == LLVMAtomicCmpXchg) {
        bool stronger = LLVMGetCmpXchgSuccessOrdering(instruction) > relaxed ||
                        LLVMGetCmpXchgFailureOrdering(instruction) > relaxed;
        LLVMSetCmpXchgFailureOrdering(instruction, relaxed);
        LLVMSetCmpXchgSuccessOrdering(instruction, relaxed);
        return stronger;
    }
    if ((opcode != LLVMLoad && opcode != LLVMStore && opcode != LLVMAtomicRMW) ||
        LLVMGetOrdering(instruction) <= relaxed)
        return false;
    /* LLVM 15's C API cannot set the ordering of an update, and this target ignores it. */
    if (opcode != LLVMAtomicRMW)
        LLVMSetOrdering(instruction, relaxed);
    return true;
}

/*
 * The target ignores or refuses orderings that are stronger than relaxed. Our library asks for
 * none, but clang's own built-in functions do, such as __sync_fetch_and_add.
 */
static void replace_ordering(LLVMValueRef instruction, LLVMBuilderRef builder)
{
    if (LLVMIsAFenceInst(instruction)) {
        add_fence_before(instruction, builder);
        LLVMInstructionEraseFromParent(instruction);
    } else if (relax(instruction)) {
        add_fence_before(instruction, builder);
        add_fence_before(LLVMGetNextInstruction(instruction), builder);
    }
}

void nvptx_prepare_atomics(LLVMModuleRef module, LLVMBuilderRef builder)
{
    IR_FOR_EACH_FUNCTION (function, module) {
        IR_FOR_EACH_INSTRUCTION (instruction, function) {
            /* LLVM does not look for the address space of a volatile update. */
            if (LLVMIsAAtomicRMWInst(instruction) || LLVMIsAAtomicCmpXchgInst(instruction))
                LLVMSetVolatile(instruction, false);
            replace_ordering(instruction, builder);
        }
    }
}
