/*
 * An instruction is cloned if its type stays the same, which keeps the flags that LLVM 15's C API
 * cannot read. Otherwise it is built again. Blocks are copied in an order in which each follows one
 * that branches to it, so a value's copy exists before any use of it but a phi's.
 */
#include "daemon/codegen/lower/bodies.h"

#include <llvm-c/Analysis.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/codegen/ir/module.h"
#include "daemon/codegen/ir/sampler_copies.h"
#include "daemon/codegen/lower/constants.h"
#include "daemon/codegen/lower/handles.h"
#include "daemon/codegen/lower/inline_ptx.h"
#include "proto/base/util.h"

/* Real kernels read memory as other types than they wrote it, so LLVM must not assume otherwise. */
static const char *const type_aliasing_notes[] = {"tbaa", "tbaa.struct"};

struct body_copier {
    struct copier copier;
    struct failure *failure;
    LLVMContextRef context;
    LLVMValueRef function; /* the copy */
    LLVMBuilderRef builder;
    LLVMBasicBlockRef *reached; /* the source's blocks, in the order in which they are copied */
    size_t reached_count;
    LLVMValueRef *operands; /* of the instruction at hand, lowered */
    size_t operand_capacity;
    unsigned dropped_notes[LENGTH(type_aliasing_notes)];
};

static bool remember(struct body_copier *body, const void *source, void *copy)
{
    return ir_table_set(&body->copier.values, source, copy) || fail_no_memory(body->failure);
}

/* ---- Operands ---- */

static LLVMBasicBlockRef reach_block(struct body_copier *body, LLVMBasicBlockRef block)
{
    LLVMBasicBlockRef copy = ir_table_get(&body->copier.values, block);
    if (copy)
        return copy;
    copy = LLVMAppendBasicBlockInContext(body->context, body->function, "");
    body->reached[body->reached_count++] = block;
    return remember(body, block, copy) ? copy : NULL;
}

static LLVMValueRef lower_operand(struct body_copier *body, LLVMValueRef operand)
{
    if (LLVMValueIsBasicBlock(operand)) {
        LLVMBasicBlockRef block = reach_block(body, LLVMValueAsBasicBlock(operand));
        return block ? LLVMBasicBlockAsValue(block) : NULL;
    }
    if (LLVMIsConstant(operand))
        return constant_lower(&body->copier, operand);
    if (!LLVMIsAInstruction(operand) && !LLVMIsAArgument(operand))
        return operand; /* metadata or assembly */
    LLVMValueRef copy = ir_table_get(&body->copier.values, operand);
    if (!copy)
        fail(body->failure, BAD_MODULE, "the LLVM IR uses a value before it has one");
    return copy;
}

static bool lower_operands(struct body_copier *body, LLVMValueRef instruction)
{
    size_t count = (size_t)LLVMGetNumOperands(instruction);
    if (count >= body->operand_capacity) {
        free(body->operands);
        body->operand_capacity = 2 * count + 16;
        body->operands = calloc(body->operand_capacity, sizeof(LLVMValueRef));
        if (!body->operands)
            return fail_no_memory(body->failure);
    }
    for (unsigned i = 0; i < count; i++) {
        body->operands[i] = lower_operand(body, LLVMGetOperand(instruction, i));
        if (!body->operands[i])
            return false;
    }
    return true;
}

/* ---- Instructions ---- */

static LLVMValueRef clone_instruction(struct body_copier *body, LLVMValueRef instruction)
{
    LLVMValueRef copy = LLVMInstructionClone(instruction);
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++)
        LLVMSetOperand(copy, (unsigned)i, body->operands[i]);
    for (size_t i = 0; LLVMHasMetadata(copy) && i < LENGTH(body->dropped_notes); i++)
        LLVMSetMetadata(copy, body->dropped_notes[i], NULL);
    LLVMInsertIntoBuilder(body->builder, copy);
    return copy;
}

/* Casts a pointer to another address space. NULL if the types differ in more than that. */
static LLVMValueRef adapt(struct body_copier *body, LLVMValueRef value, LLVMTypeRef type)
{
    if (LLVMTypeOf(value) == type)
        return value;
    if (ir_is_pointer(LLVMTypeOf(value)) && ir_is_pointer(type))
        return pointer_cast(body->builder, value, type);
    return NULL;
}

