#include "daemon/codegen/flow/primitive.h"

#include "daemon/codegen/ir/value.h"

static const char *const names[PRIMITIVE_COUNT] = {
    [PRIMITIVE_LOCAL_ID] = "__xpud_local_id",
    [PRIMITIVE_LOCAL_SIZE] = "__xpud_local_size",
    [PRIMITIVE_GROUP_ID] = "__xpud_group_id",
    [PRIMITIVE_GROUP_COUNT] = "__xpud_group_count",
    [PRIMITIVE_GLOBAL_OFFSET] = "__xpud_global_offset",
    [PRIMITIVE_WORK_DIMENSIONS] = "__xpud_work_dimensions",
    [PRIMITIVE_IS_LOCAL] = "__xpud_is_local",
    [PRIMITIVE_IS_PRIVATE] = "__xpud_is_private",
    [PRIMITIVE_PRINT] = "__xpud_print",
    [PRIMITIVE_PAUSE] = "__xpud_pause",
    [PRIMITIVE_BARRIER] = "__xpud_barrier",
    [PRIMITIVE_SUB_GROUP_BARRIER] = "__xpud_sub_group_barrier",
    [PRIMITIVE_SHUFFLE] = "__xpud_sub_group_shuffle",
    [PRIMITIVE_BALLOT] = "__xpud_sub_group_ballot",
};

const char *primitive_name(enum primitive primitive)
{
    return names[primitive];
}

enum primitive primitive_of_function(LLVMValueRef function)
{
    struct span name = ir_name(function);
    if (!span_starts(name, "__xpud_") || !LLVMIsDeclaration(function))
        return PRIMITIVE_NONE;
    for (enum primitive primitive = PRIMITIVE_NONE + 1; primitive < PRIMITIVE_COUNT; primitive++) {
        if (span_equals(name, names[primitive]))
            return primitive;
    }
    return PRIMITIVE_NONE;
}

enum primitive primitive_of_call(LLVMValueRef value)
{
    LLVMValueRef callee = ir_callee(value);
    return callee ? primitive_of_function(callee) : PRIMITIVE_NONE;
}

unsigned primitive_dimension(LLVMValueRef call)
{
    LLVMValueRef dimension = LLVMIsAConstantInt(LLVMGetOperand(call, 0));
    return dimension ? (unsigned)(LLVMConstIntGetZExtValue(dimension) % 3) : 0;
}
