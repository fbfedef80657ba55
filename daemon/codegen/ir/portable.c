#include "daemon/codegen/ir/portable.h"

#include "daemon/codegen/ir/value.h"
#include "proto/base/util.h"

bool ir_check_portable(LLVMModuleRef module, struct failure *failure)
{
    const char *target = LLVMGetTarget(module);
    return span_starts(span_of_text(target), "spir64") ||
           fail(failure, BAD_MODULE, "the bitcode is for the target '%.64s', not for spir64",
                target);
}

bool ir_may_be_built_in(LLVMValueRef function)
{
    struct span name = ir_name(function);
    return span_starts(name, "_Z") || span_starts(name, "__") || span_starts(name, "llvm.") ||
           span_equals(name, "printf");
}

bool ir_is_inline(LLVMValueRef symbol)
{
    return LLVMIsAFunction(symbol) && !ir_is_kernel(symbol) &&
           (ir_attribute(symbol, IR_FUNCTION, "inlinehint") ||
            ir_attribute(symbol, IR_FUNCTION, "alwaysinline"));
}

bool ir_flushes_denormals(LLVMValueRef function)
{
    return span_starts(ir_text_attribute(function, "denormal-fp-math-f32"), "preserve-sign");
}

uint32_t ir_required_sub_group_size(LLVMValueRef kernel)
{
    uint64_t size = 0;
    ir_metadata_number(ir_metadata(kernel, "intel_reqd_sub_group_size"), 0, &size);
    return (uint32_t)MIN(size, UINT32_MAX);
}
