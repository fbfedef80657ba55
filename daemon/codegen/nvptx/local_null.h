/*
 * A null `local` pointer is address 0, where many of NVIDIA's GPUs put a block's first variable or
 * argument. A kernel that could tell, as with `to_local(p) != NULL`, must have nothing there.
 */
#pragma once

#include <llvm-c/Core.h>

/* Runs after the optimiser, so that only kernels which still make such a test pay the few bytes. */
void nvptx_keep_local_null_free(LLVMModuleRef module, LLVMBuilderRef builder);
