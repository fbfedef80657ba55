/*
 * Estimates how an address moves from one work-item to the next in its row. The answers only guide
 * LLVM's choice of what to vectorise, so a wrong one costs time and changes no result.
 */
#pragma once

#include "daemon/codegen/flow/flow.h"

/* Sets `stride` of the flow's values, whose uniformity is known. */
void strides_find(struct flow *flow);

/* Whether a row's work-items use one address, or neighbouring ones, in each access of a block. */
bool strides_are_regular(const struct flow *flow, const struct flow_block *block);
