/*
 * A sub-group function that only some items call must see the items of one iteration of a loop. To
 * LLVM, code that ends in `break` or `return` comes after the loop, where all iterations have met.
 *
 * This pass keeps such code inside. Every way out of an iteration leads to one block, and every way
 * out of the loop to a second. Each has a sub-group barrier, which the optimiser cannot bypass.
 */
#pragma once

#include "daemon/codegen/lower/partial_calls.h"

/* Runs before any of LLVM's passes, while the blocks are still in the source's order. */
bool loop_exits_gather(LLVMModuleRef module, const struct partial_calls *calls,
                       struct failure *failure);
