/*
 * Finds, in code that was optimised, the blocks that the source had inside a loop before a `break`
 * or `return`. They no longer lead back to its header, but LLVM leaves them among the loop's
 * blocks.
 *
 * What follows a loop's own condition is often there too, so that exit is never taken for such a
 * path. Nor is a loop's only exit, which looks just the same as the code after the loop.
 */
#pragma once

#include "daemon/codegen/lower/partial_calls.h"

struct source_loop {
    LLVMBasicBlockRef header;
    LLVMBasicBlockRef after; /* the block that follows its blocks, which lie together */
    struct ir_table blocks;
};

/*
 * Gives an innermost loop that has a non-uniform call on such a path, with the paths among its
 * blocks. It skips the headers in `done`. If there is none, `loop->header` stays NULL.
 */
bool exit_paths_find_loop(LLVMValueRef function, const struct partial_calls *calls,
                          const struct ir_table *done, struct source_loop *loop,
                          struct failure *failure);
