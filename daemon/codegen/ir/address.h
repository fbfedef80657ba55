/* Works out where a pointer points, as far as constants say. */
#pragma once

#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <stdbool.h>

/* The opcode of an instruction or a constant expression, or 0 for any other value. */
LLVMOpcode ir_opcode(LLVMValueRef value);

/*
 * Looks through casts between pointers and through steps of a constant size. Returns the pointer
 * that they start from, and adds the steps' bytes to `*offset`.
 */
LLVMValueRef ir_base_address(LLVMTargetDataRef layout, LLVMValueRef pointer, uint64_t *offset);