static LLVMValueRef build_call(struct body_copier *body, LLVMValueRef call, LLVMValueRef callee)
{
    unsigned count = LLVMGetNumArgOperands(call);
    unsigned taken = LLVMCountParams(callee);
    if (count < taken || (count > taken && !LLVMIsFunctionVarArg(LLVMGlobalGetValueType(callee))))
        return NULL;
    for (unsigned i = 0; i < taken; i++) {
        body->operands[i] = adapt(body, body->operands[i], LLVMTypeOf(LLVMGetParam(callee, i)));
        if (!body->operands[i])
            return NULL;
    }
    LLVMValueRef copy = ir_call(body->builder, callee, body->operands, count);
    symbols_copy_convention(NULL, callee, copy);
    for (unsigned i = 1; LLVMGetIntrinsicID(callee) && i <= count; i++) {
        LLVMAttributeRef alignment = ir_attribute(call, i, "align"); /* as of llvm.memcpy */
        if (alignment)
            LLVMAddCallSiteAttribute(copy, i, alignment);
    }
    LLVMTypeRef result = origin_lower_type(body->copier.origin, LLVMTypeOf(call));
    return LLVMGetTypeKind(result) == LLVMVoidTypeKind ? copy : adapt(body, copy, result);
}

/* A clone keeps the call's flags for fast maths. */
static LLVMValueRef clone_intrinsic_call(struct body_copier *body, LLVMValueRef call,
                                         LLVMValueRef callee)
{
    body->operands[LLVMGetNumOperands(call) - 1] = callee;
    LLVMValueRef copy = clone_instruction(body, call);
    LLVMSetInstructionCallConv(copy, LLVMCCallConv);
    ir_remove_attribute(copy, IR_FUNCTION, "convergent"); /* the intrinsic says if it is */
    return copy;
}

static LLVMValueRef cast_handle(struct body_copier *body, LLVMValueRef value, LLVMValueRef source)
{
    LLVMTypeRef type = origin_lower_type(body->copier.origin, LLVMTypeOf(source));
    LLVMValueRef cast = handle_cast(body->builder, value, type);
    if (!cast)
        fail(body->failure, BAD_MODULE, "the LLVM IR has an image or a sampler of the wrong type");
    return cast;
}

static LLVMValueRef copy_call(struct body_copier *body, LLVMValueRef call)
{
    struct origin *origin = body->copier.origin;
    LLVMValueRef called = LLVMGetCalledValue(call);
    if (LLVMIsAGlobalAlias(called))
        called = LLVMAliasGetAliasee(called);
    if (LLVMIsAInlineAsm(called) && origin->kind != ORIGIN_PROGRAM)
        return clone_instruction(body, call);
    if (LLVMIsAInlineAsm(called) && body->copier.symbols->takes_ptx)
        return inline_ptx_copy(origin, body->builder, call, body->operands, body->failure);
    if (!LLVMIsAFunction(called)) {
        fail(body->failure, UNSUPPORTED, "it %s",
             LLVMIsAInlineAsm(called)
                 ? "has inline assembly, which only NVIDIA devices take"
                 : "calls through a function pointer, which xpud does not support");
        return NULL;
    }
    if (handle_is_cast(call))
        return cast_handle(body, body->operands[0], call);
    LLVMValueRef callee = symbols_function(body->copier.symbols, origin, called);
    if (!callee)
        return NULL;
    if (LLVMGetIntrinsicID(callee) &&
        LLVMGlobalGetValueType(callee) == LLVMGetCalledFunctionType(call))
        return clone_intrinsic_call(body, call, callee);
    LLVMValueRef copy = build_call(body, call, callee);
    if (!copy) {
        struct span name = ir_plain_name(ir_name(called));
        fail(body->failure, BUILD_FAILED,
             "the function %.*s is called with other types than it has", SPAN_ARGS(name));
    }
    return copy;
}

static LLVMValueRef copy_alloca(struct body_copier *body, LLVMValueRef source)
{
    LLVMTypeRef type = origin_lower_type(body->copier.origin, LLVMGetAllocatedType(source));
    LLVMValueRef copy = LLVMBuildArrayAlloca(body->builder, type, body->operands[0], "");
    LLVMSetAlignment(copy, LLVMGetAlignment(source));
    return copy;
}

static LLVMValueRef rebuild_load(struct body_copier *body, LLVMValueRef load, LLVMTypeRef type)
{
    LLVMValueRef copy = LLVMBuildLoad2(body->builder, type, body->operands[0], "");
    LLVMSetAlignment(copy, LLVMGetAlignment(load));
    LLVMSetVolatile(copy, LLVMGetVolatile(load));
    LLVMSetOrdering(copy, LLVMGetOrdering(load));
    return copy;
}

/* libclc reads aligned vectors from any place in a table of bytes: that of pi's digits. */
static LLVMValueRef copy_libclc_load(struct body_copier *body, LLVMValueRef load, LLVMTypeRef type)
{
    LLVMValueRef copy = rebuild_load(body, load, type);
    LLVMValueRef address = LLVMGetOperand(load, 0);
    LLVMValueRef base = LLVMIsAGetElementPtrInst(address) ? LLVMGetOperand(address, 0) : address;
    if (LLVMIsAGlobalVariable(base) && LLVMGetAlignment(base) == 1)
        LLVMSetAlignment(copy, 1);
    return copy;
}

