#include "daemon/codegen/portable/signatures.h"

#include <llvm-c/Target.h>
#include <stdio.h>
#include <stdlib.h>
#include <xpud.h>

#include "daemon/codegen/ir/calls.h"
#include "daemon/codegen/ir/module.h"
#include "daemon/codegen/ir/portable.h"
#include "daemon/codegen/ir/table.h"
#include "daemon/codegen/ir/value.h"
#include "daemon/compiler/base/signature.h"
#include "proto/base/util.h"
#include "proto/job/type.h"
#include "proto/limits.h"

/* One parameter, while it is worked out. */
struct kernel_parameter {
    Xpud__Param param;
    struct span spelling; /* its type without typedefs, as in "uint*" */
    struct span keywords; /* as in "restrict const" */
};

/* ---- Types ---- */

static Xpud__Type type_named(struct span name)
{
    for (Xpud__Type type = XPUD__TYPE__TYPE_UNKNOWN + 1; type_info(type); type++) {
        if (type_info(type)->numpy_code[0] != 'c' &&
            span_equals(name, type_info(type)->opencl_name))
            return type;
    }
    return XPUD__TYPE__TYPE_UNKNOWN;
}

/* Clang spells a vector as "float __attribute__((ext_vector_type(4)))". */
static void describe_spelling(struct kernel_parameter *parameter)
{
    Xpud__Param *param = &parameter->param;
    struct span rest = parameter->spelling;
    bool is_atomic = span_skip(&rest, "_Atomic(");
    Xpud__Type type = type_named(span_take_while(&rest, char_is_word));
    uint32_t lanes = 1;
    if (span_skip(&rest, " __attribute__((ext_vector_type(")) {
        struct span digits = span_take_while(&rest, char_is_digit);
        lanes = 0;
        for (size_t i = 0; i < MIN(digits.size, 4); i++)
            lanes = 10 * lanes + (uint32_t)(digits.start[i] - '0');
        span_skip(&rest, ")))");
    }
    if (is_atomic)
        span_skip(&rest, ")");
    bool is_known = type != XPUD__TYPE__TYPE_UNKNOWN && rest.size == 0;
    param->type = is_known ? type : XPUD__TYPE__TYPE_UNKNOWN;
    param->lanes = is_known ? lanes : 1;
}

/* `type` is a scalar. An integer is taken to be signed. */
static Xpud__Type type_of_scalar(LLVMTypeRef type)
{
    char code[16];
    switch (LLVMGetTypeKind(type)) {
    case LLVMHalfTypeKind:
        return type_find("f2");
    case LLVMFloatTypeKind:
        return type_find("f4");
    case LLVMDoubleTypeKind:
        return type_find("f8");
    case LLVMIntegerTypeKind:
        snprintf(code, sizeof code, "i%u", LLVMGetIntTypeWidth(type) / 8);
        return type_find(code);
    default:
        return XPUD__TYPE__TYPE_UNKNOWN;
    }
}

/* For what the source spells in another way, such as an enum. */
static void describe_llvm_type(Xpud__Param *param, LLVMTypeRef type)
{
    bool is_vector = LLVMGetTypeKind(type) == LLVMVectorTypeKind;
    param->type = type_of_scalar(is_vector ? LLVMGetElementType(type) : type);
    param->lanes = is_vector && type_info(param->type) ? LLVMGetVectorSize(type) : 1;
    param->sign_unknown = type_is_integer(param->type);
}

/* ---- Parameters ---- */

static const char *unsupported_kind(const struct kernel_parameter *parameter, LLVMTypeRef type,
                                    bool is_spelled_as_pointer)
{
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    if (is_spelled_as_pointer || kind == LLVMVectorTypeKind || kind == LLVMIntegerTypeKind ||
        type_of_scalar(type) != XPUD__TYPE__TYPE_UNKNOWN)
        return NULL;
    if (span_contains(parameter->keywords, "pipe"))
        return "a pipe";
    if (span_starts(parameter->spelling, "image"))
        return "a depth or multi-sample image";
    return span_equals(parameter->spelling, "queue_t") ? "a device queue" : NULL;
}

static bool describe_value(struct kernel_parameter *parameter, LLVMTargetDataRef sizes,
                           LLVMTypeRef type, struct failure *failure)
{
    uint64_t size = LLVMTypeIsSized(type) ? LLVMABISizeOfType(sizes, type) : 0;
    parameter->param.size = (uint32_t)MIN(size, UINT32_MAX);
    if (parameter->param.type == XPUD__TYPE__TYPE_UNKNOWN)
        describe_llvm_type(&parameter->param, type);
    return size > 0 || fail(failure, UNSUPPORTED,
                            "it is of a type that has no size, which xpud does not support");
}

