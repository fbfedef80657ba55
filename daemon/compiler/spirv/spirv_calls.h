/* The call graph of a SPIR-V module. It is safe on a module that has not been validated. */
#pragma once

#include "daemon/compiler/spirv/spirv_index.h"

/*
 * Gives MARK_PRINTS to each function that may reach printf. Refuses valid SPIR-V that no device can
 * run, and on which drivers crash or say little: a module that needs linking, or has recursion.
 * A missing built-in function is left for later, where it fails only the kernels that call it.
 */
bool spirv_follow_calls(struct spirv_index *index, struct failure *failure);
