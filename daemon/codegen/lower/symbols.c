#include "daemon/codegen/lower/symbols.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/codegen/ir/portable.h"
#include "daemon/codegen/ir/spaces.h"
#include "daemon/codegen/lower/handles.h"
#include "proto/base/util.h"
#include "proto/limits.h"

/* LLVM would call the C library for these, which a GPU lacks. They become built-in functions. */
static const char *const maths_intrinsics[] = {
    "sin", "cos", "tan", "exp", "exp2", "exp10", "log", "log2", "log10", "pow",
};

struct symbol_name {
    char text[LIMIT_NAME_BYTES];
};

/* PTX allows few characters in a name. LLVM adds a number to one that is taken. */
static struct symbol_name name_for_copy(LLVMValueRef source)
{
    struct symbol_name name;
    snprintf(name.text, sizeof name.text, IR_OWN_PREFIX "%s", ir_name(source).start);
    for (char *c = name.text + strlen(IR_OWN_PREFIX); *c; c++) {
        if (!char_is_word(*c))
            *c = '_';
    }
    return name;
}

static LLVMValueRef remember(struct symbols *symbols, LLVMValueRef source, LLVMValueRef copy)
{
    if (!copy || ir_table_set(&symbols->copies, source, copy))
        return copy;
    fail_no_memory(symbols->failure);
    return NULL;
}

static LLVMValueRef add_pending(struct symbols *symbols, struct pending_symbol pending)
{
    buffer_add(&symbols->pending, span_of(&pending, sizeof pending));
    if (!symbols->pending.failed)
        return pending.copy;
    fail_no_memory(symbols->failure);
    return NULL;
}

bool symbols_take_pending(struct symbols *symbols, struct pending_symbol *next)
{
    struct blob *stack = &symbols->pending.blob;
    if (stack->size == 0)
        return false;
    stack->size -= sizeof *next;
    memcpy(next, stack->data + stack->size, sizeof *next);
    return true;
}

/* ---- Functions that have a body ---- */

static void copy_flag(LLVMValueRef from, LLVMValueRef to, LLVMAttributeIndex index,
                      const char *name)
{
    if (ir_attribute(from, index, name))
        ir_add_attribute(to, index, name, 0);
}

void symbols_copy_convention(struct origin *origin, LLVMValueRef function, LLVMValueRef to)
{
    for (unsigned i = LLVMAttributeReturnIndex; i <= LLVMCountParams(function); i++) {
        copy_flag(function, to, i, "zeroext");
        copy_flag(function, to, i, "signext");
        LLVMAttributeRef by_value = ir_attribute(function, i, "byval");
        if (!by_value)
            continue;
        LLVMTypeRef type = LLVMGetTypeAttributeValue(by_value);
        ir_add_type_attribute(to, i, "byval", origin ? origin_lower_type(origin, type) : type);
        LLVMAttributeRef alignment = ir_attribute(function, i, "align");
        if (alignment)
            ir_add_attribute(to, i, "align", LLVMGetEnumAttributeValue(alignment));
    }
}

/*
 * Most attributes are left behind: they are about another target, or LLVM works them out again. A
 * program's `noinline` is too, since clang puts it on all functions unless it optimises.
 */
static LLVMValueRef declare_copy(struct symbols *symbols, struct origin *origin,
                                 LLVMValueRef source, LLVMTypeRef type)
{
    struct span name = ir_name(source);
    bool is_primitive = origin->kind == ORIGIN_LIBRARY && span_starts(name, PRIMITIVE_PREFIX);
    LLVMValueRef copy = LLVMAddFunction(
        symbols->module, is_primitive ? name.start : name_for_copy(source).text, type);
    LLVMSetLinkage(copy, LLVMInternalLinkage);
    ir_add_attribute(copy, IR_FUNCTION, "nounwind", 0);
    copy_flag(source, copy, IR_FUNCTION, "alwaysinline");
    copy_flag(source, copy, IR_FUNCTION, "inlinehint");
    if (origin->kind != ORIGIN_PROGRAM)
        copy_flag(source, copy, IR_FUNCTION, "noinline");
    symbols_copy_convention(origin, source, copy);
    for (unsigned i = 1; i <= LLVMCountParams(source); i++)
        copy_flag(source, copy, i, "noalias");
    return add_pending(symbols, (struct pending_symbol){origin, source, copy});
}

