#include "daemon/codegen/cpu/prepare.h"

#include <string.h>

#include "daemon/codegen/cpu/layout.h"
#include "daemon/codegen/flow/primitive.h"
#include "daemon/codegen/flow/uniformity.h"
#include "daemon/codegen/ir/constant.h"
#include "daemon/codegen/ir/value.h"

/* ---- Before the optimiser ---- */

/* A constant of an integer type, or of a vector of integers, with `number` in each lane. */
static LLVMValueRef splat(LLVMBuilderRef builder, LLVMTypeRef type, uint64_t number)
{
    if (LLVMGetTypeKind(type) != LLVMVectorTypeKind)
        return LLVMConstInt(type, number, false);
    LLVMContextRef context = LLVMGetTypeContext(type);
    LLVMValueRef lane = LLVMConstInt(LLVMGetElementType(type), number, false);
    LLVMValueRef first =
        LLVMBuildInsertElement(builder, LLVMGetPoison(type), lane, ir_int32(context, 0), "");
    LLVMTypeRef mask = LLVMVectorType(LLVMInt32TypeInContext(context), LLVMGetVectorSize(type));
    return LLVMBuildShuffleVector(builder, first, first, LLVMConstNull(mask), "");
}

/* In OpenCL a division by zero, or one that overflows, gives some value. The processor traps. */
static void guard_division(LLVMBuilderRef builder, LLVMValueRef division, bool is_signed)
{
    LLVMPositionBuilderBefore(builder, division);
    LLVMTypeRef type = LLVMTypeOf(division);
    LLVMValueRef divisor = LLVMGetOperand(division, 1);
    if (LLVMIsAConstantInt(divisor) && !LLVMIsNull(divisor) && divisor != LLVMConstAllOnes(type))
        return;
    divisor = LLVMBuildFreeze(builder, divisor, "");
    LLVMValueRef traps = LLVMBuildIsNull(builder, divisor, "");
    if (is_signed) {
        LLVMValueRef dividend = LLVMBuildFreeze(builder, LLVMGetOperand(division, 0), "");
        LLVMValueRef minus_one = LLVMConstAllOnes(type);
        LLVMValueRef least = LLVMBuildNot(
            builder, LLVMBuildLShr(builder, minus_one, splat(builder, type, 1), ""), "");
        LLVMValueRef overflows =
            LLVMBuildAnd(builder, LLVMBuildICmp(builder, LLVMIntEQ, divisor, minus_one, ""),
                         LLVMBuildICmp(builder, LLVMIntEQ, dividend, least, ""), "");
        traps = LLVMBuildOr(builder, traps, overflows, "");
        LLVMSetOperand(division, 0, dividend);
    }
    LLVMSetOperand(division, 1,
                   LLVMBuildSelect(builder, traps, splat(builder, type, 1), divisor, ""));
}

/* A store through a null pointer must fault, so LLVM may not assume that it never happens. */
static void prepare_function(LLVMBuilderRef builder, LLVMValueRef function)
{
    bool is_point = primitive_is_point(primitive_of_function(function));
    if (!is_point && !LLVMGetIntrinsicID(function))
        ir_remove_attribute(function, IR_FUNCTION, "convergent");
    if (LLVMIsDeclaration(function))
        return;
    ir_add_attribute(function, IR_FUNCTION, "null_pointer_is_valid", 0);
    IR_FOR_EACH_INSTRUCTION (instruction, function) {
        LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
        if (opcode == LLVMUDiv || opcode == LLVMURem || opcode == LLVMSDiv || opcode == LLVMSRem)
            guard_division(builder, instruction, opcode == LLVMSDiv || opcode == LLVMSRem);
        else if (opcode == LLVMCall && !primitive_is_point(primitive_of_call(instruction)))
            ir_remove_attribute(instruction, IR_FUNCTION, "convergent");
        else if (primitive_of_call(instruction) == PRIMITIVE_BALLOT) /* of one branch's lanes */
            ir_add_attribute(instruction, IR_FUNCTION, "nomerge", 0);
    }
}

static void use_required_size(LLVMValueRef call, const uint32_t *required)
{
    enum primitive primitive = primitive_of_call(call);
    if (primitive != PRIMITIVE_LOCAL_SIZE && primitive != PRIMITIVE_LOCAL_ID)
        return;
    LLVMContextRef context = ir_context_of(call);
    uint32_t size = required[primitive_dimension(call)];
    if (primitive == PRIMITIVE_LOCAL_SIZE && size > 0)
        ir_replace(call, ir_int64(context, size));
    else if (primitive == PRIMITIVE_LOCAL_ID && size == 1)
        ir_replace(call, ir_int64(context, 0));
}

/* At a point, other work-items may write what this one reaches through a `restrict` pointer. */
static void prepare_kernel(const struct lowered_kernel *kernel)
{
    LLVMContextRef context = ir_context_of(kernel->function);
    unsigned noalias = LLVMGetMDKindIDInContext(context, "noalias", (unsigned)strlen("noalias"));
    bool has_point = false;
    IR_FOR_EACH_INSTRUCTION (instruction, kernel->function) {
        if (primitive_is_point(primitive_of_call(instruction))) {
            LLVMSetMetadata(instruction, noalias, NULL);
            has_point = true;
        } else if (kernel->signature->n_required_group == 3) {
            use_required_size(instruction, kernel->signature->required_group);
        }
    }
    for (unsigned i = 1; has_point && i <= LLVMCountParams(kernel->function); i++)
        ir_remove_attribute(kernel->function, i, "noalias");
    if (has_point)
        ir_add_attribute(kernel->function, IR_FUNCTION, "convergent", 0);
}

