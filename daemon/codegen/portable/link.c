/*
 * LLVM's linker joins symbols whatever their types, and does not say which objects clash. So the
 * objects are checked against each other first.
 */
#include "daemon/codegen/portable/link.h"

#include <llvm-c/Linker.h>
#include <stdlib.h>

#include "daemon/codegen/ir/module.h"
#include "daemon/codegen/ir/portable.h"
#include "daemon/codegen/ir/table.h"
#include "daemon/codegen/ir/value.h"
#include "daemon/compiler/base/signature.h"

/* Types that differ only deeper than this count as the same. */
#define MAX_TYPE_DEPTH 16

struct bitcode_linker {
    const struct codegen_object *objects;
    LLVMModuleRef *modules; /* one for each object */
    size_t count;
    struct ir_table definitions; /* the exported ones, by key_of */
    struct failure *failure;
};

/* ---- Types ---- */

static bool are_compatible(LLVMTypeRef a, LLVMTypeRef b, unsigned depth);

static bool have_compatible_members(LLVMTypeRef a, LLVMTypeRef b, unsigned depth)
{
    if (LLVMIsOpaqueStruct(a) || LLVMIsOpaqueStruct(b))
        return true;
    unsigned count = LLVMCountStructElementTypes(a);
    bool same = count == LLVMCountStructElementTypes(b);
    for (unsigned i = 0; same && i < count; i++)
        same =
            are_compatible(LLVMStructGetTypeAtIndex(a, i), LLVMStructGetTypeAtIndex(b, i), depth);
    return same;
}

/* Each object has struct types of its own, and a pointer says only which memory it is in. */
static bool are_compatible(LLVMTypeRef a, LLVMTypeRef b, unsigned depth)
{
    if (a == b || depth == MAX_TYPE_DEPTH)
        return true;
    if (LLVMGetTypeKind(a) != LLVMGetTypeKind(b))
        return false;
    switch (LLVMGetTypeKind(a)) {
    case LLVMPointerTypeKind:
        return LLVMGetPointerAddressSpace(a) == LLVMGetPointerAddressSpace(b);
    case LLVMArrayTypeKind:
        return LLVMGetArrayLength(a) == LLVMGetArrayLength(b) &&
               are_compatible(LLVMGetElementType(a), LLVMGetElementType(b), depth + 1);
    case LLVMStructTypeKind:
        return have_compatible_members(a, b, depth + 1);
    default:
        return false;
    }
}

static LLVMTypeRef type_passed(LLVMValueRef function, unsigned index)
{
    LLVMAttributeRef by_value = ir_attribute(function, index + 1, "byval");
    return by_value ? LLVMGetTypeAttributeValue(by_value)
                    : LLVMTypeOf(LLVMGetParam(function, index));
}

static bool functions_agree(LLVMValueRef declared, LLVMValueRef defined)
{
    bool same = LLVMCountParams(declared) == LLVMCountParams(defined) &&
                are_compatible(LLVMGetReturnType(LLVMGlobalGetValueType(declared)),
                               LLVMGetReturnType(LLVMGlobalGetValueType(defined)), 0);
    for (unsigned i = 0; same && i < LLVMCountParams(declared); i++)
        same = are_compatible(type_passed(declared, i), type_passed(defined, i), 0);
    return same;
}

static uint64_t size_of(LLVMValueRef variable)
{
    LLVMTypeRef type = LLVMGlobalGetValueType(variable);
    LLVMTargetDataRef sizes = LLVMGetModuleDataLayout(LLVMGetGlobalParent(variable));
    return LLVMTypeIsSized(type) ? LLVMABISizeOfType(sizes, type) : 0;
}

static bool variables_agree(LLVMValueRef declared, LLVMValueRef defined)
{
    LLVMTypeRef a = LLVMGlobalGetValueType(declared);
    LLVMTypeRef b = LLVMGlobalGetValueType(defined);
    if (ir_space_of(declared) != ir_space_of(defined))
        return false;
    bool is_array = LLVMGetTypeKind(a) == LLVMArrayTypeKind;
    /* An array that was declared with no length has one element if it came through SPIR-V. */
    bool is_open = (is_array && LLVMGetArrayLength(a) <= 1) || size_of(declared) == 0;
    /* Clang makes up a struct for some initial values: a union, or an array that ends in zeros. */
    if (LLVMGetTypeKind(b) == LLVMStructTypeKind)
        return (is_array || LLVMGetTypeKind(a) == LLVMStructTypeKind) &&
               (is_open || size_of(declared) == size_of(defined));
    if (is_array && is_open && LLVMGetTypeKind(b) == LLVMArrayTypeKind)
        return are_compatible(LLVMGetElementType(a), LLVMGetElementType(b), 0);
    return are_compatible(a, b, 0);
}

/* ---- Symbols ---- */

/* LLVM keeps one copy of each string of metadata, so its address stands for the name. */
static const void *key_of(LLVMValueRef symbol)
{
    struct span name = ir_name(symbol);
    return LLVMMDStringInContext2(ir_context_of(symbol), name.start, name.size);
}

