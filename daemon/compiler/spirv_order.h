/*
 * Puts each function's blocks after the blocks that dominate them, as SPIR-V requires. LLVM's
 * translator keeps LLVM's order, which breaks that rule after a goto or any optimisation.
 */
#pragma once

#include "daemon/compiler/spirv.h"

/* For a module that is not validated yet. It fails only for lack of memory. */
bool spirv_order_blocks(struct spirv *spirv, struct failure *failure);
