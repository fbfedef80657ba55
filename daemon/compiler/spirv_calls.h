/*
 * Refuses valid SPIR-V that no device can run, and on which drivers crash or say little: a module
 * that needs linking, or that has recursion. It is safe on a module that has not been validated.
 */
#pragma once

#include "daemon/compiler/spirv_index.h"

bool spirv_check_calls(const struct spirv_index *index, struct failure *failure);