/* For NVIDIA, LLVM computes a remainder from the rounded quotient, which is wrong for a large one.
 */
static LLVMValueRef copy_remainder(struct body_copier *body, LLVMValueRef remainder)
{
    if (body->copier.origin->kind != ORIGIN_PROGRAM)
        return clone_instruction(body, remainder);
    LLVMValueRef function =
        symbols_maths_function(body->copier.symbols, "fmod", LLVMTypeOf(remainder), 2);
    return function ? ir_call(body->builder, function, body->operands, 2) : NULL;
}

/* The work-item function whose three results the SPIR-V translator has put in a vector, or "". */
static struct span work_item_function_of(LLVMValueRef vector)
{
    bool is_built = LLVMIsAInsertElementInst(vector) && LLVMGetVectorSize(LLVMTypeOf(vector)) == 3;
    LLVMValueRef callee = is_built ? ir_callee(LLVMGetOperand(vector, 1)) : NULL;
    struct span name = callee ? ir_plain_name(ir_name(callee)) : span_of_text("");
    return span_starts(name, "get_") && LLVMIsDeclaration(callee) ? name : span_of_text("");
}

/* As in OpenCL C, a dimension that does not exist has the size 1 and the index 0. */
static LLVMValueRef copy_extraction(struct body_copier *body, LLVMValueRef extraction)
{
    struct span name = work_item_function_of(LLVMGetOperand(extraction, 0));
    LLVMValueRef copy = clone_instruction(body, extraction);
    if (name.size == 0 || LLVMGetTypeKind(LLVMTypeOf(copy)) != LLVMIntegerTypeKind)
        return copy;
    bool is_size = span_contains(name, "_size") || span_contains(name, "_num_");
    LLVMValueRef dimension = body->operands[1];
    LLVMValueRef exists = LLVMBuildICmp(body->builder, LLVMIntULT, dimension,
                                        LLVMConstInt(LLVMTypeOf(dimension), 3, false), "");
    return LLVMBuildSelect(body->builder, exists, copy,
                           LLVMConstInt(LLVMTypeOf(copy), is_size, false), "");
}

static LLVMValueRef copy_instruction(struct body_copier *body, LLVMValueRef instruction)
{
    LLVMTypeRef type = origin_lower_type(body->copier.origin, LLVMTypeOf(instruction));
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (opcode == LLVMPHI)
        return LLVMBuildPhi(body->builder, type, "");
    if (!lower_operands(body, instruction))
        return NULL;
    switch (opcode) {
    case LLVMCall:
        return copy_call(body, instruction);
    case LLVMAlloca:
        return copy_alloca(body, instruction);
    case LLVMFRem:
        return copy_remainder(body, instruction);
    case LLVMInvoke:
    case LLVMCallBr:
    case LLVMIndirectBr:
        fail(body->failure, UNSUPPORTED,
             "it has exceptions or a computed goto, which xpud does not support");
        return NULL;
    case LLVMGetElementPtr:
    case LLVMAddrSpaceCast:
    case LLVMExtractValue:
        return operation_rebuild(&body->copier, body->builder, instruction, body->operands);
    default:
        if (opcode == LLVMLoad && body->copier.origin->kind == ORIGIN_LIBCLC)
            return copy_libclc_load(body, instruction, type);
        if (opcode == LLVMExtractElement && type == LLVMTypeOf(instruction))
            return copy_extraction(body, instruction);
        if (type == LLVMTypeOf(instruction))
            return clone_instruction(body, instruction);
        if (opcode == LLVMLoad)
            return rebuild_load(body, instruction, type);
        return operation_rebuild(&body->copier, body->builder, instruction, body->operands);
    }
}

/* ---- Blocks ---- */

static bool calls_named(LLVMValueRef instruction, const char *start)
{
    LLVMValueRef callee = ir_callee(instruction);
    return callee && LLVMGetIntrinsicID(callee) && span_starts(ir_name(callee), start);
}

/* SYCL's annotations are hints for Intel's compilers, and would keep variables in memory. */
static bool copy_block(struct body_copier *body, LLVMBasicBlockRef block)
{
    LLVMPositionBuilderAtEnd(body->builder, ir_table_get(&body->copier.values, block));
    for (LLVMValueRef i = LLVMGetFirstInstruction(block); i; i = LLVMGetNextInstruction(i)) {
        if (calls_named(i, "llvm.var.annotation") || calls_named(i, "llvm.dbg."))
            continue;
        LLVMValueRef copy = calls_named(i, "llvm.ptr.annotation")
                                ? lower_operand(body, LLVMGetOperand(i, 0))
                                : copy_instruction(body, i);
        if (!copy || (LLVMGetFirstUse(i) && !remember(body, i, copy)))
            return false;
        if (LLVMIsAPHINode(i) && !LLVMGetFirstUse(i))
            LLVMInstructionEraseFromParent(copy);
    }
    return true;
}

