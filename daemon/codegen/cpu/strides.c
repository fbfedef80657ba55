#include "daemon/codegen/cpu/strides.h"

#include <llvm-c/Target.h>

#include "daemon/codegen/flow/primitive.h"
#include "daemon/codegen/ir/value.h"

/* Strides are numbers modulo 2 to the 64. */
#define UNKNOWN_STRIDE (1ULL << 63)

static uint64_t stride_of_operand(const struct flow *flow, LLVMValueRef user, unsigned index)
{
    const struct flow_value *operand = flow_value_of(flow, LLVMGetOperand(user, index));
    return operand ? operand->stride : 0;
}

static uint64_t bytes_of(const struct flow *flow, LLVMTypeRef type)
{
    return LLVMABISizeOfType(LLVMGetModuleDataLayout(LLVMGetGlobalParent(flow->function)), type);
}

static uint64_t stride_of_address(const struct flow *flow, LLVMValueRef address)
{
    uint64_t stride = stride_of_operand(flow, address, 0);
    LLVMTypeRef type = LLVMGetGEPSourceElementType(address);
    for (unsigned i = 1; i < (unsigned)LLVMGetNumOperands(address); i++) {
        if (i > 1 && LLVMGetTypeKind(type) == LLVMStructTypeKind) {
            uint64_t member = LLVMConstIntGetZExtValue(LLVMGetOperand(address, i));
            type = LLVMStructGetTypeAtIndex(type, (unsigned)member);
            continue;
        }
        type = i > 1 ? LLVMGetElementType(type) : type;
        stride += stride_of_operand(flow, address, i) * bytes_of(flow, type);
    }
    return stride;
}

/* The optimiser writes a sum with a constant, and a change of width, in these ways too. */
static uint64_t stride_with_constant(LLVMOpcode opcode, uint64_t stride, uint64_t constant)
{
    switch (opcode) {
    case LLVMMul:
        return stride * constant;
    case LLVMShl:
        return stride << (constant % 64);
    case LLVMAShr:
        return stride >> (constant % 64) ?: UNKNOWN_STRIDE;
    case LLVMAnd:
        return constant == UINT32_MAX ? stride : UNKNOWN_STRIDE;
    case LLVMOr:
        return constant < stride ? stride : UNKNOWN_STRIDE;
    default:
        return UNKNOWN_STRIDE;
    }
}

static uint64_t stride_of(const struct flow *flow, const struct flow_value *value)
{
    LLVMValueRef instruction = value->instruction;
    enum primitive primitive = primitive_of_call(instruction);
    if (primitive_is_geometry(primitive))
        return primitive == PRIMITIVE_LOCAL_ID && primitive_dimension(instruction) == 0;
    if (!value->varies)
        return 0;
    if (LLVMIsAPHINode(instruction) || LLVMIsAAllocaInst(instruction) ||
        primitive_is_point(primitive) || value->keeping == KEEPING_EACH_ITEM)
        return UNKNOWN_STRIDE;
    bool moves = false;
    for (unsigned i = 0; i < (unsigned)LLVMGetNumOperands(instruction); i++) {
        if (stride_of_operand(flow, instruction, i) == UNKNOWN_STRIDE)
            return UNKNOWN_STRIDE;
        moves |= stride_of_operand(flow, instruction, i) != 0;
    }
    if (!moves)
        return 0;

    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    uint64_t first = stride_of_operand(flow, instruction, 0);
    if (opcode == LLVMGetElementPtr)
        return stride_of_address(flow, instruction);
    if (opcode == LLVMFreeze || LLVMIsACastInst(instruction))
        return first;
    if (opcode == LLVMAdd)
        return first + stride_of_operand(flow, instruction, 1);
    if (opcode == LLVMSub)
        return first - stride_of_operand(flow, instruction, 1);
    LLVMValueRef constant = LLVMIsABinaryOperator(instruction)
                                ? LLVMIsAConstantInt(LLVMGetOperand(instruction, 1))
                                : NULL;
    if (!constant || LLVMGetIntTypeWidth(LLVMTypeOf(constant)) > 64)
        return UNKNOWN_STRIDE;
    return stride_with_constant(opcode, first, LLVMConstIntGetZExtValue(constant));
}

void strides_find(struct flow *flow)
{
    for (size_t i = 0; i < flow->value_count; i++)
        flow->values[i].stride = stride_of(flow, &flow->values[i]);
}

bool strides_are_regular(const struct flow *flow, const struct flow_block *block)
{
    for (LLVMValueRef at = LLVMGetFirstInstruction(block->handle); at;
         at = LLVMGetNextInstruction(at)) {
        bool is_store = LLVMIsAStoreInst(at);
        if (!is_store && !LLVMIsALoadInst(at))
            continue;
        uint64_t stride = stride_of_operand(flow, at, is_store);
        uint64_t bytes = bytes_of(flow, LLVMTypeOf(is_store ? LLVMGetOperand(at, 0) : at));
        if (stride != bytes && (is_store || stride != 0))
            return false;
    }
    return true;
}
