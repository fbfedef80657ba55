#include "daemon/codegen/lower/unread.h"

#include "daemon/code/buffer.h"
#include "daemon/codegen/ir/table.h"
#include "daemon/codegen/ir/value.h"

/* A walk from the pointers that may be followed, back to those that they were derived from. */
struct pointer_walk {
    struct ir_table followed;
    struct buffer pending;
    bool failed;
};

static bool is_plain_number(LLVMTypeRef type)
{
    LLVMTypeKind kind = LLVMGetTypeKind(type);
    if (kind == LLVMVectorTypeKind)
        kind = LLVMGetTypeKind(LLVMGetElementType(type));
    return kind != LLVMPointerTypeKind && kind != LLVMStructTypeKind && kind != LLVMArrayTypeKind;
}

/* Whether it only computes one pointer from others. */
static bool derives_pointer(LLVMValueRef value)
{
    return LLVMIsAGetElementPtrInst(value) || LLVMIsAAddrSpaceCastInst(value) ||
           LLVMIsABitCastInst(value) || LLVMIsASelectInst(value) || LLVMIsAPHINode(value) ||
           LLVMIsAFreezeInst(value);
}

/* Whether a number may become a pointer again: by a cast, through memory, or in a callee. */
static bool may_make_pointers(LLVMValueRef function)
{
    IR_FOR_EACH_INSTRUCTION (instruction, function) {
        LLVMValueRef callee = ir_callee(instruction);
        bool is_source =
            !callee && !derives_pointer(instruction) && !LLVMIsAAllocaInst(instruction);
        if ((callee && !LLVMIsDeclaration(callee)) || ir_is_assembly(instruction) ||
            (is_source && !is_plain_number(LLVMTypeOf(instruction))))
            return true;
    }
    return false;
}

static void follow_operands(struct pointer_walk *walk, LLVMValueRef instruction)
{
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++) {
        LLVMValueRef operand = LLVMGetOperand(instruction, (unsigned)i);
        if (is_plain_number(LLVMTypeOf(operand)) || ir_table_get(&walk->followed, operand))
            continue;
        walk->failed |= !ir_table_set(&walk->followed, operand, operand);
        if (!walk->failed && derives_pointer(operand))
            buffer_add(&walk->pending, span_of(&operand, sizeof(LLVMValueRef)));
    }
}

bool unread_mark_parameters(const struct lowered_kernel *kernel, struct failure *failure)
{
    struct pointer_walk walk = {0};
    bool numbers_are_harmless = !may_make_pointers(kernel->function);
    IR_FOR_EACH_INSTRUCTION (instruction, kernel->function) {
        if (!derives_pointer(instruction) && !LLVMIsAICmpInst(instruction) &&
            !(numbers_are_harmless && LLVMIsAPtrToIntInst(instruction)))
            follow_operands(&walk, instruction);
    }
    for (size_t i = 0; i < walk.pending.blob.size / sizeof(LLVMValueRef); i++)
        follow_operands(&walk, ((LLVMValueRef *)walk.pending.blob.data)[i]);

    bool ok = !walk.failed && !walk.pending.failed;
    for (unsigned i = 0; ok && i < kernel->signature->n_params; i++) {
        Xpud__Param *param = kernel->signature->params[i];
        param->unread = param->kind == XPUD__ARG_KIND__ARG_POINTER &&
                        !ir_table_get(&walk.followed, LLVMGetParam(kernel->function, i));
    }
    ir_table_fini(&walk.followed);
    buffer_fini(&walk.pending);
    return ok || fail_no_memory(failure);
}
