/*
 * A program's `asm` statements, which on NVIDIA devices are PTX. Only the driver can tell whether
 * that is valid. This refuses what LLVM cannot pass to it, and what would leave the kernel behind
 * xpud's back: past the code that times it, or with memory that no quota counts.
 */
#pragma once

#include "daemon/codegen/lower/origin.h"
#include "proto/base/failure.h"

/* Copies a call of inline assembly, whose arguments have been lowered. NULL on failure. */
LLVMValueRef inline_ptx_copy(struct origin *origin, LLVMBuilderRef builder, LLVMValueRef call,
                             LLVMValueRef *arguments, struct failure *failure);