static bool describe_pointer(struct kernel_parameter *parameter, unsigned space,
                             struct failure *failure)
{
    static const struct {
        const char *keyword;
        uint32_t bit;
    } qualifiers[] = {
        {"const", XPUD_PARAM_CONST},
        {"restrict", XPUD_PARAM_RESTRICT},
        {"volatile", XPUD_PARAM_VOLATILE},
    };
    Xpud__Param *param = &parameter->param;
    if (space == SPIR_SPACE_PRIVATE || space == SPIR_SPACE_GENERIC)
        return fail(failure, UNSUPPORTED, "it points to neither global, constant nor local memory");
    param->kind =
        space == SPIR_SPACE_LOCAL ? XPUD__ARG_KIND__ARG_LOCAL : XPUD__ARG_KIND__ARG_POINTER;
    param->size = space == SPIR_SPACE_LOCAL ? 0 : sizeof(uint64_t);
    if (space == SPIR_SPACE_CONSTANT)
        param->qualifiers = XPUD_PARAM_CONSTANT_SPACE | XPUD_PARAM_CONST;
    for (size_t i = 0; i < LENGTH(qualifiers); i++) {
        if (span_contains(parameter->keywords, qualifiers[i].keyword))
            param->qualifiers |= qualifiers[i].bit;
    }
    return true;
}

static bool describe(struct kernel_parameter *parameter, LLVMValueRef function, unsigned index,
                     struct failure *failure)
{
    LLVMTargetDataRef sizes = LLVMGetModuleDataLayout(LLVMGetGlobalParent(function));
    LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(function, index));
    struct span *spelling = &parameter->spelling;
    bool has_star = spelling->size && spelling->start[spelling->size - 1] == '*';
    spelling->size -= has_star;
    describe_spelling(parameter);
    LLVMAttributeRef by_value = ir_attribute(function, index + 1, "byval");
    if (by_value)
        return describe_value(parameter, sizes, LLVMGetTypeAttributeValue(by_value), failure);
    struct span access = ir_metadata_text(ir_metadata(function, "kernel_arg_access_qual"), index);
    if (!has_star && signature_describe_handle(&parameter->param, *spelling, access))
        return true;
    const char *unsupported = unsupported_kind(parameter, type, has_star);
    if (unsupported)
        return fail(failure, UNSUPPORTED, "it is %s, which xpud does not support", unsupported);
    return ir_is_pointer(type)
               ? describe_pointer(parameter, LLVMGetPointerAddressSpace(type), failure)
               : describe_value(parameter, sizes, type, failure);
}

static void add_type_name(struct buffer *text, Xpud__Type type, uint32_t lanes)
{
    buffer_add_text(text, type_info(type)->opencl_name);
    if (lanes > 1)
        buffer_printf(text, "%u", lanes);
}

static bool add_parameter(Xpud__Kernel *kernel, LLVMValueRef function, unsigned index,
                          struct failure *failure)
{
    struct kernel_parameter parameter = {
        .param = XPUD__PARAM__INIT,
        .spelling = ir_metadata_text(ir_metadata(function, "kernel_arg_base_type"), index),
        .keywords = ir_metadata_text(ir_metadata(function, "kernel_arg_type_qual"), index),
    };
    struct span name = ir_metadata_text(ir_metadata(function, "kernel_arg_name"), index);
    if (!describe(&parameter, function, index, failure)) {
        name = span_take(&name, LIMIT_NAME_BYTES);
        failure_prefix(failure, "kernel %.1000s: parameter %u%s%.*s%s", kernel->name, index + 1,
                       name.size ? " (" : "", SPAN_ARGS(name), name.size ? ")" : "");
        return false;
    }
    struct buffer type_name = {0};
    if (type_info(parameter.param.type))
        add_type_name(&type_name, parameter.param.type, parameter.param.lanes);
    else
        buffer_add(&type_name, parameter.spelling.size ? parameter.spelling : span_of_text("void"));
    buffer_add_text(&type_name, signature_is_pointer(&parameter.param) ? "*" : "");
    bool ok = type_name.failed ? fail_no_memory(failure)
                               : signature_add_param(kernel, &parameter.param, name,
                                                     buffer_span(&type_name), failure);
    buffer_fini(&type_name);
    return ok;
}

/* ---- Attributes ---- */

static bool read_sizes(LLVMValueRef function, const char *attribute, uint32_t sizes[3])
{
    LLVMValueRef node = ir_metadata(function, attribute);
    for (unsigned i = 0; i < 3; i++) {
        uint64_t size;
        if (!ir_metadata_number(node, i, &size))
            return false;
        sizes[i] = (uint32_t)MIN(size, UINT32_MAX);
    }
    return true;
}

static void add_sizes(struct buffer *text, LLVMValueRef function, const char *attribute)
{
    uint32_t sizes[3];
    if (read_sizes(function, attribute, sizes))
        buffer_printf(text, "%s%s(%u,%u,%u)", text->blob.size ? " " : "", attribute, sizes[0],
                      sizes[1], sizes[2]);
}

