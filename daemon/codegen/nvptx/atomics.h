/* Puts atomic operations into the form of which LLVM's NVPTX target makes right and fast code. */
#pragma once

#include <llvm-c/Core.h>

/* Runs after the optimiser, which must see the operations as the source wrote them. */
void nvptx_prepare_atomics(LLVMModuleRef module, LLVMBuilderRef builder);
