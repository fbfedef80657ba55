/*
 * Writes in simpler terms the valid instructions that LLVM's translator aborts on or gets wrong.
 * One that has no such form becomes a call of a function that nothing defines, so that only the
 * kernels that reach it fail, and with its name.
 */
#pragma once

#include "daemon/code/spirv.h"

/* `module` is valid. The result is only for the translator, which lets a type be declared twice. */
bool spirv_simplify(struct blob *module, struct failure *failure);
