#include "daemon/codegen/lower/constants.h"

#include <stdlib.h>

#include "daemon/codegen/ir/address.h"
#include "daemon/codegen/ir/spaces.h"

/* ---- Operations ---- */

LLVMValueRef pointer_cast(LLVMBuilderRef builder, LLVMValueRef pointer, LLVMTypeRef type)
{
    return LLVMIsNull(pointer) ? LLVMConstNull(type)
                               : LLVMBuildAddrSpaceCast(builder, pointer, type, "");
}

static LLVMValueRef rebuild_step(struct copier *copier, LLVMBuilderRef builder, LLVMValueRef source,
                                 LLVMValueRef *operands)
{
    LLVMTypeRef type =
        origin_lower_member_type(copier->origin, LLVMGetGEPSourceElementType(source));
    unsigned count = (unsigned)LLVMGetNumOperands(source) - 1;
    return LLVMIsInBounds(source)
               ? LLVMBuildInBoundsGEP2(builder, type, operands[0], operands + 1, count, "")
               : LLVMBuildGEP2(builder, type, operands[0], operands + 1, count, "");
}

/* Gives a value as a member of `whole`, which may hold a wide integer as an array of longs. */
static LLVMValueRef as_member(LLVMBuilderRef builder, LLVMValueRef value, LLVMTypeRef whole,
                              unsigned index)
{
    LLVMTypeRef type = LLVMGetTypeKind(whole) == LLVMStructTypeKind
                           ? LLVMStructGetTypeAtIndex(whole, index)
                           : LLVMGetElementType(whole);
    if (type == LLVMTypeOf(value))
        return value;
    LLVMValueRef words = LLVMGetUndef(type);
    for (unsigned i = 0; i < LLVMGetArrayLength(type); i++) {
        LLVMValueRef shift = LLVMConstInt(LLVMTypeOf(value), 64ULL * i, false);
        LLVMValueRef word = LLVMBuildTrunc(builder, LLVMBuildLShr(builder, value, shift, ""),
                                           LLVMGetElementType(type), "");
        words = LLVMBuildInsertValue(builder, words, word, i, "");
    }
    return words;
}

/* Undoes as_member. */
static LLVMValueRef as_value(LLVMBuilderRef builder, LLVMValueRef member, LLVMTypeRef type)
{
    if (type == LLVMTypeOf(member))
        return member;
    LLVMValueRef value = LLVMConstNull(type);
    for (unsigned i = 0; i < LLVMGetArrayLength(LLVMTypeOf(member)); i++) {
        LLVMValueRef word =
            LLVMBuildZExt(builder, LLVMBuildExtractValue(builder, member, i, ""), type, "");
        word = LLVMBuildShl(builder, word, LLVMConstInt(type, 64ULL * i, false), "");
        value = LLVMBuildOr(builder, value, word, "");
    }
    return value;
}

/* The C API takes one index at a time. */
static LLVMValueRef extract_member(LLVMBuilderRef builder, LLVMValueRef whole,
                                   const unsigned *indices, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        whole = LLVMBuildExtractValue(builder, whole, indices[i], "");
    return whole;
}

static LLVMValueRef insert_member(LLVMBuilderRef builder, LLVMValueRef whole, LLVMValueRef member,
                                  const unsigned *indices, unsigned count)
{
    for (unsigned i = count; i-- > 0;) {
        LLVMValueRef outer = extract_member(builder, whole, indices, i);
        member = as_member(builder, member, LLVMTypeOf(outer), indices[i]);
        member = LLVMBuildInsertValue(builder, outer, member, indices[i], "");
    }
    return member;
}

LLVMValueRef operation_rebuild(struct copier *copier, LLVMBuilderRef builder, LLVMValueRef source,
                               LLVMValueRef *operands)
{
    LLVMTypeRef type = origin_lower_type(copier->origin, LLVMTypeOf(source));
    LLVMOpcode opcode = ir_opcode(source);
    if (opcode >= LLVMAdd && opcode <= LLVMXor)
        return LLVMBuildBinOp(builder, opcode, operands[0], operands[1], "");
    if (opcode >= LLVMTrunc && opcode <= LLVMBitCast)
        return LLVMBuildCast(builder, opcode, operands[0], type, "");
    switch (opcode) {
    case LLVMAddrSpaceCast:
        return pointer_cast(builder, operands[0], type);
    case LLVMGetElementPtr:
        return rebuild_step(copier, builder, source, operands);
    case LLVMICmp:
        return LLVMBuildICmp(builder, LLVMGetICmpPredicate(source), operands[0], operands[1], "");
    case LLVMSelect:
        return LLVMBuildSelect(builder, operands[0], operands[1], operands[2], "");
    case LLVMFreeze:
        return LLVMBuildFreeze(builder, operands[0], "");
    case LLVMExtractElement:
        return LLVMBuildExtractElement(builder, operands[0], operands[1], "");
    case LLVMInsertElement:
        return LLVMBuildInsertElement(builder, operands[0], operands[1], operands[2], "");
    case LLVMExtractValue:
        return as_value(
            builder,
            extract_member(builder, operands[0], LLVMGetIndices(source), LLVMGetNumIndices(source)),
            type);
    case LLVMInsertValue:
        return insert_member(builder, operands[0], operands[1], LLVMGetIndices(source),
                             LLVMGetNumIndices(source));
    default:
        fail(copier->symbols->failure, UNSUPPORTED,
             "it applies LLVM's operation %d to addresses, which xpud does not support", opcode);
        return NULL;
    }
}

/* ---- Constants ---- */

