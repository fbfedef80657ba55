#include "daemon/codegen/portable/for_spirv.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/code/spirv.h"
#include "daemon/codegen/ir/address.h"
#include "daemon/codegen/ir/module.h"
#include "daemon/codegen/ir/portable.h"
#include "daemon/codegen/ir/sampler_copies.h"
#include "daemon/codegen/ir/value.h"
#include "daemon/compiler/base/signature.h"
#include "proto/base/util.h"

#define DIMENSIONS 3

#define LOCAL_AND_GLOBAL_FENCE 3
#define ORDER_SEQ_CST 5
#define SCOPE_ALL_DEVICES 3

/* The translator makes each of these an index into a vector of three. */
static const struct {
    const char *symbol;
    unsigned out_of_range;
} work_item_functions[] = {
    {"_Z13get_global_idj", 0},   {"_Z12get_local_idj", 0},
    {"_Z12get_group_idj", 0},    {"_Z17get_global_offsetj", 0},
    {"_Z15get_global_sizej", 1}, {"_Z14get_local_sizej", 1},
    {"_Z14get_num_groupsj", 1},  {"_Z23get_enqueued_local_sizej", 1},
};

/* The first argument of these is the memory to order. */
static const char *const fences[] = {
    "_Z7barrierj",
    "_Z18work_group_barrierj",
    "_Z17sub_group_barrierj",
    "_Z9mem_fencej",
    "_Z14read_mem_fencej",
    "_Z15write_mem_fencej",
    "_Z22atomic_work_item_fencej",
};

/* The strongest values of a function's last arguments, which say how it orders memory. */
struct strongest_ordering {
    unsigned values[4];
    unsigned count;
};

/* ---- Calls of built-in functions ---- */

static void allow_any_dimension(LLVMBuilderRef builder, LLVMValueRef call, unsigned out_of_range)
{
    LLVMValueRef dimension = LLVMGetOperand(call, 0);
    if (LLVMIsAConstantInt(dimension) && LLVMConstIntGetZExtValue(dimension) < DIMENSIONS)
        return;
    LLVMPositionBuilderBefore(builder, call);
    LLVMValueRef result = LLVMConstInt(LLVMTypeOf(call), out_of_range, false);
    for (unsigned i = 0; !LLVMIsAConstantInt(dimension) && i < DIMENSIONS; i++) {
        LLVMValueRef known = LLVMConstInt(LLVMTypeOf(dimension), i, false);
        LLVMValueRef value = ir_call(builder, ir_callee(call), &known, 1);
        LLVMValueRef is_it = LLVMBuildICmp(builder, LLVMIntEQ, dimension, known, "");
        result = LLVMBuildSelect(builder, is_it, value, result, "");
    }
    ir_replace(call, result);
}

static struct strongest_ordering ordering_of(struct span callee)
{
    struct strongest_ordering ordering = {0};
    for (size_t i = 0; i < LENGTH(fences); i++) {
        if (span_starts(callee, fences[i]))
            ordering = (struct strongest_ordering){{LOCAL_AND_GLOBAL_FENCE}, 1};
    }
    if (span_contains(callee, "12memory_order")) {
        ordering.values[ordering.count++] = ORDER_SEQ_CST;
        if (span_contains(callee, "atomic_compare_exchange_"))
            ordering.values[ordering.count++] = ORDER_SEQ_CST;
    }
    if (span_contains(callee, "12memory_scope"))
        ordering.values[ordering.count++] = SCOPE_ALL_DEVICES;
    return ordering;
}

/* The translator aborts, or writes invalid SPIR-V, unless the ordering is a constant. */
static void make_ordering_constant(LLVMValueRef call, const struct strongest_ordering *ordering)
{
    unsigned count = LLVMGetNumArgOperands(call);
    for (unsigned i = 0; ordering->count <= count && i < ordering->count; i++) {
        unsigned index = count - ordering->count + i;
        LLVMValueRef strongest = ir_int32(ir_context_of(call), ordering->values[i]);
        LLVMValueRef argument = LLVMGetOperand(call, index);
        if (!LLVMIsAConstantInt(argument) && LLVMTypeOf(argument) == LLVMTypeOf(strongest))
            LLVMSetOperand(call, index, strongest);
    }
}

