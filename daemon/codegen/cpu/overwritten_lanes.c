#include "daemon/codegen/cpu/overwritten_lanes.h"

#include "daemon/codegen/ir/value.h"

static bool sets_known_lane(LLVMValueRef value)
{
    return LLVMIsAInsertElementInst(value) && LLVMIsAConstantInt(LLVMGetOperand(value, 2));
}

static uint64_t lane_of(LLVMValueRef insertion)
{
    return LLVMConstIntGetZExtValue(LLVMGetOperand(insertion, 2));
}

/* The search ends at a vector that has another use, which may read the lane. */
static bool skip_earlier_write(LLVMValueRef insertion)
{
    LLVMValueRef later = insertion;
    for (LLVMValueRef earlier; sets_known_lane(earlier = LLVMGetOperand(later, 0));
         later = earlier) {
        bool is_shared = LLVMGetNextUse(LLVMGetFirstUse(earlier));
        if (lane_of(earlier) == lane_of(insertion)) {
            LLVMSetOperand(later, 0, LLVMGetOperand(earlier, 0));
            if (!is_shared)
                LLVMInstructionEraseFromParent(earlier);
            return true;
        }
        if (is_shared)
            break;
    }
    return false;
}

/* A vector that loses a use may join two chains, so this repeats until nothing changes. */
void overwritten_lanes_drop(LLVMModuleRef module)
{
    IR_FOR_EACH_FUNCTION (function, module) {
        for (bool changed = true; changed;) {
            changed = false;
            IR_FOR_EACH_INSTRUCTION (instruction, function)
                changed |= sets_known_lane(instruction) && skip_earlier_write(instruction);
        }
    }
}