/* The hint is a value of the type, and whether that is a signed integer. */
static void add_type_hint(struct buffer *text, LLVMValueRef function)
{
    LLVMValueRef node = ir_metadata(function, "vec_type_hint");
    uint64_t is_signed;
    Xpud__Param hint = XPUD__PARAM__INIT;
    if (!ir_metadata_operand(node, 0) || !ir_metadata_number(node, 1, &is_signed))
        return;
    describe_llvm_type(&hint, LLVMTypeOf(ir_metadata_operand(node, 0)));
    if (!type_info(hint.type))
        return;
    buffer_printf(text, "vec_type_hint(%s", type_is_integer(hint.type) && !is_signed ? "u" : "");
    add_type_name(text, hint.type, hint.lanes);
    buffer_add_text(text, ")");
}

static bool add_attributes(Xpud__Kernel *kernel, LLVMValueRef function, struct failure *failure)
{
    struct buffer text = {0};
    struct blob finished;
    add_type_hint(&text, function);
    add_sizes(&text, function, "work_group_size_hint");
    add_sizes(&text, function, "reqd_work_group_size");
    kernel->sub_group_size = ir_required_sub_group_size(function);
    if (kernel->sub_group_size > 0)
        buffer_printf(&text, "%sintel_reqd_sub_group_size(%u)", text.blob.size ? " " : "",
                      kernel->sub_group_size);
    if (!buffer_finish(&text, &finished, failure))
        return false;
    kernel->attributes = (char *)finished.data;
    uint32_t sizes[3];
    return !read_sizes(function, "reqd_work_group_size", sizes) ||
           signature_require_group(kernel, sizes, failure);
}

/* ---- The module ---- */

static bool add_kernel(Xpud__CompiledModule *module, LLVMValueRef function, bool prints,
                       struct failure *failure)
{
    struct span name = ir_name(function);
    struct span rest = name;
    span_take_while(&rest, char_is_word);
    if (rest.size)
        return fail(failure, BUILD_FAILED,
                    "a kernel's name may hold only ASCII letters, digits and _");
    Xpud__Kernel *kernel = signatures_add_kernel(module, name, failure);
    if (!kernel)
        return false;
    kernel->prints = prints;
    kernel->takes_offset = true;
    for (unsigned i = 0; i < LLVMCountParams(function); i++) {
        /* A parameter that xpud does not support fails its kernel, and not the module's others. */
        if (!add_parameter(kernel, function, i, failure))
            return failure->code == XPUD__CODE__UNSUPPORTED &&
                   signature_set_failure(kernel, failure, failure);
    }
    return add_attributes(kernel, function, failure);
}

static bool check_defined(LLVMValueRef symbol, const char *what, struct failure *failure)
{
    struct span name = ir_plain_name(ir_name(symbol));
    return !LLVMIsDeclaration(symbol) || !LLVMGetFirstUse(symbol) ||
           fail(failure, BUILD_FAILED, "the %s %.*s is used but not defined", what,
                SPAN_ARGS(name));
}

static bool check_symbols(LLVMModuleRef program, struct failure *failure)
{
    IR_FOR_EACH_VARIABLE (variable, program) {
        if (!check_defined(variable, "variable", failure))
            return false;
    }
    IR_FOR_EACH_FUNCTION (function, program) {
        if (!ir_may_be_built_in(function) && !check_defined(function, "function", failure))
            return false;
    }
    return true;
}

/* Lists the functions that may call printf. */
static bool find_printing(LLVMModuleRef program, const struct ir_call_order *order,
                          struct ir_table *printing)
{
    LLVMValueRef print = LLVMGetNamedFunction(program, "printf");
    for (size_t i = 0; print && i < order->count; i++) {
        IR_FOR_EACH_INSTRUCTION (instruction, order->functions[i]) {
            LLVMValueRef callee = ir_callee(instruction);
            if (callee && (callee == print || ir_table_get(printing, callee)) &&
                !ir_table_set(printing, order->functions[i], callee))
                return false;
        }
    }
    return true;
}

static bool add_kernels(LLVMModuleRef program, Xpud__CompiledModule *module,
                        struct failure *failure)
{
    struct ir_call_order order;
    struct ir_table printing = {0};
    bool ok = ir_order_calls(program, &order, failure) &&
              (find_printing(program, &order, &printing) || fail_no_memory(failure));
    IR_FOR_EACH_FUNCTION (function, program) {
        if (ok && ir_is_kernel(function))
            ok = add_kernel(module, function, ir_table_get(&printing, function), failure);
    }
    ir_table_fini(&printing);
    free(order.functions);
    return ok;
}

bool portable_read_signatures(struct span bitcode, Xpud__CompiledModule *module,
                              struct failure *failure)
{
    LLVMContextRef context = ir_context_new(IR_POINTERS_OPAQUE, failure);
    if (!context)
        return false;
    LLVMContextSetDiscardValueNames(context, true);
    LLVMModuleRef program = ir_read(context, bitcode, failure);
    bool ok = program && ir_check_portable(program, failure) && check_symbols(program, failure) &&
              add_kernels(program, module, failure);
    ir_context_free(context);
    return ok;
}