LLVMValueRef symbols_add_kernel(struct symbols *symbols, LLVMValueRef kernel,
                                const Xpud__Kernel *signature)
{
    struct origin *origin = &symbols->origins[ORIGIN_PROGRAM];
    LLVMContextRef context = ir_context_of(kernel);
    LLVMTypeRef type = origin_lower_type(origin, LLVMGlobalGetValueType(kernel));
    unsigned count = LLVMCountParamTypes(type);
    LLVMTypeRef *parameters = calloc(count + 1, sizeof(LLVMTypeRef));
    if (!parameters) {
        fail_no_memory(symbols->failure);
        return NULL;
    }
    LLVMGetParamTypes(type, parameters);
    for (unsigned i = 0; i < count; i++)
        parameters[i] = handle_parameter_type(signature->params[i], parameters[i]);
    if (symbols->state.count)
        parameters[count++] = LLVMPointerTypeInContext(context, LOWERED_SPACE_GLOBAL);
    type = LLVMFunctionType(LLVMGetReturnType(type), parameters, count, false);
    free(parameters);
    LLVMValueRef copy = declare_copy(symbols, origin, kernel, type);
    if (!copy)
        return NULL;
    handle_mark_parameters(copy, signature);
    LLVMSetLinkage(copy, LLVMExternalLinkage);
    return copy;
}

/* ---- Functions that their module only declares ---- */

static LLVMValueRef declare_intrinsic(struct symbols *symbols, const struct origin *origin,
                                      LLVMValueRef source, LLVMTypeRef type)
{
    struct buffer text = {0};
    struct blob name;
    origin_lower_intrinsic_name(origin, ir_name(source), &text);
    if (!buffer_finish(&text, &name, symbols->failure))
        return NULL;
    LLVMValueRef copy = ir_declare(symbols->module, (const char *)name.data, type);
    blob_fini(&name);
    return copy;
}

/* For what the target supplies. Clang marks every function convergent, which pure ones need not be.
 */
static LLVMValueRef declare_external(struct symbols *symbols, const char *name, LLVMTypeRef type,
                                     bool is_pure)
{
    LLVMValueRef copy = LLVMGetNamedFunction(symbols->module, name);
    if (copy)
        return copy;
    copy = LLVMAddFunction(symbols->module, name, type);
    ir_add_attribute(copy, IR_FUNCTION, "nounwind", 0);
    ir_add_attribute(copy, IR_FUNCTION, is_pure ? "willreturn" : "convergent", 0);
    if (is_pure)
        ir_set_touches_no_memory(copy);
    return copy;
}

/* The lack is reported later, if a call is left once dead code has gone. */
static LLVMValueRef declare_missing(struct symbols *symbols, struct span name, LLVMTypeRef type)
{
    struct symbol_name marked;
    snprintf(marked.text, sizeof marked.text, SYMBOL_MISSING "%s", name.start);
    return LLVMAddFunction(symbols->module, marked.text, type);
}

static LLVMValueRef link_by_name(struct symbols *symbols, const struct origin *origin,
                                 struct span name, LLVMTypeRef type, bool is_pure)
{
    struct library_function found;
    if (!library_find(symbols->library, name, type, &found, symbols->failure))
        return NULL;
    if (found.function)
        return symbols_function(symbols, found.origin, found.function);
    if (span_starts(name, PRIMITIVE_PREFIX) ||
        (origin->kind == ORIGIN_LIBRARY && !span_starts(name, "_Z")))
        return declare_external(symbols, name.start, type, is_pure);
    return declare_missing(symbols, name, type);
}

LLVMValueRef symbols_maths_function(struct symbols *symbols, const char *name, LLVMTypeRef type,
                                    unsigned count)
{
    bool is_vector = LLVMGetTypeKind(type) == LLVMVectorTypeKind;
    LLVMTypeKind kind = LLVMGetTypeKind(is_vector ? LLVMGetElementType(type) : type);
    const char *scalar = kind == LLVMHalfTypeKind ? "Dh" : kind == LLVMFloatTypeKind ? "f" : "d";
    const char *second = is_vector ? "S_" : scalar;
    char lanes[16] = "";
    struct symbol_name mangled;
    if (is_vector)
        snprintf(lanes, sizeof lanes, "Dv%u_", LLVMGetVectorSize(type));
    snprintf(mangled.text, sizeof mangled.text, "_Z%zu%s%s%s%s", strlen(name), name, lanes, scalar,
             count > 1 ? second : "");
    return link_by_name(symbols, &symbols->origins[ORIGIN_PROGRAM], span_of_text(mangled.text),
                        LLVMFunctionType(type, (LLVMTypeRef[]){type, type}, MIN(count, 2), false),
                        false);
}

