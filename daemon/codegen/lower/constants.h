/* Gives constants, and the operations that they share with instructions, their lowered types. */
#pragma once

#include "daemon/codegen/lower/symbols.h"

/* Where the values of one function or initial value are copied to. */
struct copier {
    struct symbols *symbols;
    struct origin *origin;
    struct ir_table values; /* the copies that are valid only in this function, by their sources */

    /*
     * An address in the state is no constant, so it is computed here, at the function's start. For
     * an initial value the builder has no block, and only folds constants.
     */
    LLVMBuilderRef prologue;
};

/* These return NULL on failure. */

LLVMValueRef constant_lower(struct copier *copier, LLVMValueRef constant);

/* Builds an instruction or a constant expression again, from lowered operands. */
LLVMValueRef operation_rebuild(struct copier *copier, LLVMBuilderRef builder, LLVMValueRef source,
                               LLVMValueRef *operands);

/* Casts a pointer to another address space, in which a null pointer is null too. */
LLVMValueRef pointer_cast(LLVMBuilderRef builder, LLVMValueRef pointer, LLVMTypeRef type);