static LLVMValueRef lower_nested(struct copier *copier, LLVMValueRef constant, unsigned depth);

static LLVMValueRef address_in_state(struct copier *copier, uint64_t offset)
{
    LLVMContextRef context = LLVMGetModuleContext(copier->symbols->module);
    LLVMTypeRef pointer = LLVMPointerTypeInContext(context, LOWERED_SPACE_GLOBAL);
    LLVMValueRef function = ir_declare(copier->symbols->module, SYMBOL_STATE,
                                       LLVMFunctionType(pointer, NULL, 0, false));
    LLVMValueRef state = ir_call(copier->prologue, function, NULL, 0);
    LLVMValueRef index = ir_int64(context, offset);
    return LLVMBuildInBoundsGEP2(copier->prologue, LLVMInt8TypeInContext(context), state, &index, 1,
                                 "");
}

static LLVMValueRef lower_variable(struct copier *copier, LLVMValueRef variable, LLVMTypeRef type)
{
    const struct variable_place *place = variable_layout_find(&copier->symbols->state, variable);
    if (place && !LLVMGetInsertBlock(copier->prologue)) {
        fail(copier->symbols->failure, BAD_MODULE, "a note for LLVM holds a variable's address");
        return NULL;
    }
    LLVMValueRef address = place ? address_in_state(copier, place->offset)
                                 : symbols_variable(copier->symbols, copier->origin, variable);
    return address ? pointer_cast(copier->prologue, address, type) : NULL;
}

static LLVMValueRef build_aggregate(LLVMBuilderRef builder, LLVMTypeRef type, LLVMValueRef *members,
                                    unsigned count)
{
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    bool is_constant = true;
    for (unsigned i = 0; i < count; i++) {
        members[i] = as_member(builder, members[i], type, i);
        is_constant &= LLVMIsConstant(members[i]);
    }
    if (is_constant && kind == LLVMStructTypeKind)
        return LLVMConstNamedStruct(type, members, count);
    if (is_constant && kind == LLVMArrayTypeKind)
        return LLVMConstArray(LLVMGetElementType(type), members, count);
    LLVMValueRef whole = LLVMGetUndef(type);
    for (unsigned i = 0; i < count; i++)
        whole = kind == LLVMVectorTypeKind
                    ? LLVMBuildInsertElement(builder, whole, members[i],
                                             ir_int32(LLVMGetTypeContext(type), i), "")
                    : LLVMBuildInsertValue(builder, whole, members[i], i, "");
    return whole;
}

/* Of an expression, a struct, an array or a vector. */
static LLVMValueRef lower_compound(struct copier *copier, LLVMValueRef constant, LLVMTypeRef type,
                                   unsigned depth)
{
    unsigned count = (unsigned)LLVMGetNumOperands(constant);
    LLVMValueRef *operands = calloc(count + 3, sizeof(LLVMValueRef));
    bool ok = operands || fail_no_memory(copier->symbols->failure);
    for (unsigned i = 0; ok && i < count; i++) {
        operands[i] = lower_nested(copier, LLVMGetOperand(constant, i), depth + 1);
        ok = operands[i];
    }
    LLVMValueRef lowered = NULL;
    if (ok && LLVMIsAConstantExpr(constant))
        lowered = operation_rebuild(copier, copier->prologue, constant, operands);
    else if (ok)
        lowered = build_aggregate(copier->prologue, type, operands, count);
    free(operands);
    return lowered;
}

static LLVMValueRef lower_new(struct copier *copier, LLVMValueRef constant, unsigned depth)
{
    LLVMTypeRef type = origin_lower_type(copier->origin, LLVMTypeOf(constant));
    if (depth >= CONSTANT_MAX_DEPTH) {
        fail(copier->symbols->failure, LIMIT, "a constant is nested more than %d deep",
             CONSTANT_MAX_DEPTH);
        return NULL;
    }
    if (LLVMIsAGlobalVariable(constant))
        return lower_variable(copier, constant, type);
    if (LLVMIsAGlobalAlias(constant))
        return lower_nested(copier, LLVMAliasGetAliasee(constant), depth + 1);
    /* Clang stores a block's function in the block, but nothing can call through a pointer. */
    if (LLVMIsAGlobalValue(constant) || LLVMIsABlockAddress(constant) || LLVMIsNull(constant))
        return LLVMConstNull(type);
    if (LLVMIsUndef(constant))
        return LLVMGetUndef(type);
    if (LLVMIsAConstantExpr(constant) || LLVMIsAConstantStruct(constant) ||
        LLVMIsAConstantArray(constant) || LLVMIsAConstantVector(constant))
        return lower_compound(copier, constant, type, depth);
    return LLVMGetNumOperands(constant) ? LLVMConstNull(type) : constant;
}

static LLVMValueRef lower_nested(struct copier *copier, LLVMValueRef constant, unsigned depth)
{
    if (LLVMIsAConstantInt(constant) || LLVMIsAConstantFP(constant))
        return constant;
    LLVMValueRef lowered = ir_table_get(&copier->origin->constants, constant);
    if (lowered || (lowered = ir_table_get(&copier->values, constant)))
        return lowered;
    lowered = lower_new(copier, constant, depth);
    if (!lowered ||
        ir_table_set(LLVMIsConstant(lowered) ? &copier->origin->constants : &copier->values,
                     constant, lowered))
        return lowered;
    fail_no_memory(copier->symbols->failure);
    return NULL;
}

LLVMValueRef constant_lower(struct copier *copier, LLVMValueRef constant)
{
    return lower_nested(copier, constant, 0);
}
