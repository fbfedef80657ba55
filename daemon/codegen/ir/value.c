#include "daemon/codegen/ir/value.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/util.h"
#include "proto/limits.h"

static LLVMValueRef first_instruction_from(LLVMBasicBlockRef block)
{
    while (block && !LLVMGetFirstInstruction(block))
        block = LLVMGetNextBasicBlock(block);
    return block ? LLVMGetFirstInstruction(block) : NULL;
}

LLVMValueRef ir_first_instruction(LLVMValueRef function)
{
    return first_instruction_from(LLVMGetFirstBasicBlock(function));
}

LLVMValueRef ir_next_instruction(LLVMValueRef instruction)
{
    LLVMValueRef next = LLVMGetNextInstruction(instruction);
    if (next)
        return next;
    return first_instruction_from(LLVMGetNextBasicBlock(LLVMGetInstructionParent(instruction)));
}

LLVMValueRef ir_function_of(LLVMValueRef instruction)
{
    return LLVMGetBasicBlockParent(LLVMGetInstructionParent(instruction));
}

LLVMContextRef ir_context_of(LLVMValueRef value)
{
    return LLVMGetTypeContext(LLVMTypeOf(value));
}

void ir_replace(LLVMValueRef instruction, LLVMValueRef replacement)
{
    LLVMReplaceAllUsesWith(instruction, replacement);
    LLVMInstructionEraseFromParent(instruction);
}

/* ---- Names ---- */

struct span ir_name(LLVMValueRef value)
{
    size_t size;
    const char *name = LLVMGetValueName2(value, &size);
    return size ? span_of(name, size) : span_of_text("");
}

void ir_set_name(LLVMValueRef value, const char *name)
{
    LLVMSetValueName2(value, name, strlen(name));
}

bool ir_rename(LLVMValueRef value, const char *prefix, struct span rest)
{
    char *name;
    if (asprintf(&name, "%s%.*s", prefix, SPAN_ARGS(rest)) < 0)
        return false;
    ir_set_name(value, name);
    free(name);
    return true;
}

struct span ir_plain_name(struct span symbol)
{
    span_skip(&symbol, IR_OWN_PREFIX);
    struct span rest = symbol;
    size_t length = 0;
    if (span_skip(&rest, "_Z")) {
        span_skip(&rest, "L"); /* static */
        struct span digits = span_take_while(&rest, char_is_digit);
        for (size_t i = 0; i < MIN(digits.size, 4); i++)
            length = 10 * length + (size_t)(digits.start[i] - '0');
    }
    return length ? span_take(&rest, length) : span_take(&symbol, LIMIT_NAME_BYTES);
}

/* ---- Types and constants ---- */

bool ir_is_odd_integer(LLVMTypeRef type)
{
    if (LLVMGetTypeKind(type) != LLVMIntegerTypeKind)
        return false;
    unsigned width = LLVMGetIntTypeWidth(type);
    return width != 1 && width != 8 && width != 16 && width != 32 && width != 64;
}

bool ir_is_pointer(LLVMTypeRef type)
{
    return LLVMGetTypeKind(type) == LLVMPointerTypeKind;
}

unsigned ir_space_of(LLVMValueRef pointer)
{
    return LLVMGetPointerAddressSpace(LLVMTypeOf(pointer));
}

LLVMValueRef ir_int32(LLVMContextRef context, uint32_t number)
{
    return LLVMConstInt(LLVMInt32TypeInContext(context), number, false);
}

LLVMValueRef ir_int64(LLVMContextRef context, uint64_t number)
{
    return LLVMConstInt(LLVMInt64TypeInContext(context), number, false);
}

/* ---- Calls ---- */

LLVMValueRef ir_callee(LLVMValueRef instruction)
{
    return LLVMIsACallInst(instruction) ? LLVMIsAFunction(LLVMGetCalledValue(instruction)) : NULL;
}

bool ir_is_assembly(LLVMValueRef instruction)
{
    return LLVMIsACallInst(instruction) && LLVMIsAInlineAsm(LLVMGetCalledValue(instruction));
}

bool ir_is_kernel(LLVMValueRef function)
{
    return LLVMGetFunctionCallConv(function) == LLVMSPIRKERNELCallConv &&
           !LLVMIsDeclaration(function);
}

LLVMValueRef ir_declare(LLVMModuleRef module, const char *name, LLVMTypeRef type)
{
    LLVMValueRef function = LLVMGetNamedFunction(module, name);
    return function ? function : LLVMAddFunction(module, name, type);
}

LLVMValueRef ir_call(LLVMBuilderRef builder, LLVMValueRef function, LLVMValueRef *arguments,
                     unsigned count)
{
    LLVMValueRef call =
        LLVMBuildCall2(builder, LLVMGlobalGetValueType(function), function, arguments, count, "");
    LLVMSetInstructionCallConv(call, LLVMGetFunctionCallConv(function));
    return call;
}