static bool maps_integer_to_integer(LLVMValueRef function)
{
    LLVMContextRef context = ir_context_of(function);
    LLVMTypeRef dimension = LLVMInt32TypeInContext(context);
    return LLVMGlobalGetValueType(function) ==
           LLVMFunctionType(LLVMInt64TypeInContext(context), &dimension, 1, false);
}

/* A new call comes first in the list of uses, so the loop does not meet it. */
static void prepare_calls(LLVMBuilderRef builder, LLVMValueRef built_in)
{
    struct span name = ir_name(built_in);
    struct strongest_ordering ordering = ordering_of(name);
    size_t row = 0;
    while (row < LENGTH(work_item_functions) && !span_equals(name, work_item_functions[row].symbol))
        row++;
    bool takes_dimension = row < LENGTH(work_item_functions) && maps_integer_to_integer(built_in);
    IR_FOR_EACH_USE (use, built_in) {
        LLVMValueRef call = LLVMGetUser(use);
        if (ir_callee(call) != built_in ||
            LLVMGetCalledFunctionType(call) != LLVMGlobalGetValueType(built_in))
            continue;
        if (takes_dimension)
            allow_any_dimension(builder, call, work_item_functions[row].out_of_range);
        else
            make_ordering_constant(call, &ordering);
    }
}

/* ---- Definitions ---- */

/* The translator garbles exported names that are not ASCII. */
static bool is_ascii(char c)
{
    return (unsigned char)c < 0x80;
}

static void choose_linkage(LLVMValueRef symbol, enum codegen_linkage linkage)
{
    struct span name = ir_name(symbol);
    span_take_while(&name, is_ascii);
    if (LLVMGetLinkage(symbol) == LLVMPrivateLinkage || span_starts(ir_name(symbol), "llvm."))
        return;
    if (linkage == CODEGEN_WHOLE || LLVMGetLinkage(symbol) != LLVMExternalLinkage || name.size ||
        ir_is_inline(symbol))
        LLVMSetLinkage(symbol, LLVMInternalLinkage);
}

/* The translator records kernel_arg_type alone. */
static void drop_typedefs(LLVMValueRef kernel)
{
    static const char kind[] = "kernel_arg_type";
    LLVMValueRef types = ir_metadata(kernel, "kernel_arg_base_type");
    if (types)
        LLVMGlobalSetMetadata(
            kernel, LLVMGetMDKindIDInContext(ir_context_of(kernel), kind, sizeof kind - 1),
            LLVMValueAsMetadata(types));
}

static bool prepare_function(LLVMBuilderRef builder, LLVMValueRef function,
                             enum codegen_linkage linkage)
{
    bool is_mangled = span_starts(ir_name(function), "_Z");
    ir_complete_sampler_copies(function);
    if (ir_is_kernel(function)) {
        drop_typedefs(function);
    } else if (!LLVMIsDeclaration(function)) {
        choose_linkage(function, linkage);
        return !is_mangled || ir_rename(function, SYMBOL_OWN_OVERLOAD, ir_name(function));
    } else if (is_mangled) {
        prepare_calls(builder, function);
    }
    return true;
}

/* ---- Arrays with no length ---- */

static bool has_no_length(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMArrayTypeKind && LLVMGetArrayLength(type) == 0;
}

/* Replaces a getelementptr into an array of no length by a step from the variable's first element.
 */
