/*
 * Supplies the primitives of kernels/library/primitives.h that kernels/library/nvptx.cl cannot:
 * those that depend on the kernel, and those whose pointers OpenCL C has no way to write.
 */
#pragma once

#include "daemon/codegen/nvptx/entry.h"

/* CUDA's special registers, each of which has a 32-bit value for x, y and z. */
enum nvptx_register {
    NVPTX_LOCAL_ID,
    NVPTX_LOCAL_SIZE,
    NVPTX_GROUP_ID,
    NVPTX_GROUP_COUNT,
};

/* Reads a register, and tells LLVM what values it can have in this entry point. */
LLVMValueRef nvptx_read_register(const struct nvptx_entry *entry, LLVMBuilderRef builder,
                                 enum nvptx_register which, unsigned dimension);

void nvptx_replace_primitives(const struct nvptx_entry *entry, LLVMBuilderRef builder);
