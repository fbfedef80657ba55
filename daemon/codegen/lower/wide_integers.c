#include "daemon/codegen/lower/wide_integers.h"

#include <stdio.h>

#include "daemon/codegen/ir/value.h"

#define DOUBLE_FRACTION_BITS 52
#define DOUBLE_EXPONENT_BIAS 1023
#define DOUBLE_EXPONENT_MASK 0x7ff

static LLVMValueRef number_like(LLVMValueRef value, uint64_t number)
{
    return LLVMConstInt(LLVMTypeOf(value), number, false);
}

static LLVMValueRef apply(LLVMBuilderRef builder, LLVMOpcode opcode, LLVMValueRef value,
                          uint64_t number)
{
    return LLVMBuildBinOp(builder, opcode, value, number_like(value, number), "");
}

static LLVMValueRef is_negative(LLVMBuilderRef builder, LLVMValueRef value)
{
    return LLVMBuildICmp(builder, LLVMIntSLT, value, number_like(value, 0), "");
}

static LLVMValueRef negate_if(LLVMBuilderRef builder, LLVMValueRef condition, LLVMValueRef value)
{
    return LLVMBuildSelect(builder, condition, LLVMBuildNeg(builder, value, ""), value, "");
}

static LLVMValueRef magnitude(LLVMBuilderRef builder, LLVMValueRef value)
{
    return negate_if(builder, is_negative(builder, value), value);
}

static LLVMValueRef clamp(LLVMBuilderRef builder, LLVMValueRef value, uint64_t most)
{
    LLVMValueRef top = number_like(value, most);
    value = LLVMBuildSelect(builder, is_negative(builder, value), number_like(value, 0), value, "");
    return LLVMBuildSelect(builder, LLVMBuildICmp(builder, LLVMIntSGT, value, top, ""), top, value,
                           "");
}

/* ---- Division ---- */

static void join(LLVMValueRef phi, LLVMValueRef value, LLVMBasicBlockRef from)
{
    LLVMAddIncoming(phi, &value, &from, 1);
}

/* Long division. The dividend's bits leave `bits` at the top as the quotient's enter it below. */
static void define_divider(LLVMValueRef function)
{
    LLVMContextRef context = ir_context_of(function);
    LLVMValueRef divisor = LLVMGetParam(function, 1);
    LLVMTypeRef type = LLVMTypeOf(divisor);
    unsigned width = LLVMGetIntTypeWidth(type);
    LLVMBasicBlockRef entry = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMBasicBlockRef loop = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMBasicBlockRef end = LLVMAppendBasicBlockInContext(context, function, "");
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    LLVMPositionBuilderAtEnd(builder, entry);
    LLVMBuildBr(builder, loop);

    LLVMPositionBuilderAtEnd(builder, loop);
    LLVMValueRef bits = LLVMBuildPhi(builder, type, "");
    LLVMValueRef rest = LLVMBuildPhi(builder, type, "");
    LLVMValueRef steps = LLVMBuildPhi(builder, LLVMInt32TypeInContext(context), "");
    LLVMValueRef part = LLVMBuildOr(builder, apply(builder, LLVMShl, rest, 1),
                                    apply(builder, LLVMLShr, bits, width - 1), "");
    LLVMValueRef fits = LLVMBuildICmp(builder, LLVMIntUGE, part, divisor, "");
    LLVMValueRef next_bits = LLVMBuildOr(builder, apply(builder, LLVMShl, bits, 1),
                                         LLVMBuildZExt(builder, fits, type, ""), "");
    LLVMValueRef next_steps = apply(builder, LLVMSub, steps, 1);
    join(bits, LLVMGetParam(function, 0), entry);
    join(bits, next_bits, loop);
    join(rest, LLVMConstNull(type), entry);
    join(rest, LLVMBuildSelect(builder, fits, LLVMBuildSub(builder, part, divisor, ""), part, ""),
         loop);
    join(steps, ir_int32(context, width), entry);
    join(steps, next_steps, loop);
    LLVMBuildCondBr(builder, LLVMBuildIsNull(builder, next_steps, ""), end, loop);

    LLVMPositionBuilderAtEnd(builder, end);
    LLVMBuildRet(builder, next_bits);
    LLVMDisposeBuilder(builder);
}