static bool step_from_element(LLVMBuilderRef builder, LLVMValueRef step, LLVMValueRef variable)
{
    unsigned count = (unsigned)LLVMGetNumOperands(step) - 2;
    LLVMValueRef *indices = calloc(count, sizeof(LLVMValueRef));
    if (!indices)
        return false;
    for (unsigned i = 0; i < count; i++)
        indices[i] = LLVMGetOperand(step, i + 2);
    if (LLVMIsAInstruction(step))
        LLVMPositionBuilderBefore(builder, step);
    LLVMTypeRef element = LLVMGetElementType(LLVMGetGEPSourceElementType(step));
    LLVMValueRef first =
        LLVMConstBitCast(variable, LLVMPointerType(element, ir_space_of(variable)));
    LLVMValueRef copy = LLVMBuildGEP2(builder, element, first, indices, count, "");
    free(indices);
    if (LLVMIsAInstruction(step))
        ir_replace(step, copy);
    else
        LLVMReplaceAllUsesWith(step, copy);
    return true;
}

/* `pointer` is the variable, or a cast of it that LLVM's linker made. */
static bool replace_steps(LLVMBuilderRef builder, LLVMValueRef pointer, LLVMValueRef variable)
{
    IR_FOR_EACH_USE (use, pointer) {
        LLVMValueRef step = LLVMGetUser(use);
        if (ir_opcode(step) == LLVMGetElementPtr && LLVMGetNumOperands(step) > 2 &&
            has_no_length(LLVMGetGEPSourceElementType(step)) &&
            !step_from_element(builder, step, variable))
            return false;
    }
    return true;
}

/* Returns a declaration of one element that takes the variable's place, or NULL. */
static LLVMValueRef give_length(LLVMValueRef variable)
{
    LLVMTypeRef type = LLVMArrayType(LLVMGetElementType(LLVMGlobalGetValueType(variable)), 1);
    char *name = strdup(ir_name(variable).start);
    if (!name)
        return NULL;
    LLVMValueRef sized =
        LLVMAddGlobalInAddressSpace(LLVMGetGlobalParent(variable), type, "", ir_space_of(variable));
    LLVMSetGlobalConstant(sized, LLVMIsGlobalConstant(variable));
    LLVMSetAlignment(sized, LLVMGetAlignment(variable));
    LLVMReplaceAllUsesWith(variable, LLVMConstBitCast(sized, LLVMTypeOf(variable)));
    LLVMDeleteGlobal(variable);
    ir_set_name(sized, name);
    free(name);
    return sized;
}

/* SPIR-V has no type for `extern constant int table[]`, and any length will do for it. */
static bool avoid_arrays_of_no_length(LLVMBuilderRef builder, LLVMValueRef variable)
{
    if (LLVMIsDeclaration(variable) && has_no_length(LLVMGlobalGetValueType(variable)))
        variable = give_length(variable);
    if (!variable)
        return false;
    IR_FOR_EACH_USE (use, variable) {
        LLVMValueRef cast = LLVMGetUser(use);
        if (LLVMIsAConstantExpr(cast) && ir_opcode(cast) == LLVMBitCast &&
            !replace_steps(builder, cast, variable))
            return false;
    }
    return replace_steps(builder, variable, variable);
}

/* ---- The module ---- */

/* The hint is a value of the type, and whether that is a signed integer. */
static bool has_unsigned_hint(LLVMValueRef kernel)
{
    LLVMValueRef hint = ir_metadata(kernel, "vec_type_hint");
    uint64_t is_signed;
    if (!ir_metadata_operand(hint, 0) || !ir_metadata_number(hint, 1, &is_signed))
        return false;
    LLVMTypeRef type = LLVMTypeOf(ir_metadata_operand(hint, 0));
    type = LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetElementType(type) : type;
    return !is_signed && LLVMGetTypeKind(type) == LLVMIntegerTypeKind;
}

static bool take_notes(LLVMModuleRef module, struct blob *notes, struct failure *failure)
{
    struct buffer text = {0};
    IR_FOR_EACH_FUNCTION (function, module) {
        if (ir_is_kernel(function) && has_unsigned_hint(function))
            buffer_printf(&text, NOTE_UNSIGNED_HINT ".%s.true\n", ir_name(function).start);
    }
    return buffer_finish(&text, notes, failure);
}

