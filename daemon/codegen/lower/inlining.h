/* Chooses the functions that have to be inlined into the kernels. */
#pragma once

#include <llvm-c/Core.h>

#include "proto/base/failure.h"

/*
 * Marks each function `alwaysinline` that reaches a primitive, a `local` variable or anything else
 * that only a kernel can supply. Refuses recursion, and code that would grow past a limit.
 */
bool inlining_mark(LLVMModuleRef module, struct failure *failure);