LLVMValueRef ir_call_intrinsic(LLVMBuilderRef builder, const char *name, LLVMTypeRef *overloads,
                               size_t overload_count, LLVMValueRef *arguments, unsigned count)
{
    LLVMValueRef caller = LLVMGetBasicBlockParent(LLVMGetInsertBlock(builder));
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    LLVMValueRef intrinsic =
        LLVMGetIntrinsicDeclaration(LLVMGetGlobalParent(caller), id, overloads, overload_count);
    return ir_call(builder, intrinsic, arguments, count);
}

/* ---- Attributes ---- */

static unsigned attribute_kind(const char *name)
{
    return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

LLVMAttributeRef ir_attribute(LLVMValueRef owner, LLVMAttributeIndex index, const char *name)
{
    if (LLVMIsAFunction(owner))
        return LLVMGetEnumAttributeAtIndex(owner, index, attribute_kind(name));
    return LLVMGetCallSiteEnumAttribute(owner, index, attribute_kind(name));
}

static void attach(LLVMValueRef owner, LLVMAttributeIndex index, LLVMAttributeRef attribute)
{
    if (LLVMIsAFunction(owner))
        LLVMAddAttributeAtIndex(owner, index, attribute);
    else
        LLVMAddCallSiteAttribute(owner, index, attribute);
}

void ir_add_attribute(LLVMValueRef owner, LLVMAttributeIndex index, const char *name,
                      uint64_t number)
{
    attach(owner, index,
           LLVMCreateEnumAttribute(ir_context_of(owner), attribute_kind(name), number));
}

void ir_add_type_attribute(LLVMValueRef owner, LLVMAttributeIndex index, const char *name,
                           LLVMTypeRef type)
{
    attach(owner, index, LLVMCreateTypeAttribute(ir_context_of(owner), attribute_kind(name), type));
}

void ir_remove_attribute(LLVMValueRef owner, LLVMAttributeIndex index, const char *name)
{
    if (LLVMIsAFunction(owner))
        LLVMRemoveEnumAttributeAtIndex(owner, index, attribute_kind(name));
    else
        LLVMRemoveCallSiteEnumAttribute(owner, index, attribute_kind(name));
}

struct span ir_text_attribute(LLVMValueRef function, const char *key)
{
    LLVMAttributeRef attribute =
        LLVMGetStringAttributeAtIndex(function, IR_FUNCTION, key, (unsigned)strlen(key));
    unsigned size = 0;
    const char *value = attribute ? LLVMGetStringAttributeValue(attribute, &size) : NULL;
    return span_of(value, size);
}

#if LLVM_VERSION < 16
#define NO_MEMORY_ATTRIBUTE "readnone"
#else
#define NO_MEMORY_ATTRIBUTE "memory" /* whose number has a bit for each kind of access */
#endif

bool ir_touches_no_memory(LLVMValueRef function)
{
    LLVMAttributeRef attribute = ir_attribute(function, IR_FUNCTION, NO_MEMORY_ATTRIBUTE);
    return attribute && LLVMGetEnumAttributeValue(attribute) == 0;
}

void ir_set_touches_no_memory(LLVMValueRef function)
{
    ir_add_attribute(function, IR_FUNCTION, NO_MEMORY_ATTRIBUTE, 0);
}

/* ---- Metadata ---- */

LLVMValueRef ir_metadata(LLVMValueRef global, const char *name)
{
    LLVMContextRef context = ir_context_of(global);
    unsigned kind = LLVMGetMDKindIDInContext(context, name, (unsigned)strlen(name));
    size_t count;
    LLVMValueMetadataEntry *entries = LLVMGlobalCopyAllMetadata(global, &count);
    LLVMValueRef node = NULL;
    for (unsigned i = 0; !node && i < count; i++) {
        if (LLVMValueMetadataEntriesGetKind(entries, i) == kind)
            node = LLVMMetadataAsValue(context, LLVMValueMetadataEntriesGetMetadata(entries, i));
    }
    LLVMDisposeValueMetadataEntries(entries);
    return node;
}

LLVMValueRef ir_metadata_operand(LLVMValueRef node, unsigned index)
{
    if (!node || !LLVMIsAMDNode(node) || index >= LLVMGetMDNodeNumOperands(node))
        return NULL;
    return LLVMGetOperand(node, index);
}

struct span ir_metadata_text(LLVMValueRef node, unsigned index)
{
    LLVMValueRef operand = ir_metadata_operand(node, index);
    unsigned size = 0;
    const char *text = operand ? LLVMGetMDString(operand, &size) : NULL;
    return span_of(text, size);
}

bool ir_metadata_number(LLVMValueRef node, unsigned index, uint64_t *number)
{
    LLVMValueRef operand = ir_metadata_operand(node, index);
    if (!operand || !LLVMIsAConstantInt(operand) || LLVMGetIntTypeWidth(LLVMTypeOf(operand)) > 64)
        return false;
    *number = LLVMConstIntGetZExtValue(operand);
    return true;
}