void prepare_for_optimiser(const struct lowered_module *lowered)
{
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(lowered->context);
    IR_FOR_EACH_FUNCTION (function, lowered->module)
        prepare_function(builder, function);
    LLVMDisposeBuilder(builder);
    for (size_t i = 0; i < lowered->kernel_count; i++)
        prepare_kernel(&lowered->kernels[i]);

    /* LLVM would take a variable that only this module sees for one work-item's own. */
    IR_FOR_EACH_VARIABLE (variable, lowered->module) {
        if (layout_is_local_variable(variable)) {
            LLVMSetInitializer(variable, NULL);
            LLVMSetLinkage(variable, LLVMExternalLinkage);
        }
    }
}

/* ---- After it ---- */

/* Each work-item has a copy of its own of a struct that it may change. */
static void copy_struct(LLVMBuilderRef builder, LLVMValueRef kernel, unsigned index,
                        LLVMTypeRef type)
{
    LLVMTargetDataRef data = LLVMGetModuleDataLayout(LLVMGetGlobalParent(kernel));
    LLVMValueRef parameter = LLVMGetParam(kernel, index);
    LLVMAttributeRef stated = ir_attribute(kernel, index + 1, "align");
    LLVMPositionBuilderBefore(builder, ir_first_instruction(kernel));
    LLVMValueRef copy = LLVMBuildAlloca(builder, type, "");
    if (stated && LLVMGetEnumAttributeValue(stated) > LLVMGetAlignment(copy))
        LLVMSetAlignment(copy, (unsigned)LLVMGetEnumAttributeValue(stated));
    LLVMReplaceAllUsesWith(parameter,
                           LLVMBuildPointerCast(builder, copy, LLVMTypeOf(parameter), ""));
    LLVMBuildMemCpy(builder, copy, LLVMGetAlignment(copy), parameter, 1,
                    ir_int64(ir_context_of(kernel), LLVMABISizeOfType(data, type)));
}

/* The optimiser merges calls for different dimensions into one, whose dimension is a variable. */
static void choose_among_dimensions(LLVMBuilderRef builder, LLVMValueRef call)
{
    if (!primitive_is_geometry(primitive_of_call(call)) || LLVMGetNumArgOperands(call) == 0 ||
        LLVMIsAConstantInt(LLVMGetOperand(call, 0)))
        return;
    LLVMPositionBuilderBefore(builder, call);
    LLVMValueRef chosen = NULL;
    for (uint32_t axis = 0; axis < 3; axis++) {
        LLVMValueRef dimension = ir_int32(ir_context_of(call), axis);
        LLVMValueRef value = ir_call(builder, ir_callee(call), &dimension, 1);
        if (chosen) {
            LLVMValueRef is_asked =
                LLVMBuildICmp(builder, LLVMIntEQ, LLVMGetOperand(call, 0), dimension, "");
            value = LLVMBuildSelect(builder, is_asked, value, chosen, "");
        }
        chosen = value;
    }
    ir_replace(call, chosen);
}

bool prepare_for_regions(LLVMValueRef kernel, struct failure *failure)
{
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(ir_context_of(kernel));
    for (unsigned i = 0; i < LLVMCountParams(kernel); i++) {
        LLVMAttributeRef by_value = ir_attribute(kernel, i + 1, "byval");
        if (by_value && !uniformity_shares_struct(LLVMGetParam(kernel, i)))
            copy_struct(builder, kernel, i, LLVMGetTypeAttributeValue(by_value));
    }
    IR_FOR_EACH_INSTRUCTION (instruction, kernel)
        choose_among_dimensions(builder, instruction);
    LLVMDisposeBuilder(builder);
    return ir_expand_constants(kernel, layout_is_local_variable, failure);
}

/* ---- Before instructions are chosen ---- */

/* LLVM 15 cannot select the minimum or maximum of vectors of halves, so this compares them. */
static void expand_half_extreme(LLVMBuilderRef builder, LLVMValueRef call)
{
    LLVMValueRef callee = ir_callee(call);
    LLVMTypeRef type = LLVMTypeOf(call);
    if (!callee || LLVMGetTypeKind(type) != LLVMVectorTypeKind ||
        LLVMGetTypeKind(LLVMGetElementType(type)) != LLVMHalfTypeKind)
        return;
    bool is_minimum = span_starts(ir_name(callee), "llvm.minnum.");
    if (!is_minimum && !span_starts(ir_name(callee), "llvm.maxnum."))
        return;
    LLVMValueRef x = LLVMGetOperand(call, 0);
    LLVMValueRef y = LLVMGetOperand(call, 1);
    LLVMPositionBuilderBefore(builder, call);
    LLVMValueRef takes_y = LLVMBuildOr(
        builder, LLVMBuildFCmp(builder, is_minimum ? LLVMRealOLT : LLVMRealOGT, y, x, ""),
        LLVMBuildFCmp(builder, LLVMRealUNO, x, x, ""), "");
    ir_replace(call, LLVMBuildSelect(builder, takes_y, y, x, ""));
}

void prepare_for_instructions(LLVMModuleRef module)
{
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));
    IR_FOR_EACH_FUNCTION (function, module) {
        IR_FOR_EACH_INSTRUCTION (instruction, function)
            expand_half_extreme(builder, instruction);
    }
    LLVMDisposeBuilder(builder);
}
