/*
 * Places a kernel's `local` variables, and what its work-items keep from one region to the next.
 * How much each item keeps decides how large a work-group may be.
 */
#pragma once

#include <llvm-c/Target.h>

#include "daemon/codegen/cpu/kept_values.h"
#include "daemon/codegen/lower/lower.h"

struct kernel_layout {
    uint64_t required_group[3]; /* zeros if it requires none */
    uint64_t max_group_size;
    uint64_t item_bytes; /* what each work-item keeps */
    uint64_t local_bytes;
    struct ir_table local_offsets; /* from each `local` variable to 1 more than its offset */
};

/*
 * Sets the `offset` of each slot. In a kernel of several regions, each private variable becomes an
 * array with an element for each item, at its `private_offset`. The caller ends with layout_fini.
 */
bool layout_init(struct kernel_layout *layout, const struct lowered_kernel *kernel,
                 struct flow *flow, struct kept_values *kept, struct failure *failure);
void layout_fini(struct kernel_layout *layout);

bool layout_is_local_variable(LLVMValueRef value);
uint64_t layout_local_offset(const struct kernel_layout *layout, LLVMValueRef variable);

/* Rounded up to its alignment. It is over every limit if the size is not a constant. */
uint64_t layout_private_variable_bytes(LLVMValueRef variable);

/*
 * Measures the variables that a function and its deepest chain of calls have on the stack. `known`
 * remembers the functions that have been measured.
 */
bool layout_measure_stack(LLVMValueRef function, struct ir_table *known, uint64_t *bytes,
                          struct failure *failure);