static LLVMValueRef find_divider(LLVMModuleRef module, LLVMTypeRef type)
{
    char name[32];
    snprintf(name, sizeof name, "xpud.divide.i%u", LLVMGetIntTypeWidth(type));
    LLVMValueRef function =
        ir_declare(module, name, LLVMFunctionType(type, (LLVMTypeRef[]){type, type}, 2, false));
    if (LLVMIsDeclaration(function)) {
        LLVMSetLinkage(function, LLVMInternalLinkage);
        ir_add_attribute(function, IR_FUNCTION, "alwaysinline", 0);
        define_divider(function);
    }
    return function;
}

static LLVMValueRef divide(LLVMBuilderRef builder, LLVMValueRef instruction, LLVMOpcode opcode)
{
    bool is_signed = opcode == LLVMSDiv || opcode == LLVMSRem;
    LLVMValueRef a = LLVMGetOperand(instruction, 0);
    LLVMValueRef b = LLVMGetOperand(instruction, 1);
    LLVMValueRef operands[] = {is_signed ? magnitude(builder, a) : a,
                               is_signed ? magnitude(builder, b) : b};
    LLVMModuleRef module = LLVMGetGlobalParent(ir_function_of(instruction));
    LLVMValueRef quotient = ir_call(builder, find_divider(module, LLVMTypeOf(a)), operands, 2);
    if (is_signed)
        quotient =
            negate_if(builder, is_negative(builder, LLVMBuildXor(builder, a, b, "")), quotient);
    if (opcode == LLVMUDiv || opcode == LLVMSDiv)
        return quotient;
    return LLVMBuildSub(builder, a, LLVMBuildMul(builder, quotient, b, ""), "");
}

/* ---- Conversions ---- */

/* Converts the leading 64 bits, whose last also says if any below is set, so it rounds only once.
 */
static LLVMValueRef unsigned_to_float(LLVMBuilderRef builder, LLVMValueRef value, LLVMTypeRef type)
{
    LLVMContextRef context = ir_context_of(value);
    LLVMTypeRef wide = LLVMTypeOf(value);
    LLVMTypeRef word = LLVMInt64TypeInContext(context);
    LLVMTypeRef real = LLVMDoubleTypeInContext(context);
    unsigned width = LLVMGetIntTypeWidth(wide);
    LLVMValueRef arguments[] = {value, LLVMConstNull(LLVMInt1TypeInContext(context))};
    LLVMValueRef zeros = ir_call_intrinsic(builder, "llvm.ctlz", &wide, 1, arguments, 2);
    LLVMValueRef excess = LLVMBuildSub(builder, ir_int64(context, width - 64),
                                       LLVMBuildTrunc(builder, zeros, word, ""), "");
    LLVMValueRef shift = LLVMBuildZExt(builder, clamp(builder, excess, width), wide, "");
    LLVMValueRef top = LLVMBuildLShr(builder, value, shift, "");
    LLVMValueRef is_cut =
        LLVMBuildICmp(builder, LLVMIntNE, LLVMBuildShl(builder, top, shift, ""), value, "");
    top = LLVMBuildOr(builder, LLVMBuildTrunc(builder, top, word, ""),
                      LLVMBuildZExt(builder, is_cut, word, ""), "");
    LLVMValueRef exponent =
        apply(builder, LLVMAdd, clamp(builder, excess, DOUBLE_EXPONENT_BIAS), DOUBLE_EXPONENT_BIAS);
    LLVMValueRef scale = LLVMBuildBitCast(
        builder, apply(builder, LLVMShl, exponent, DOUBLE_FRACTION_BITS), real, "");
    LLVMValueRef rounded =
        LLVMBuildFPCast(builder, LLVMBuildUIToFP(builder, top, type, ""), real, "");
    return LLVMBuildFPCast(builder, LLVMBuildFMul(builder, rounded, scale, ""), type, "");
}

