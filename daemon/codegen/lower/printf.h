/*
 * Turns OpenCL's printf into calls of __xpud_print, which is C's. A vector becomes its lanes with
 * commas between them, and each value is converted to the type that its conversion asks for.
 */
#pragma once

#include "daemon/codegen/state/layout.h"

/*
 * Replaces a call of SYMBOL_PRINTF. It is in a kernel, whose last parameter is the address of
 * `state` if there is any.
 */
bool printf_lower(LLVMValueRef call, const struct variable_layout *state, struct failure *failure);
