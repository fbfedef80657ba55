#include "daemon/codegen/nvptx/local_null.h"

#include <llvm-c/Target.h>

#include "daemon/codegen/ir/value.h"
#include "daemon/codegen/lower/lower.h"
#include "proto/base/util.h"

/* The attribute that marks a function which has a null `local` pointer. */
#define USES_NULL "xpud-uses-local-null"

static bool uses_local_null(LLVMValueRef function)
{
    IR_FOR_EACH_INSTRUCTION (instruction, function) {
        for (int i = 0; i < LLVMGetNumOperands(instruction); i++) {
            LLVMValueRef operand = LLVMGetOperand(instruction, (unsigned)i);
            if (LLVMIsAConstantPointerNull(operand) && ir_space_of(operand) == LOWERED_SPACE_LOCAL)
                return true;
        }
    }
    return false;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as one constant expression
static bool is_used_beside_null(LLVMValueRef constant)
{
    IR_FOR_EACH_USE (use, constant) {
        LLVMValueRef user = LLVMGetUser(use);
        if (LLVMIsAInstruction(user) ? ir_text_attribute(ir_function_of(user), USES_NULL).size
                                     : !LLVMIsAGlobalValue(user) && is_used_beside_null(user))
            return true;
    }
    return false;
}

static LLVMValueRef add_local_bytes(LLVMModuleRef module, uint64_t size, unsigned alignment)
{
    LLVMTypeRef byte = LLVMInt8TypeInContext(LLVMGetModuleContext(module));
    LLVMTypeRef type = LLVMArrayType(byte, (unsigned)MIN(size, UINT32_MAX));
    LLVMValueRef variable =
        LLVMAddGlobalInAddressSpace(module, type, "padded$", LOWERED_SPACE_LOCAL);
    LLVMSetLinkage(variable, LLVMInternalLinkage);
    LLVMSetInitializer(variable, LLVMGetUndef(type));
    LLVMSetAlignment(variable, alignment);
    return variable;
}

/* The driver chooses the order of the variables, so each gets unused bytes in front. */
static void pad(LLVMValueRef variable)
{
    LLVMModuleRef module = LLVMGetGlobalParent(variable);
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMTargetDataRef data = LLVMGetModuleDataLayout(module);
    unsigned alignment = LLVMPreferredAlignmentOfGlobal(data, variable);
    uint64_t size = LLVMABISizeOfType(data, LLVMGlobalGetValueType(variable));
    LLVMValueRef padded = add_local_bytes(module, alignment + size, alignment);
    LLVMValueRef offset = ir_int64(context, alignment);
    LLVMReplaceAllUsesWith(
        variable, LLVMConstInBoundsGEP2(LLVMInt8TypeInContext(context), padded, &offset, 1));
    LLVMDeleteGlobal(variable);
}

/* `local` arguments come after all variables, so one variable keeps them from address 0. */
static void add_variable(LLVMValueRef function, LLVMBuilderRef builder)
{
    LLVMValueRef variable = add_local_bytes(LLVMGetGlobalParent(function), 1, 1);
    LLVMTypeRef byte = LLVMInt8TypeInContext(ir_context_of(function));
    LLVMPositionBuilderBefore(builder, ir_first_instruction(function));
    LLVMSetVolatile(LLVMBuildLoad2(builder, byte, variable, ""), true);
}

void nvptx_keep_local_null_free(LLVMModuleRef module, LLVMBuilderRef builder)
{
    IR_FOR_EACH_FUNCTION (function, module) {
        if (uses_local_null(function))
            LLVMAddTargetDependentFunctionAttr(function, USES_NULL, "true");
    }
    /* Backwards, since new variables are added at the end. */
    IR_FOR_EACH(LLVMValueRef, variable, LLVMGetLastGlobal(module), LLVMGetPreviousGlobal)
    {
        if (ir_space_of(variable) == LOWERED_SPACE_LOCAL && !LLVMIsDeclaration(variable) &&
            is_used_beside_null(variable))
            pad(variable);
    }
    IR_FOR_EACH_FUNCTION (function, module) {
        if (ir_text_attribute(function, USES_NULL).size)
            add_variable(function, builder);
    }
}