static LLVMValueRef signed_to_float(LLVMBuilderRef builder, LLVMValueRef value, LLVMTypeRef type)
{
    LLVMValueRef size = unsigned_to_float(builder, magnitude(builder, value), type);
    return LLVMBuildSelect(builder, is_negative(builder, value), LLVMBuildFNeg(builder, size, ""),
                           size, "");
}

static LLVMValueRef float_to_integer(LLVMBuilderRef builder, LLVMValueRef value, LLVMTypeRef type)
{
    const uint64_t leading_one = 1ULL << DOUBLE_FRACTION_BITS;
    LLVMContextRef context = ir_context_of(value);
    LLVMValueRef real = LLVMBuildFPCast(builder, value, LLVMDoubleTypeInContext(context), "");
    LLVMValueRef bits = LLVMBuildBitCast(builder, real, LLVMInt64TypeInContext(context), "");
    LLVMValueRef digits =
        apply(builder, LLVMOr, apply(builder, LLVMAnd, bits, leading_one - 1), leading_one);
    LLVMValueRef exponent = apply(builder, LLVMLShr, bits, DOUBLE_FRACTION_BITS);
    exponent = apply(builder, LLVMSub, apply(builder, LLVMAnd, exponent, DOUBLE_EXPONENT_MASK),
                     DOUBLE_EXPONENT_BIAS + DOUBLE_FRACTION_BITS);
    LLVMValueRef down = clamp(builder, LLVMBuildNeg(builder, exponent, ""), 63);
    LLVMValueRef up = clamp(builder, exponent, LLVMGetIntTypeWidth(type) - 1);
    LLVMValueRef whole = LLVMBuildZExt(builder, LLVMBuildLShr(builder, digits, down, ""), type, "");
    whole = LLVMBuildShl(builder, whole, LLVMBuildZExt(builder, up, type, ""), "");
    return negate_if(builder, is_negative(builder, bits), whole);
}

/* ---- The pass ---- */

static bool is_wider(LLVMValueRef value, unsigned bits)
{
    LLVMTypeRef type = LLVMTypeOf(value);
    return LLVMGetTypeKind(type) == LLVMIntegerTypeKind && LLVMGetIntTypeWidth(type) > bits;
}

/* What replaces an instruction, or NULL. */
static LLVMValueRef expand(LLVMBuilderRef builder, LLVMValueRef instruction, unsigned max_bits)
{
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    bool divides =
        opcode == LLVMUDiv || opcode == LLVMSDiv || opcode == LLVMURem || opcode == LLVMSRem;
    if (!divides && (opcode < LLVMFPToUI || opcode > LLVMSIToFP))
        return NULL;
    LLVMValueRef operand = LLVMGetOperand(instruction, 0);
    LLVMTypeRef type = LLVMTypeOf(instruction);
    if (!is_wider(instruction, max_bits) && !is_wider(operand, max_bits))
        return NULL;
    LLVMPositionBuilderBefore(builder, instruction);
    if (divides)
        return divide(builder, instruction, opcode);
    if (opcode == LLVMUIToFP)
        return unsigned_to_float(builder, operand, type);
    return opcode == LLVMSIToFP ? signed_to_float(builder, operand, type)
                                : float_to_integer(builder, operand, type);
}

void wide_integers_expand(LLVMModuleRef module, unsigned max_native_bits)
{
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));
    IR_FOR_EACH_FUNCTION (function, module) {
        IR_FOR_EACH_INSTRUCTION (instruction, function) {
            LLVMValueRef replacement = expand(builder, instruction, max_native_bits);
            if (replacement)
                ir_replace(instruction, replacement);
        }
    }
    LLVMDisposeBuilder(builder);
}
