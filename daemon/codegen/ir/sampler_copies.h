/*
 * Completes the copies of samplers that daemon/compiler/frontend/sampler_copies.h has marked. Each
 * is a call of the marker with the original, and then a call that makes a placeholder.
 */
#pragma once

#include <llvm-c/Core.h>

/* Puts each original in its placeholder's stead, and deletes both calls. */
void ir_complete_sampler_copies(LLVMValueRef function);
