#include "daemon/codegen/flow/uniformity.h"

#include "daemon/codegen/flow/primitive.h"
#include "daemon/codegen/ir/spaces.h"
#include "daemon/codegen/ir/value.h"

bool uniformity_shares_struct(LLVMValueRef parameter)
{
    LLVMValueRef function = LLVMGetParamParent(parameter);
    LLVMAttributeIndex index = 1;
    while (LLVMGetParam(function, index - 1) != parameter)
        index++;
    return ir_attribute(function, index, "byval") &&
           (ir_attribute(function, index, "readonly") || ir_attribute(function, index, "readnone"));
}

/*
 * Work-items that load from one address between the same two points get one value, because a write
 * by any of them would be a data race. That does not hold for an item's own memory.
 */
static bool loads_one_value(LLVMValueRef load)
{
    if (LLVMGetVolatile(load) || LLVMGetOrdering(load) != LLVMAtomicOrderingNotAtomic)
        return false;
    LLVMValueRef base = LLVMGetOperand(load, 0);
    if (ir_space_of(base) != LOWERED_SPACE_GENERIC)
        return true;
    while (LLVMIsAGetElementPtrInst(base))
        base = LLVMGetOperand(base, 0);
    return LLVMIsAArgument(base) && uniformity_shares_struct(base);
}

bool uniformity_varies_by_itself(LLVMValueRef instruction)
{
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMLoad:
        return !loads_one_value(instruction);
    case LLVMAlloca:
    case LLVMAtomicRMW:
    case LLVMAtomicCmpXchg:
    case LLVMVAArg:
        return true;
    case LLVMCall: {
        LLVMValueRef callee = ir_callee(instruction);
        return !callee || !ir_touches_no_memory(callee) ||
               primitive_of_function(callee) == PRIMITIVE_LOCAL_ID;
    }
    default:
        return false;
    }
}

bool uniformity_operand_varies(const struct flow *flow, const struct flow_value *value)
{
    for (int i = 0; i < LLVMGetNumOperands(value->instruction); i++) {
        const struct flow_value *operand =
            flow_value_of(flow, LLVMGetOperand(value->instruction, (unsigned)i));
        if (operand && operand->varies)
            return true;
    }
    return false;
}

bool uniformity_point_depends_on(struct flow *flow, const struct flow_block *block)
{
    flow_walk_until(flow, block, block->join);
    for (size_t i = 0; i < flow->walk_length; i++) {
        if (flow->walk[i]->has_point)
            return true;
    }
    return false;
}

static void diverge_after(struct flow *flow, const struct flow_block *block)
{
    bool is_out_of_step = uniformity_point_depends_on(flow, block);
    flow_walk_until(flow, block, is_out_of_step ? NULL : block->join);
    for (size_t i = 0; i < flow->walk_length; i++) {
        flow->walk[i]->is_divergent = true;
        flow->walk[i]->is_out_of_step |= is_out_of_step;
    }
    LLVMValueRef phi = block->join ? LLVMGetFirstInstruction(block->join->handle) : NULL;
    for (; phi && LLVMIsAPHINode(phi); phi = LLVMGetNextInstruction(phi))
        flow_value_of(flow, phi)->varies = true;
}

/* A branch in a divergent block adds nothing, because it has its join no later than that block. */
static bool spread_once(struct flow *flow)
{
    bool changed = false;
    for (struct flow_value *value = flow->values; value < flow->values + flow->value_count;
         value++) {
        if (value->varies ||
            (!value->block->is_divergent && !uniformity_operand_varies(flow, value)))
            continue;
        value->varies = changed = true;
        if (LLVMIsATerminatorInst(value->instruction) && !value->block->is_divergent)
            diverge_after(flow, value->block);
    }
    return changed;
}

void uniformity_find(struct flow *flow)
{
    for (size_t i = 0; i < flow->value_count; i++)
        flow->values[i].varies = uniformity_varies_by_itself(flow->values[i].instruction);
    while (spread_once(flow))
        continue;
}
