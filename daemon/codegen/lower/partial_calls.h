/* Finds the functions that reach a sub-group function which only some items need call. */
#pragma once

#include "daemon/codegen/ir/calls.h"
#include "daemon/codegen/ir/table.h"

struct partial_calls {
    struct ir_call_order order;
    struct ir_table non_uniform; /* those that reach one whose result depends on who calls it */
    struct ir_table partial;     /* the same, and those that reach a shuffle */
};

/* Runs before inlining. The caller ends with partial_calls_fini, also on failure. */
bool partial_calls_find(LLVMModuleRef module, struct partial_calls *calls, struct failure *failure);
void partial_calls_fini(struct partial_calls *calls);

/* Whether the block calls a function of one of those tables. */
bool block_calls_any(LLVMBasicBlockRef block, const struct ir_table *functions);