static LLVMValueRef link_intrinsic(struct symbols *symbols, const struct origin *origin,
                                   LLVMValueRef source, LLVMTypeRef type)
{
    struct span rest = ir_name(source);
    span_skip(&rest, "llvm.");
    struct span name = span_take_until(&rest, ".");
    for (size_t i = 0; origin->kind == ORIGIN_PROGRAM && i < LENGTH(maths_intrinsics); i++) {
        if (span_equals(name, maths_intrinsics[i]))
            return symbols_maths_function(symbols, maths_intrinsics[i], LLVMGetReturnType(type),
                                          LLVMCountParams(source));
    }
    return declare_intrinsic(symbols, origin, source, type);
}

/* The primitive that will replace the calls is exported, so that it stays until then. */
static LLVMValueRef declare_printf(struct symbols *symbols, const struct origin *origin)
{
    LLVMContextRef context = LLVMGetModuleContext(symbols->module);
    LLVMTypeRef result = LLVMInt32TypeInContext(context);
    LLVMTypeRef pointer = LLVMPointerTypeInContext(context, LOWERED_SPACE_GENERIC);
    LLVMTypeRef type = LLVMFunctionType(result, (LLVMTypeRef[]){pointer, pointer}, 2, false);
    LLVMValueRef print = link_by_name(symbols, origin, span_of_text(SYMBOL_PRINT), type, false);
    if (!print)
        return NULL;
    LLVMSetLinkage(print, LLVMExternalLinkage);
    return ir_declare(symbols->module, SYMBOL_PRINTF, LLVMFunctionType(result, &pointer, 1, true));
}

static LLVMValueRef link_declaration(struct symbols *symbols, struct origin *origin,
                                     LLVMValueRef source, LLVMTypeRef type)
{
    struct span name = ir_name(source);
    if (LLVMGetIntrinsicID(source))
        return link_intrinsic(symbols, origin, source, type);
    if (span_equals(ir_plain_name(name), "printf") ||
        span_equals(ir_plain_name(name), "__spirv_ocl_printf"))
        return declare_printf(symbols, origin);
    if (origin->kind == ORIGIN_PROGRAM && !ir_may_be_built_in(source))
        return declare_missing(symbols, name, type);
    return link_by_name(symbols, origin, name, type, ir_touches_no_memory(source));
}

/* A program's own functions are its own. In a library, an earlier file may replace a function. */
static LLVMValueRef resolve(struct symbols *symbols, struct origin *origin, LLVMValueRef source)
{
    LLVMTypeRef type = origin_lower_type(origin, LLVMGlobalGetValueType(source));
    if (LLVMIsDeclaration(source))
        return link_declaration(symbols, origin, source, type);
    struct library_function found = {0};
    if (origin->kind != ORIGIN_PROGRAM && LLVMGetLinkage(source) != LLVMInternalLinkage &&
        !library_find(symbols->library, ir_name(source), type, &found, symbols->failure))
        return NULL;
    if (found.function && found.function != source)
        return symbols_function(symbols, found.origin, found.function);
    return declare_copy(symbols, origin, source, type);
}

LLVMValueRef symbols_function(struct symbols *symbols, struct origin *origin, LLVMValueRef function)
{
    LLVMValueRef copy = ir_table_get(&symbols->copies, function);
    return copy ? copy : remember(symbols, function, resolve(symbols, origin, function));
}

/* ---- Variables ---- */

static LLVMValueRef declare_variable(struct symbols *symbols, struct origin *origin,
                                     LLVMValueRef source)
{
    if (LLVMIsDeclaration(source)) {
        struct span name = ir_plain_name(ir_name(source));
        fail(symbols->failure, BUILD_FAILED, "the variable %.*s is used but not defined",
             SPAN_ARGS(name));
        return NULL;
    }
    bool is_local = ir_space_of(source) == SPIR_SPACE_LOCAL;
    LLVMTypeRef type = origin_lower_type(origin, LLVMGlobalGetValueType(source));
    LLVMValueRef copy =
        LLVMAddGlobalInAddressSpace(symbols->module, type, name_for_copy(source).text,
                                    is_local ? LOWERED_SPACE_LOCAL : LOWERED_SPACE_GLOBAL);
    LLVMSetLinkage(copy, LLVMInternalLinkage);
    LLVMSetAlignment(copy, LLVMGetAlignment(source));
    LLVMSetUnnamedAddress(copy, LLVMGetUnnamedAddress(source));
    LLVMSetGlobalConstant(copy, !is_local);
    LLVMSetInitializer(copy, LLVMGetUndef(type));
    return is_local ? copy : add_pending(symbols, (struct pending_symbol){origin, source, copy});
}

LLVMValueRef symbols_variable(struct symbols *symbols, struct origin *origin, LLVMValueRef variable)
{
    LLVMValueRef copy = ir_table_get(&symbols->copies, variable);
    return copy ? copy : remember(symbols, variable, declare_variable(symbols, origin, variable));
}
