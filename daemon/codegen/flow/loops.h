/* Finds a function's loops, and how they nest. A loop is known by its header. */
#pragma once

#include "daemon/codegen/flow/flow.h"

/* Sets `loop` and `outer_loop` of the blocks. */
void loops_find(struct flow *flow);

/* Whether the block is in the loop, or in one inside it. */
bool loop_contains(const struct flow_block *header, const struct flow_block *block);

/* Walks over a loop's blocks. The walk is empty if the block is no header. */
void loop_walk(struct flow *flow, struct flow_block *header);