static bool fail_for_pair(const struct bitcode_linker *linker, LLVMValueRef a, LLVMValueRef b,
                          const char *trouble)
{
    const char *names[2] = {"", ""};
    size_t found = 0;
    for (size_t i = 0; found < 2 && i < linker->count; i++) {
        if (linker->modules[i] == LLVMGetGlobalParent(a) ||
            linker->modules[i] == LLVMGetGlobalParent(b))
            names[found++] = linker->objects[i].name;
    }
    struct span name = ir_plain_name(ir_name(a));
    return fail(linker->failure, BUILD_FAILED, "%.*s %s in %.200s and in %.200s", SPAN_ARGS(name),
                trouble, names[0], names[1]);
}

static bool is_marked_inline(LLVMValueRef symbol)
{
    return LLVMIsAFunction(symbol) && !ir_is_kernel(symbol) &&
           ir_attribute(symbol, IR_FUNCTION, "inlinehint");
}

static bool add_definition(struct bitcode_linker *linker, LLVMValueRef symbol)
{
    if (LLVMIsDeclaration(symbol))
        return true;
    struct span name = ir_name(symbol);
    if (span_skip(&name, SYMBOL_OWN_OVERLOAD) && !ir_rename(symbol, "", name))
        return fail_no_memory(linker->failure);
    if (ir_is_inline(symbol))
        LLVMSetLinkage(symbol, LLVMInternalLinkage);
    if (LLVMGetLinkage(symbol) != LLVMExternalLinkage)
        return true;
    LLVMValueRef earlier = ir_table_get(&linker->definitions, key_of(symbol));
    /* Several objects may have an external `inline` definition from one header. */
    if (earlier && is_marked_inline(earlier) && is_marked_inline(symbol)) {
        LLVMSetLinkage(symbol, LLVMInternalLinkage);
        return true;
    }
    if (earlier)
        return fail_for_pair(linker, earlier, symbol, "is defined twice,");
    return ir_table_set(&linker->definitions, key_of(symbol), symbol) ||
           fail_no_memory(linker->failure);
}

static bool check_declaration(struct bitcode_linker *linker, LLVMValueRef symbol)
{
    LLVMValueRef defined =
        LLVMIsDeclaration(symbol) ? ir_table_get(&linker->definitions, key_of(symbol)) : NULL;
    if (!defined)
        return true;
    bool agree = LLVMGetValueKind(symbol) == LLVMGetValueKind(defined) &&
                 (LLVMIsAFunction(symbol) ? functions_agree(symbol, defined)
                                          : variables_agree(symbol, defined));
    return agree || fail_for_pair(linker, symbol, defined, "has different types");
}

static bool for_each_symbol(struct bitcode_linker *linker,
                            bool (*step)(struct bitcode_linker *, LLVMValueRef))
{
    for (size_t i = 0; i < linker->count; i++) {
        IR_FOR_EACH_VARIABLE (variable, linker->modules[i]) {
            if (!step(linker, variable))
                return false;
        }
        IR_FOR_EACH_FUNCTION (function, linker->modules[i]) {
            if (!step(linker, function))
                return false;
        }
    }
    return true;
}

/* ---- Objects ---- */

static bool read_objects(struct bitcode_linker *linker, LLVMContextRef context)
{
    for (size_t i = 0; i < linker->count; i++) {
        linker->modules[i] = ir_read(context, linker->objects[i].bitcode, linker->failure);
        if (!linker->modules[i] || !ir_check_portable(linker->modules[i], linker->failure)) {
            failure_prefix(linker->failure, "%.200s", linker->objects[i].name);
            return false;
        }
    }
    return true;
}

/* Each step of LLVM's linker looks at all of its first module, so they are joined in pairs. */
static bool join(const struct bitcode_linker *linker, LLVMContextRef context)
{
    for (size_t step = 1; step < linker->count; step *= 2) {
        for (size_t i = 0; i + step < linker->count; i += 2 * step) {
            if (LLVMLinkModules2(linker->modules[i], linker->modules[i + step]))
                return ir_check_errors(context, linker->failure) &&
                       fail(linker->failure, BUILD_FAILED, "LLVM cannot link the objects");
        }
    }
    return true;
}

bool portable_link(const struct codegen_object *objects, size_t count, struct blob *linked,
                   struct failure *failure)
{
    if (count == 0)
        return fail(failure, BAD_MODULE, "there are no objects to link");
    LLVMContextRef context = ir_context_new(IR_POINTERS_FOR_TRANSLATOR, failure);
    if (!context)
        return false;
    struct bitcode_linker linker = {
        .objects = objects,
        .modules = calloc(count, sizeof(LLVMModuleRef)),
        .count = count,
        .failure = failure,
    };
    bool ok = (linker.modules || fail_no_memory(failure)) && read_objects(&linker, context) &&
              for_each_symbol(&linker, add_definition) &&
              for_each_symbol(&linker, check_declaration) && join(&linker, context) &&
              ir_write(linker.modules[0], linked, failure);
    ir_table_fini(&linker.definitions);
    free(linker.modules);
    ir_context_free(context);
    return ok;
}
