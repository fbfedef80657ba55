#include "daemon/codegen/lower/handles.h"

#include "daemon/codegen/ir/spaces.h"
#include "daemon/codegen/ir/value.h"
#include "daemon/codegen/lower/library.h"
#include "proto/base/image.h"

LLVMTypeRef handle_parameter_type(const Xpud__Param *param, LLVMTypeRef type)
{
    LLVMContextRef context = LLVMGetTypeContext(type);
    if (param->kind == XPUD__ARG_KIND__ARG_IMAGE)
        return LLVMPointerTypeInContext(context, LOWERED_SPACE_GENERIC);
    return param->kind == XPUD__ARG_KIND__ARG_SAMPLER ? LLVMInt32TypeInContext(context) : type;
}

void handle_mark_parameters(LLVMValueRef kernel, const Xpud__Kernel *signature)
{
    LLVMTypeRef descriptor = LLVMArrayType(LLVMInt64TypeInContext(ir_context_of(kernel)),
                                           sizeof(struct image_descriptor) / sizeof(uint64_t));
    for (unsigned i = 0; i < signature->n_params; i++) {
        if (signature->params[i]->kind != XPUD__ARG_KIND__ARG_IMAGE)
            continue;
        ir_add_type_attribute(kernel, i + 1, "byval", descriptor);
        ir_add_attribute(kernel, i + 1, "align", sizeof(uint64_t));
        ir_add_attribute(kernel, i + 1, "readonly", 0);
    }
}

bool handle_is_cast(LLVMValueRef call)
{
    LLVMValueRef callee = ir_callee(call);
    return callee && LLVMIsDeclaration(callee) && LLVMGetNumArgOperands(call) == 1 &&
           (span_equals(ir_name(callee), "__translate_sampler_initializer") ||
            span_starts(ir_name(callee), PRIMITIVE_PREFIX "handle_of_"));
}

LLVMValueRef handle_cast(LLVMBuilderRef builder, LLVMValueRef value, LLVMTypeRef type)
{
    LLVMTypeRef given = LLVMTypeOf(value);
    if (given == type)
        return value;
    if (ir_is_pointer(given) && ir_is_pointer(type))
        return LLVMBuildPointerCast(builder, value, type, "");
    if (ir_is_pointer(given) && LLVMGetTypeKind(type) == LLVMIntegerTypeKind)
        return LLVMBuildPtrToInt(builder, value, type, "");
    if (LLVMGetTypeKind(given) == LLVMIntegerTypeKind && ir_is_pointer(type))
        return LLVMBuildIntToPtr(builder, value, type, "");
    return NULL;
}
