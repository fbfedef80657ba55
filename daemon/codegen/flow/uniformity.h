/*
 * Finds what is uniform: the same for all work-items of a group. A uniform value is kept once and
 * not for each item, and LLVM can then see that neighbouring items use neighbouring addresses.
 *
 * A block is divergent if it lies between a branch that varies and the join of that branch. If a
 * point lies there too, work-items may stop at different points, or at one point for a different
 * time. All that follows such a branch is then out of step, and nothing in it is uniform.
 */
#pragma once

#include "daemon/codegen/flow/flow.h"

/* Sets `varies` of the values, and `is_divergent` and `is_out_of_step` of the blocks. */
void uniformity_find(struct flow *flow);

/* The two ways in which a value comes to vary, apart from control flow. */
bool uniformity_varies_by_itself(LLVMValueRef instruction);
bool uniformity_operand_varies(const struct flow *flow, const struct flow_value *value);

/* Whether a parameter is a struct that the kernel never writes, so that work-items can share it. */
bool uniformity_shares_struct(LLVMValueRef parameter);

/* Whether a point may come after a block's branch and before its join. */
bool uniformity_point_depends_on(struct flow *flow, const struct flow_block *block);
