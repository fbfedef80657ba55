#include "daemon/codegen/ir/portable.h"

#include "daemon/codegen/ir/value.h"
#include "proto/base/util.h"

/* `list` names LLVM's array of the functions that have the attribute, each after its priority. */
static bool check_none_has(LLVMModuleRef module, const char *attribute, const char *list,
                           struct failure *failure)
{
    LLVMValueRef variable = LLVMGetNamedGlobal(module, list);
    LLVMValueRef entries = variable ? LLVMGetInitializer(variable) : NULL;
    if (!entries || !LLVMIsAConstantArray(entries))
        return true;
    LLVMValueRef entry = LLVMGetOperand(entries, 0);
    LLVMValueRef function = LLVMGetNumOperands(entry) > 1 ? LLVMGetOperand(entry, 1) : entry;
    if (LLVMIsAConstantExpr(function))
        function = LLVMGetOperand(function, 0);
    struct span name = ir_plain_name(ir_name(function));
    return fail(failure, BUILD_FAILED,
                "the function %.*s has __attribute__((%s)), which xpud does not support",
                SPAN_ARGS(name), attribute);
}

bool ir_check_portable(LLVMModuleRef module, struct failure *failure)
{
    const char *target = LLVMGetTarget(module);
    if (!span_starts(span_of_text(target), "spir64"))
        return fail(failure, BAD_MODULE, "the bitcode is for the target '%.64s', not for spir64",
                    target);
    size_t assembly_size;
    LLVMGetModuleInlineAsm(module, &assembly_size);
    if (assembly_size > 0)
        return fail(failure, BUILD_FAILED,
                    "it has assembly outside any function, which xpud does not support");
    return check_none_has(module, "constructor", "llvm.global_ctors", failure) &&
           check_none_has(module, "destructor", "llvm.global_dtors", failure);
}

/* Clang calls these for its __builtin_ functions of the same names, and OpenCL C has no match. */
static bool is_of_c_library(struct span name)
{
    static const char *const names[] = {
        "bcmp",    "frexp",   "frexpf",   "memchr", "memcmp", "modf",   "modff",   "remquo",
        "remquof", "scalbln", "scalblnf", "strchr", "strcmp", "strlen", "strncmp",
    };
    for (size_t i = 0; i < LENGTH(names); i++) {
        if (span_equals(name, names[i]))
            return true;
    }
    return false;
}

bool ir_may_be_built_in(LLVMValueRef function)
{
    struct span name = ir_name(function);
    return span_starts(name, "_Z") || span_starts(name, "__") || span_starts(name, "llvm.") ||
           span_equals(name, "printf") || is_of_c_library(name);
}

bool ir_is_inline(LLVMValueRef symbol)
{
    return LLVMIsAFunction(symbol) && !ir_is_kernel(symbol) &&
           (LLVMGetLinkage(symbol) == LLVMAvailableExternallyLinkage ||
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
