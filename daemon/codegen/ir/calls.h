/* The order in which a module's functions call each other. */
#pragma once

#include <llvm-c/Core.h>

#include "daemon/code/buffer.h"

struct ir_call_order {
    LLVMValueRef *functions; /* those that have a body, each after all that it calls */
    size_t count;
};

/* Fails if a function is recursive. The caller frees `order->functions`, also on failure. */
bool ir_order_calls(LLVMModuleRef module, struct ir_call_order *order, struct failure *failure);
