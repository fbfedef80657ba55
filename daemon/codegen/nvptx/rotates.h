/*
 * Before LLVM 20, this target makes a 64-bit rotation of two shifts, and does not reduce the count
 * modulo 64. It even removes the caller's own mask, since a rotation should need none.
 */
#pragma once

#include <llvm-c/Core.h>

/* Keeps such rotations right for every count. Call it after the optimiser. */
void nvptx_mask_rotation_counts(LLVMModuleRef module, LLVMBuilderRef builder);
