/* The changes that the CPU needs in a lowered module, on either side of its first optimisation. */
#pragma once

#include "daemon/codegen/lower/lower.h"

/* Takes from LLVM the assumptions that do not hold here, and gives it those that do. */
void prepare_for_optimiser(const struct lowered_module *lowered);

/*
 * Leaves no `local` variable inside a constant, no parameter that the kernel writes to, and no
 * primitive whose dimension is not a constant.
 */
bool prepare_for_regions(LLVMValueRef kernel, struct failure *failure);

/* Rewrites what the optimiser has made and LLVM has no instructions for. */
void prepare_for_instructions(LLVMModuleRef module);
