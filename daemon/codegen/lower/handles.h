/*
 * Images and samplers, which portable bitcode passes around as handles that look like pointers. An
 * image's handle becomes the address of its descriptor, which the kernel takes by value. A
 * sampler's is its bits, so a constant one folds when a built-in function is inlined.
 */
#pragma once

#include <llvm-c/Core.h>
#include <stdbool.h>

#include "proto/xpud.pb-c.h"

/* The type in which a kernel takes a parameter whose lowered type is `type`. */
LLVMTypeRef handle_parameter_type(const Xpud__Param *param, LLVMTypeRef type);

/* Has a kernel take its images' descriptors by value. */
void handle_mark_parameters(LLVMValueRef kernel, const Xpud__Kernel *signature);

/* Whether a call only makes a handle of a sampler's bits, or gives what a handle stands for. */
bool handle_is_cast(LLVMValueRef call);

/* Casts between a handle and what it stands for. NULL if the types are not of those. */
LLVMValueRef handle_cast(LLVMBuilderRef builder, LLVMValueRef value, LLVMTypeRef type);
