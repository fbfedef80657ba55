/* Reads kernels' signatures from SPIR-V. It is safe on a module that has not been validated. */
#pragma once

#include "daemon/code/spirv.h"
#include "daemon/compiler/base/signature.h"

/* Adds a kernel to `list` for each entry point. Refuses what spirv_follow_calls does. */
bool spirv_read(const struct spirv *spirv, Xpud__CompiledModule *list, struct failure *failure);
