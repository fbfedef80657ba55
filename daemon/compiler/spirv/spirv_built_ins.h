/*
 * LLVM's translator can load a built-in variable, but aborts on most other uses of its address, and
 * DPC++ reads the lanes of one through casts and byte offsets. So a function that does more than
 * load such a variable gets a private copy of it, which LLVM later puts in registers.
 */
#pragma once

#include "daemon/code/spirv.h"

/* `module` is valid. The result is only for the translator. */
bool spirv_copy_built_ins(struct blob *module, struct failure *failure);
