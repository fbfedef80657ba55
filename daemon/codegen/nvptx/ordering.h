/*
 * LLVM's NVPTX target ignores or refuses orderings of memory that are stronger than relaxed. Our
 * library asks for none, but clang's own built-in functions do, such as __sync_fetch_and_add.
 */
#pragma once

#include <llvm-c/Core.h>

/* Makes each atomic operation a relaxed one between PTX's fences, and replaces LLVM's fences. */
void nvptx_spell_out_orderings(LLVMModuleRef module, LLVMBuilderRef builder);
