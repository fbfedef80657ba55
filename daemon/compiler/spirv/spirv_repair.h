/*
 * Mends two ways in which LLVM's translator writes invalid SPIR-V for ordinary kernels. Neither
 * changes what a module computes, and both are safe on one that has not been validated.
 */
#pragma once

#include "daemon/code/spirv.h"

/*
 * Puts each function's blocks after the blocks that dominate them. The translator keeps LLVM's
 * order, which breaks that rule after a goto or any optimisation. Fails only for lack of memory.
 */
bool spirv_order_blocks(struct spirv *spirv, struct failure *failure);

/*
 * Removes each OpLoopMerge, which in a kernel only carries "#pragma unroll", and which the
 * translator misplaces in some loops. Returns whether there was any, and so the module shrank.
 */
bool spirv_drop_loop_hints(struct spirv *spirv);
