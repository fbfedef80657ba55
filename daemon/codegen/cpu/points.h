/*
 * Chooses where a kernel is cut into regions. It must be cut wherever work-items meet. Pauses are
 * further cuts, which keep the choice of a point out of the loops over work-items, and keep many
 * regions from each having a copy of the same code.
 */
#pragma once

#include "daemon/codegen/flow/flow.h"

/*
 * Adds the pauses, and makes each point the first instruction of a block with one predecessor. Then
 * it describes the result in `flow`, with its uniformity. The caller ends with flow_fini.
 */
bool points_place(LLVMValueRef kernel, struct flow *flow, struct failure *failure);