static uint64_t version_number(LLVMValueRef node)
{
    uint64_t major = 0;
    uint64_t minor = 0;
    ir_metadata_number(node, 0, &major);
    ir_metadata_number(node, 1, &minor);
    return 100 * major + minor;
}

/* Linked objects each bring their version of OpenCL C, and the translator aborts if those differ.
 */
static bool keep_newest_version(LLVMModuleRef module)
{
    static const char name[] = "opencl.ocl.version";
    unsigned count = LLVMGetNamedMetadataNumOperands(module, name);
    if (count < 2)
        return true;
    LLVMValueRef *versions = calloc(count, sizeof(LLVMValueRef));
    if (!versions)
        return false;
    LLVMGetNamedMetadataOperands(module, name, versions);
    LLVMValueRef newest = versions[0];
    for (unsigned i = 1; i < count; i++)
        newest = version_number(versions[i]) > version_number(newest) ? versions[i] : newest;
    free(versions);
    ir_erase_named_metadata(module, name);
    LLVMAddNamedMetadataOperand(module, name, newest);
    return true;
}

static bool has_kernel(LLVMModuleRef module)
{
    IR_FOR_EACH_FUNCTION (function, module) {
        if (ir_is_kernel(function))
            return true;
    }
    return false;
}

static bool prepare(LLVMModuleRef module, enum codegen_linkage linkage)
{
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));
    bool ok = keep_newest_version(module);
    IR_FOR_EACH_VARIABLE (variable, module) {
        if (!LLVMIsDeclaration(variable))
            choose_linkage(variable, linkage);
        ok = ok && avoid_arrays_of_no_length(builder, variable);
    }
    IR_FOR_EACH_FUNCTION (function, module)
        ok = ok && prepare_function(builder, function, linkage);
    LLVMDisposeBuilder(builder);
    return ok;
}

/* The translator would drop the call, and the kernel would run on. */
static bool refuse_trap(LLVMModuleRef module, struct failure *failure)
{
    return !LLVMGetNamedFunction(module, "llvm.trap") ||
           fail(failure, UNSUPPORTED, "SPIR-V cannot express __builtin_trap");
}

/* The translator would crash. */
static bool refuse_assembly(LLVMModuleRef module, struct failure *failure)
{
    IR_FOR_EACH_FUNCTION (function, module) {
        IR_FOR_EACH_INSTRUCTION (instruction, function) {
            if (!ir_is_assembly(instruction))
                continue;
            struct span name = ir_plain_name(ir_name(function));
            return fail(failure, UNSUPPORTED,
                        "SPIR-V cannot express the inline assembly of the function %.*s",
                        SPAN_ARGS(name));
        }
    }
    return true;
}

/* Translator 15 aborts where a function keeps an image that it was given in a variable. */
static bool keep_images_in_registers(LLVMModuleRef module, struct failure *failure)
{
    IR_FOR_EACH_FUNCTION (function, module) {
        if (span_contains(ir_name(function), "ocl_image"))
            return ir_run_passes(module, "function(mem2reg)", NULL, failure);
    }
    return true;
}

bool portable_prepare_for_spirv(struct span bitcode, enum codegen_linkage linkage,
                                struct blob *prepared, struct blob *notes, struct failure *failure)
{
    LLVMContextRef context = ir_context_new(IR_POINTERS_FOR_TRANSLATOR, failure);
    LLVMModuleRef module = context ? ir_read(context, bitcode, failure) : NULL;
    /* SPIR-V with variables and no kernel is valid only if it exports something. */
    if (module && !has_kernel(module))
        linkage = CODEGEN_OBJECT;
    *notes = (struct blob){0};
    bool ok = module && ir_check_portable(module, failure) && refuse_trap(module, failure) &&
              refuse_assembly(module, failure) && keep_images_in_registers(module, failure) &&
              (prepare(module, linkage) || fail_no_memory(failure)) &&
              take_notes(module, notes, failure) && ir_write(module, prepared, failure);
    if (!ok)
        blob_fini(notes);
    ir_context_free(context);
    return ok;
}
