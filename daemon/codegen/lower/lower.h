/*
 * The passes that both targets share. They turn portable bitcode into a self-contained module in
 * which only the primitives of kernels/library/primitives.h are left for a target to supply:
 *
 * - It has the chosen kernels, what they reach, and the built-in functions that they call.
 * - Its triple and data layout are the target's, and every function has the C calling convention.
 * - Pointers are opaque, and in the three address spaces of spaces.h.
 * - Program-scope state lies behind each kernel's last parameter. Other variables are constants,
 *   or `local` variables of the work-group.
 * - Each call of printf has become calls of __xpud_print.
 * - Every function that reaches a primitive, or a `local` variable, is inlined into its kernels.
 *   __xpud_sub_group_size and __xpud_group_scratch have been replaced.
 * - Scalars are in registers, constants are folded and dead code is gone, but nothing has run that
 *   could copy a barrier or move code across one. The target runs the optimiser.
 */
#pragma once

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>

#include "daemon/codegen/codegen.h"
#include "daemon/codegen/ir/spaces.h"

/* What the shared passes need to know of a target. */
struct lower_target {
    LLVMTargetMachineRef machine;
    const char *layer;   /* NAME of its kernels/library/NAME.cl, whose functions come first */
    const char *devices; /* for messages, as in "NVIDIA devices" */
    uint32_t default_sub_group_size;
    uint32_t max_group_size;
    unsigned max_native_bits; /* of the integers that it can divide, and convert to floats */
    bool takes_ptx;           /* in `asm` statements */
};

struct lowered_kernel {
    Xpud__Kernel *signature;
    LLVMValueRef function; /* nothing calls it, and its name cannot be a kernel's */
    uint32_t sub_group_size;
    bool has_partial_calls; /* it calls a sub-group function that only some items need call */
};

struct lowered_module {
    LLVMContextRef context;
    LLVMModuleRef module;
    struct lowered_kernel *kernels; /* in the request's order */
    size_t kernel_count;
    bool has_state;
    bool flushes_denormals; /* the source was built with -cl-denorms-are-zero */
};

/*
 * Where a failure is a kernel's own, it is also set in that kernel's signature, and others may be
 * tried without it. The caller ends with lowered_module_fini, also on failure.
 */
bool lower_module(const struct codegen_request *request, const struct lower_target *target,
                  struct lowered_module *lowered, struct failure *failure);

void lowered_module_fini(struct lowered_module *lowered);
