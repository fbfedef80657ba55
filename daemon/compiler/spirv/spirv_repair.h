/*
 * Mends ways in which LLVM's translator and DPC++ write invalid SPIR-V for ordinary kernels. None
 * changes what a module computes, and all are safe on one that has not been validated.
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

/*
 * Takes the release out of a compare-and-exchange's order for failure, which stores nothing. SYCL
 * passes the order for success there too.
 */
bool spirv_mend_failure_orders(struct blob *module, struct failure *failure);
