/* Writes the structs of daemon/cpu_code/kernel_code.h as constants of the module. */
#pragma once

#include "daemon/codegen/cpu/region.h"

/* A kernel whose regions have been built. */
struct cpu_kernel {
    const struct lowered_kernel *lowered;
    LLVMValueRef *regions; /* one for each point */
    unsigned region_count;
    LLVMValueRef points; /* the arrays of its `struct kernel_code` */
    LLVMValueRef params;
    unsigned param_count;
    struct kernel_layout layout;
    uint64_t stack_bytes;
};

/* Sets `points` and `params`, while the kernel's function and its flow still exist. */
bool description_add_arrays(struct cpu_kernel *kernel, const struct flow *flow,
                            struct failure *failure);

/* Adds the `struct module_code`, and hides every other symbol. */
bool description_add_module(const struct lowered_module *lowered, const struct cpu_kernel *kernels,
                            struct failure *failure);
