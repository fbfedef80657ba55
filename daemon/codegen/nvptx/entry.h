/* Turns a lowered kernel into an entry point with the parameters of daemon/code/ptx_convention.h.
 */
#pragma once

#include "daemon/codegen/lower/lower.h"
#include "proto/limits.h"

#define NVPTX_MAX_GROUP_SIZE 1024

/* A kernel's own parameters may be followed by the state, range and stamp. */
#define NVPTX_MAX_ENTRY_PARAMS (LIMIT_ARGS + 3)

struct nvptx_entry {
    LLVMValueRef function;
    LLVMValueRef range;         /* the parameter that points to a `struct ptx_range`, or NULL */
    LLVMValueRef stamp;         /* the parameter that points to a `struct ptx_stamp`, or NULL */
    const uint32_t *group_size; /* the three sizes that every launch has, or NULL */
};

/*
 * Moves the kernel's code into a new function, and deletes the old one. Sets takes_offset,
 * stamps_start and sub_group_size in its signature.
 */
bool nvptx_entry_create(struct nvptx_entry *entry, const struct lowered_kernel *kernel,
                        LLVMBuilderRef builder, struct failure *failure);

/* Loads the 64-bit field at `offset` of the entry's `range` or `stamp`. */
LLVMValueRef nvptx_load_field(LLVMBuilderRef builder, LLVMValueRef parameter, size_t offset);

/* Gives the pointer for an offset into dynamic shared memory. */
LLVMValueRef nvptx_point_to_local(LLVMBuilderRef builder, LLVMValueRef offset);
