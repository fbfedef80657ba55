/*
 * Retargets LLVM assembly from SPIR to NVPTX, as LLVM 15 prints it with opaque pointers.
 *
 * Constant memory becomes global memory, since a kernel's argument cannot point into NVIDIA's
 * constant bank, and the generic space becomes space 0. All that the module defines becomes private
 * and is renamed, so that it cannot meet a name of libclc's. ptx_glue.c adds the entry points.
 *
 * Helper functions are always inlined.
 */
#pragma once

#include "daemon/compiler/base/signature.h"
#include "proto/base/file.h"

#define PTX_TRIPLE "nvptx64-unknown-nvidiacl"

bool ptx_ir_retarget(struct span ir, const Xpud__CompiledModule *signatures, struct blob *out,
                     struct failure *failure);
