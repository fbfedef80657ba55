/* Facts about portable bitcode, which is LLVM IR for the spir64 target. */
#pragma once

#include <llvm-c/Core.h>

#include "proto/base/failure.h"

enum spir_space {
    SPIR_SPACE_PRIVATE = 0,
    SPIR_SPACE_GLOBAL = 1,
    SPIR_SPACE_CONSTANT = 2,
    SPIR_SPACE_LOCAL = 3,
    SPIR_SPACE_GENERIC = 4,
    SPIR_SPACE_GLOBAL_DEVICE = 5, /* these two are parts of global memory, in SYCL */
    SPIR_SPACE_GLOBAL_HOST = 6,
};

/* Fails unless the module is for spir64, and has no code that runs when it is loaded or unloaded.
 */
bool ir_check_portable(LLVMModuleRef module, struct failure *failure);

/* Whether a function's name is of a kind that built-in functions have. */
bool ir_may_be_built_in(LLVMValueRef function);

/* Whether a symbol is an `inline` function that is private to its source. */
bool ir_is_inline(LLVMValueRef symbol);

/* Whether a function was compiled with -cl-denorms-are-zero. */
bool ir_flushes_denormals(LLVMValueRef function);

/* The sub-group size that a kernel requires, or 0. Its body must have been read. */
uint32_t ir_required_sub_group_size(LLVMValueRef kernel);