static bool fill_phi(struct body_copier *body, LLVMValueRef phi)
{
    LLVMValueRef copy = ir_table_get(&body->copier.values, phi);
    for (unsigned i = 0; copy && i < LLVMCountIncoming(phi); i++) {
        LLVMBasicBlockRef from = ir_table_get(&body->copier.values, LLVMGetIncomingBlock(phi, i));
        if (!from) /* nothing reaches it */
            continue;
        LLVMValueRef value = lower_operand(body, LLVMGetIncomingValue(phi, i));
        if (!value)
            return false;
        LLVMAddIncoming(copy, &value, &from, 1);
    }
    return true;
}

/* Fills the phis, and puts the blocks back in the source's order. */
static bool finish_blocks(struct body_copier *body, LLVMValueRef source)
{
    LLVMBasicBlockRef previous = NULL;
    IR_FOR_EACH_BLOCK (block, source) {
        LLVMBasicBlockRef copy = ir_table_get(&body->copier.values, block);
        if (!copy)
            continue;
        if (previous)
            LLVMMoveBasicBlockAfter(copy, previous);
        previous = copy;
        LLVMValueRef phi = LLVMGetFirstInstruction(block);
        for (; LLVMIsAPHINode(phi); phi = LLVMGetNextInstruction(phi)) {
            if (!fill_phi(body, phi))
                return false;
        }
    }
    return true;
}

static bool copy_blocks(struct body_copier *body, LLVMValueRef source)
{
    LLVMBasicBlockRef entry = reach_block(body, LLVMGetEntryBasicBlock(source));
    if (!entry)
        return false;
    LLVMPositionBuilderAtEnd(body->builder, entry);
    for (unsigned i = 0; i < LLVMCountParams(source); i++) {
        LLVMValueRef parameter = LLVMGetParam(source, i);
        LLVMValueRef copy = cast_handle(body, LLVMGetParam(body->function, i), parameter);
        if (!copy || !remember(body, parameter, copy))
            return false;
    }
    LLVMValueRef prologue_end =
        LLVMBuildAlloca(body->builder, LLVMInt8TypeInContext(body->context), "");
    LLVMPositionBuilderBefore(body->copier.prologue, prologue_end);
    bool ok = true;
    for (size_t i = 0; ok && i < body->reached_count; i++)
        ok = copy_block(body, body->reached[i]);
    ok = ok && finish_blocks(body, source);
    LLVMInstructionEraseFromParent(prologue_end);
    return ok;
}

static bool copy_function(struct body_copier *body, LLVMValueRef source)
{
    ir_read_body(source);
    if (!LLVMGetFirstBasicBlock(source) || (body->copier.origin->kind == ORIGIN_PROGRAM &&
                                            LLVMVerifyFunction(source, LLVMReturnStatusAction))) {
        struct span name = ir_plain_name(ir_name(source));
        return fail(body->failure, BAD_MODULE, "the LLVM IR of the function %.*s is invalid",
                    SPAN_ARGS(name));
    }
    ir_complete_sampler_copies(source);
    for (size_t i = 0; i < LENGTH(type_aliasing_notes); i++)
        body->dropped_notes[i] = LLVMGetMDKindIDInContext(body->context, type_aliasing_notes[i],
                                                          (unsigned)strlen(type_aliasing_notes[i]));
    body->reached = calloc(LLVMCountBasicBlocks(source), sizeof(LLVMBasicBlockRef));
    return body->reached ? copy_blocks(body, source) : fail_no_memory(body->failure);
}

static bool copy_initial_value(struct copier *copier, const struct pending_symbol *symbol)
{
    LLVMValueRef value = constant_lower(copier, LLVMGetInitializer(symbol->source));
    if (value)
        LLVMSetInitializer(symbol->copy, value);
    return value;
}

bool body_copy(struct symbols *symbols, const struct pending_symbol *symbol)
{
    LLVMContextRef context = LLVMGetModuleContext(symbols->module);
    struct body_copier body = {
        .copier = {symbols, symbol->origin, .prologue = LLVMCreateBuilderInContext(context)},
        .failure = symbols->failure,
        .context = context,
        .function = symbol->copy,
        .builder = LLVMCreateBuilderInContext(context),
    };
    bool ok = LLVMIsAFunction(symbol->source) ? copy_function(&body, symbol->source)
                                              : copy_initial_value(&body.copier, symbol);
    LLVMDisposeBuilder(body.builder);
    LLVMDisposeBuilder(body.copier.prologue);
    ir_table_fini(&body.copier.values);
    free(body.reached);
    free(body.operands);
    return ok && (!symbol->origin->out_of_memory || fail_no_memory(symbols->failure));
}
