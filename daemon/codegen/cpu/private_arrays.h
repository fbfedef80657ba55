/* Lets private arrays share memory, as they did before the functions that have them were inlined.
 */
#pragma once

#include <llvm-c/Core.h>

#include "proto/base/failure.h"

/* Merges a function's large private variables whose lifetimes do not overlap. */
bool private_arrays_merge(LLVMValueRef function, struct failure *failure);
