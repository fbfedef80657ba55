/* Turns constant expressions into instructions, whose operands a pass can then replace. */
#pragma once

#include <llvm-c/Core.h>

#include "proto/base/failure.h"

/* Afterwards the function has the chosen variables only as direct operands of instructions. */
bool ir_expand_constants(LLVMValueRef function, bool (*is_chosen)(LLVMValueRef variable),
                         struct failure *failure);
