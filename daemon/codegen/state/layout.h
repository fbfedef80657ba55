/*
 * A module's state is its writable program-scope variables, and with them the constant ones, whose
 * addresses the state may hold for longer than the code stays in one place. Constants alone count
 * as state if they are large, so that a quota is charged for them, or if they may refer to
 * each other in a cycle, which LLVM cannot write as PTX.
 *
 * The state is one block of global memory for each load. Its layout depends only on the module's
 * variables, so kernels that are compiled at different times agree on it.
 */
#pragma once

#include <llvm-c/Core.h>

#include "daemon/code/buffer.h"
#include "daemon/codegen/ir/table.h"

/* How deeply initial values and constant expressions may be nested. */
#define CONSTANT_MAX_DEPTH 1024

struct variable_place {
    LLVMValueRef variable;
    uint64_t offset;
    uint64_t bytes;
};

struct variable_layout {
    struct variable_place *places; /* in the order of their offsets */
    size_t count;                  /* 0 if the module has no state */
    uint64_t bytes;
    struct ir_table by_variable;
};

/* `module` is portable. The caller ends with variable_layout_fini, also on failure. */
bool variable_layout_init(struct variable_layout *layout, LLVMModuleRef module,
                          struct failure *failure);

/* NULL if the variable is not part of the state. */
const struct variable_place *variable_layout_find(const struct variable_layout *layout,
                                                  LLVMValueRef variable);

/* The variable that holds a byte of the state, or NULL. */
const struct variable_place *variable_layout_at(const struct variable_layout *layout,
                                                uint64_t offset);

void variable_layout_fini(struct variable_layout *layout);
